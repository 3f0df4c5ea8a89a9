//! What each owner holds and wants, for re-entry and for finding deadlocks.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use sidelock_protocol::GrantId;

use super::state::{ConnectionId, LockName};
use crate::claim::ClaimId;

/// An owner's name counts only on its own connection.
pub type OwnerName = (ConnectionId, Arc<str>);

#[derive(Default)]
struct Owner {
    /// Each with the number of the owner's valid grants that use it.
    holds: BTreeMap<LockName, (ClaimId, usize)>,
    wants: BTreeSet<(LockName, GrantId)>,
}

impl Owner {
    fn wanting(&self, lock: &LockName) -> impl Iterator<Item = GrantId> {
        let all = (lock.clone(), GrantId(0))..=(lock.clone(), GrantId(u64::MAX));
        self.wants.range(all).map(|&(_, id)| id)
    }
}

#[derive(Default)]
pub struct Owners(HashMap<OwnerName, Owner>);

impl Owners {
    pub fn claim_on(&self, name: &OwnerName, lock: &LockName) -> Option<ClaimId> {
        Some(self.0.get(name)?.holds.get(lock)?.0)
    }

    pub fn holds(&self, name: &OwnerName) -> impl Iterator<Item = &LockName> {
        self.0.get(name).into_iter().flat_map(|owner| owner.holds.keys())
    }

    pub fn holds_any(&self, name: &OwnerName) -> bool {
        self.holds(name).next().is_some()
    }

    pub fn want(&mut self, name: &OwnerName, wants: impl Iterator<Item = (LockName, GrantId)>) {
        self.0.entry(name.clone()).or_default().wants.extend(wants);
    }

    pub fn unwant(&mut self, name: &OwnerName, wants: impl Iterator<Item = (LockName, GrantId)>) {
        self.change(name, |owner| {
            for want in wants {
                owner.wants.remove(&want);
            }
            if owner.wants.is_empty() {
                // An emptied tree keeps its node, which each of many holders would pay for.
                owner.wants = BTreeSet::new();
            }
        });
    }

    /// If the key is new to the owner, its requests for that key go to `replan`.
    pub fn hold(
        &mut self,
        name: &OwnerName,
        lock: &LockName,
        claim: ClaimId,
        replan: &mut BTreeSet<GrantId>,
    ) {
        let owner = self.0.entry(name.clone()).or_default();
        let (held, depth) = owner.holds.entry(lock.clone()).or_insert((claim, 0));
        if *held == claim {
            *depth += 1;
            if *depth == 1 {
                replan.extend(owner.wanting(lock));
            }
        }
    }

    /// If that was the owner's last hold on the key, its requests for that key go to `replan`.
    pub fn unhold(
        &mut self,
        name: &OwnerName,
        lock: &LockName,
        claim: ClaimId,
        replan: &mut BTreeSet<GrantId>,
    ) {
        self.change(name, |owner| {
            if let Some((held, depth)) = owner.holds.get_mut(lock)
                && *held == claim
            {
                *depth -= 1;
                if *depth == 0 {
                    owner.holds.remove(lock);
                    replan.extend(owner.wanting(lock));
                }
            }
        });
    }

    fn change(&mut self, name: &OwnerName, change: impl FnOnce(&mut Owner)) {
        if let Some(owner) = self.0.get_mut(name) {
            change(owner);
            if owner.holds.is_empty() && owner.wants.is_empty() {
                self.0.remove(name);
            }
        }
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
