//! A request of an owner that holds keys may end up waiting for that same owner.
//!
//! If the circle runs only through holders, nothing can end it, and the request is refused. If it
//! runs through a place in a queue, the queue order gives way.

use std::collections::{BTreeMap, BTreeSet};

use sidelock_protocol::{ErrorKind, GrantId};

use super::{
    Table,
    owners::OwnerName,
    state::{LockName, Part, Phase, Progress, Stage, Waiter},
};
use crate::claim::ClaimId;

/// Steps of a cycle that a message spells out.
const MAX_STEPS_TOLD: usize = 16;

/// A request of each owner that cannot go on.
type Stuck<'a> = BTreeMap<&'a OwnerName, GrantId>;

impl Table {
    pub(super) fn untangle(&mut self, id: GrantId) {
        let Some(owner) = self.waiters.get(&id).and_then(|waiter| self.nesting_owner(waiter))
        else {
            return;
        };
        let behind = self.waiting_on(owner, id);
        if !behind.contains(&id) {
            return;
        }
        let nested: Vec<_> = behind
            .into_iter()
            .filter(|&id| self.nesting_owner(&self.waiters[id]).is_some())
            .collect();
        if let Some(cycle) = self.cycle(id, nested.clone()) {
            return self.refuse(id, ErrorKind::Deadlock.because(cycle));
        }
        nested.iter().for_each(|&id| self.let_overtake(id));
        let in_the_way: BTreeSet<_> =
            nested.iter().flat_map(|&id| self.ahead_in_store(id)).collect();
        for id in in_the_way {
            if self.waiters.contains_key(&id) {
                self.claim_afresh(id);
            }
        }
    }

    fn nesting_owner<'a>(&self, waiter: &'a Waiter) -> Option<&'a OwnerName> {
        waiter.origin.owner.as_ref().filter(|owner| self.owners.holds_any(owner))
    }

    /// Every request that may depend on `owner` or its `request`. Searching from this end is quick
    /// in the usual case, where nobody wants what the owner holds.
    fn waiting_on(&self, owner: &OwnerName, request: GrantId) -> BTreeSet<GrantId> {
        let mut found = BTreeSet::new();
        let mut seen_owners = BTreeSet::from([owner]);
        // On each line, everyone who queues with this arrival number or later has been found.
        let mut searched: BTreeMap<LockName, GrantId> = BTreeMap::new();
        let mut owners = vec![owner];
        let mut requests = vec![request];
        loop {
            if let Some(owner) = owners.pop() {
                for lock in self.owners.holds(owner) {
                    requests.extend(self.lines[lock].waiters().filter(|&id| found.insert(id)));
                }
            } else if let Some(id) = requests.pop() {
                let waiter = &self.waiters[id];
                owners
                    .extend(waiter.origin.owner.iter().filter(|&owner| seen_owners.insert(owner)));
                let is_claiming = matches!(waiter.stage, Stage::Claiming(_));
                let from = GrantId(if is_claiming { 0 } else { id.0 + 1 });
                for lock in waiter.locks() {
                    let line = &self.lines[&lock];
                    let until = searched.entry(lock).or_insert(GrantId(u64::MAX));
                    if from < *until {
                        let later = line.queue.range(from..*until).copied();
                        requests.extend(later.filter(|&id| found.insert(id)));
                        *until = from;
                    }
                }
            } else {
                return found;
            }
        }
    }

    /// Strikes out suspects that some holder outside their number could free, until none can be.
    /// If `id` remains, says why.
    fn cycle(&self, id: GrantId, mut suspects: Vec<GrantId>) -> Option<String> {
        suspects.retain(|&id| self.now < self.waiters[id].deadline);
        let stuck = loop {
            let owner_of = |&id| Some((self.waiters[id].origin.owner.as_ref()?, id));
            let stuck: Stuck = suspects.iter().filter_map(owner_of).collect();
            let before = suspects.len();
            suspects.retain(|&id| self.stuck_behind(id, &stuck).is_some());
            if suspects.len() == before {
                break stuck;
            }
        };
        suspects.contains(&id).then_some(())?;

        let mut steps = Vec::new();
        let mut told = BTreeSet::new();
        let mut next = id;
        while let Some(owner) = &self.waiters[next].origin.owner
            && told.insert(owner)
            && steps.len() < MAX_STEPS_TOLD
        {
            let ((_, key), holder) = self.stuck_behind(next, &stuck)?;
            steps.push(format!("{} waits for {key}, held by {}", owner.1, holder.1));
            next = stuck[holder];
        }
        Some(format!("waiting would deadlock: {}", steps.join("; ")))
    }

    /// A key on which stuck owners alone leave no room for the request, and one of those owners.
    fn stuck_behind(&self, id: GrantId, stuck: &Stuck) -> Option<(LockName, &OwnerName)> {
        let waiter = &self.waiters[id];
        waiter.locks().find_map(|lock| {
            let mut holders = self.lines[&lock].held.iter().filter_map(|claim| {
                let owner = self.sole_releaser(claim).filter(|owner| stuck.contains_key(owner))?;
                Some((owner, self.claims[claim].mode))
            });
            let (owner, mode) = holders.next()?;
            let count = 1 + holders.count();
            (!waiter.mode.admits(mode, count)).then_some((lock, owner))
        })
    }

    /// The owner without whose release the claim never ends.
    fn sole_releaser(&self, claim: ClaimId) -> Option<&OwnerName> {
        let grants = self.claims[claim].grants().iter().map(|&id| &self.grants[id]);
        grants
            .filter(|grant| grant.phase == Phase::Held && !grant.has_fixed_lease())
            .find_map(|grant| grant.origin.owner.as_ref())
    }

    /// Local requests that the store would serve first, though only this one fits the holders.
    fn ahead_in_store(&self, id: GrantId) -> Vec<GrantId> {
        let waiter = &self.waiters[id];
        let Stage::Claiming(Progress { blocked: Some((part, _)), .. }) = waiter.stage else {
            return Vec::new();
        };
        let (line, Part { key, claim, .. }) =
            (&self.lines[&waiter.lock(part)], &waiter.parts[part]);
        let ahead = line.claiming.iter().filter(|&other| {
            let other = &self.waiters[other];
            // Full or not: a permit may come free later, and nothing would look again.
            line.holders_can_share_with(waiter.mode)
                && !line.holders_can_share_with(other.mode)
                && other.claim_on(key).is_some_and(|theirs| Some(theirs) < *claim)
        });
        ahead.collect()
    }

    fn let_overtake(&mut self, id: GrantId) {
        let waiter = &mut self.waiters[id];
        if waiter.overtakes || !matches!(waiter.stage, Stage::Queued { .. }) {
            return;
        }
        waiter.overtakes = true;
        for lock in waiter.locks().collect::<Vec<_>>() {
            self.change_line(lock, |line| {
                line.overtakers.insert(id);
            });
        }
    }
}
