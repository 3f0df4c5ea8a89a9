//! A request of an owner that holds keys may end up waiting for that same owner.
//!
//! If the circle runs only through holders, nothing can end it, and the request is refused. If it
//! runs through a place in a queue, the queue order gives way.

use std::collections::{BTreeMap, BTreeSet};

use sidelock_protocol::{ErrorKind, GrantId, Refusal};

use super::{
    wait_graph::WaitGraph,
    waits::{sole_releaser, waits_out_of_order},
};
use crate::table::{
    LockName,
    parts::{
        Parts,
        claims::Claims,
        grants::Grants,
        owners::{OwnerId, Owners},
        queues::Queues,
        requests::Requests,
        terms::Terms,
    },
};

/// Steps of a cycle that a message spells out.
const MAX_STEPS_TOLD: usize = 16;

/// Owners that cannot go on, each with the requests that keep it so.
type Stuck = BTreeMap<OwnerId, BTreeSet<GrantId>>;

pub enum Remedy {
    Refuse(Refusal),
    Reorder {
        /// These may pass the requests that queue ahead of them here.
        overtakers: Vec<GrantId>,
        /// These go to the back of the store's queues.
        yielders: BTreeSet<GrantId>,
    },
}

pub struct Untangling<'a> {
    graph: WaitGraph<'a>,
    terms: &'a Terms,
    owners: &'a Owners,
    queues: &'a Queues,
    requests: &'a Requests,
    claims: &'a Claims,
    grants: &'a Grants,
}

impl<'a> Untangling<'a> {
    pub fn new(parts: &'a Parts) -> Self {
        let Parts { terms, owners, queues, requests, claims, grants, .. } = parts;
        Self { graph: WaitGraph::new(parts), terms, owners, queues, requests, claims, grants }
    }

    pub fn remedy(&self, id: GrantId) -> Option<Remedy> {
        self.nesting_owner(id)?;
        let Some(mut nested) = self.graph.circle_through(id) else {
            return waits_out_of_order(id, self.requests, self.queues)
                .then(|| Remedy::Reorder { overtakers: vec![id], yielders: BTreeSet::new() });
        };
        nested.retain(|&id| self.nesting_owner(id).is_some());
        if let Some(cycle) = self.describe_cycle(id, &self.stuck_among(&nested)) {
            return Some(Remedy::Refuse(ErrorKind::Deadlock.because(cycle)));
        }
        let yielders = nested.iter().flat_map(|&id| self.ahead_in_store(id)).collect();
        Some(Remedy::Reorder { overtakers: nested, yielders })
    }

    fn nesting_owner(&self, id: GrantId) -> Option<OwnerId> {
        self.requests.get(id)?.origin().owner.filter(|&owner| self.owners.holds_any(owner))
    }

    /// Strikes out suspects that some holder outside their number could free, until none can be.
    fn stuck_among(&self, suspects: &[GrantId]) -> Stuck {
        let (mut stuck, mut unchecked) = (Stuck::new(), BTreeSet::new());
        for &id in suspects {
            if let Some(owner) = self.requests[id].origin().owner
                && self.terms.now() < self.requests[id].asked().deadline
            {
                stuck.entry(owner).or_default().insert(id);
                unchecked.insert(id);
            }
        }
        while let Some(id) = unchecked.pop_first() {
            if let Some(owner) = self.requests[id].origin().owner
                && stuck.get(&owner).is_some_and(|requests| requests.contains(&id))
                && self.stuck_behind(id, &stuck).is_none()
                && let Some(requests) = stuck.get_mut(&owner)
            {
                requests.remove(&id);
                if requests.is_empty() {
                    stuck.remove(&owner);
                    unchecked.extend(
                        self.owners.holds(owner).flat_map(|lock| self.queues.of(lock).requests()),
                    );
                }
            }
        }
        stuck
    }

    /// `None` unless the request is among the stuck.
    fn describe_cycle(&self, id: GrantId, stuck: &Stuck) -> Option<String> {
        stuck.get(&self.requests[id].origin().owner?)?.get(&id)?;
        let (mut steps, mut told, mut next) = (Vec::new(), BTreeSet::new(), id);
        while let Some(owner) = self.requests[next].origin().owner
            && told.insert(owner)
            && steps.len() < MAX_STEPS_TOLD
        {
            let ((_, key), holder) = self.stuck_behind(next, stuck)?;
            let [waiter, holder_name] = [owner, holder].map(|id| self.owners.name(id));
            steps.push(format!("{waiter} waits for {key}, held by {holder_name}"));
            next = *stuck[&holder].last()?;
        }
        Some(format!("waiting would deadlock: {}", steps.join("; ")))
    }

    /// A key on which stuck owners alone leave no room for the request, and one of those owners.
    fn stuck_behind(&self, id: GrantId, stuck: &Stuck) -> Option<(&LockName, OwnerId)> {
        let request = &self.requests[id];
        request.new_locks().find_map(|lock| {
            let holders = self.queues.of(lock).holders().filter_map(|claim| {
                let owner = sole_releaser(&self.claims[claim], self.grants)
                    .filter(|owner| stuck.contains_key(owner))?;
                Some((owner, self.claims[claim].mode()))
            });
            let mut counted = holders.zip(1..);
            let ((owner, _), _) =
                counted.find(|&((_, held), count)| !request.asked().mode.admits(held, count))?;
            Some((lock, owner))
        })
    }

    /// Local requests that the store would serve first, though only this one fits the holders.
    fn ahead_in_store(&self, id: GrantId) -> Vec<GrantId> {
        let request = &self.requests[id];
        let Some((index, _)) = request.attempt().and_then(|attempt| attempt.hindered()) else {
            return Vec::new();
        };
        let lock = request.lock(index);
        let claim_of = |id| self.requests[id].attempt()?.claim(self.requests[id].index_of(&lock.1));
        let (queue, own) = (self.queues.of(lock), claim_of(id));
        // Full or not: a permit may come free later, and nothing would look again.
        let fits = |id| queue.holders_can_share_with(self.requests[id].asked().mode);
        if !fits(id) {
            return Vec::new();
        }
        let is_ahead = |&other: &GrantId| {
            !fits(other) && claim_of(other).is_some_and(|theirs| Some(theirs) < own)
        };
        queue.admitted().filter(is_ahead).collect()
    }
}
