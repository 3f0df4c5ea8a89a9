//! Who may be waiting for whom on this host: a view that changes nothing.
//!
//! An owner waits for its requests. A request waits for the owners that hold its keys and, while it
//! queues, for the requests ahead of it. Modes are left out, so an edge may be no real wait.

use std::collections::{BTreeMap, BTreeSet};

use sidelock_protocol::GrantId;

use crate::table::{
    LockName,
    parts::{
        Parts,
        claims::Claims,
        grants::Grants,
        owners::{OwnerId, Owners},
        queues::Queues,
        requests::Requests,
    },
};

/// The steps that each direction of a search gets at first.
const FIRST_BUDGET: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Node {
    Owner(OwnerId),
    Request(GrantId),
}

/// A search in one direction. Its methods return `None` once the budget is spent.
struct Search {
    found: BTreeSet<Node>,
    unvisited: Vec<Node>,
    budget: usize,
}

impl Search {
    fn from(start: GrantId, budget: usize) -> Self {
        Self { found: BTreeSet::new(), unvisited: vec![Node::Request(start)], budget }
    }

    fn spend(&mut self) -> Option<()> {
        self.budget = self.budget.checked_sub(1)?;
        Some(())
    }

    fn reach(&mut self, node: Node) -> Option<()> {
        if self.found.insert(node) {
            self.unvisited.push(node);
        }
        self.spend()
    }

    fn reach_requests(&mut self, mut ids: impl Iterator<Item = GrantId>) -> Option<()> {
        self.spend()?;
        ids.try_for_each(|id| self.reach(Node::Request(id)))
    }
}

pub struct WaitGraph<'a> {
    owners: &'a Owners,
    queues: &'a Queues,
    requests: &'a Requests,
    claims: &'a Claims,
    grants: &'a Grants,
}

impl<'a> WaitGraph<'a> {
    pub fn new(parts: &'a Parts) -> Self {
        let Parts { owners, queues, requests, claims, grants, .. } = parts;
        Self { owners, queues, requests, claims, grants }
    }

    /// If the request may be waiting for itself: every request that may be waiting for it.
    ///
    /// Searches both ways by turns. The shorter way settles it, so a request that joins either end
    /// of a long chain costs little.
    pub fn circle_through(&self, id: GrantId) -> Option<Vec<GrantId>> {
        let mut budget = FIRST_BUDGET;
        let behind = loop {
            if let Some(behind) = self.behind(id, budget) {
                break behind;
            }
            if self.ahead(id, budget).is_some_and(|ahead| !ahead.contains(&Node::Request(id))) {
                return None;
            }
            budget *= 2;
        };
        let requests = behind.iter().filter_map(|node| match node {
            Node::Request(id) => Some(*id),
            Node::Owner(_) => None,
        });
        behind.contains(&Node::Request(id)).then(|| requests.collect())
    }

    /// All that waits for the request.
    fn behind(&self, start: GrantId, budget: usize) -> Option<BTreeSet<Node>> {
        let mut search = Search::from(start, budget);
        // In each queue, everyone with this arrival number or later has been found.
        let mut searched = BTreeMap::<&LockName, GrantId>::new();
        while let Some(node) = search.unvisited.pop() {
            match node {
                Node::Owner(owner) => {
                    for lock in self.owners.holds(owner) {
                        search.reach_requests(self.queues.of(lock).requests())?;
                    }
                }
                Node::Request(id) => {
                    let request = &self.requests[id];
                    if let Some(owner) = request.origin().owner {
                        search.reach(Node::Owner(owner))?;
                    }
                    let from = GrantId(if request.attempt().is_some() { 0 } else { id.0 + 1 });
                    for lock in request.new_locks() {
                        let until = searched.entry(lock).or_insert(GrantId(u64::MAX));
                        let from = from.min(*until);
                        search.reach_requests(self.queues.of(lock).queued(from..*until))?;
                        *until = from;
                    }
                }
            }
        }
        Some(search.found)
    }

    /// All that the request waits for.
    fn ahead(&self, start: GrantId, budget: usize) -> Option<BTreeSet<Node>> {
        let mut search = Search::from(start, budget);
        while let Some(node) = search.unvisited.pop() {
            match node {
                Node::Owner(owner) => search.reach_requests(self.owners.requests(owner))?,
                Node::Request(id) => {
                    let request = &self.requests[id];
                    for queue in request.new_locks().map(|lock| self.queues.of(lock)) {
                        search.spend()?;
                        for grant in queue.holders().flat_map(|claim| self.claims[claim].grants()) {
                            match self.grants[grant].origin().owner {
                                Some(owner) => search.reach(Node::Owner(owner))?,
                                None => search.spend()?,
                            }
                        }
                        if request.attempt().is_none() {
                            let earlier = queue.queued(GrantId(0)..id);
                            search.reach_requests(queue.admitted().chain(earlier))?;
                        }
                    }
                }
            }
        }
        Some(search.found)
    }
}
