//! Everyone on this host who holds or wants one key.

use std::collections::BTreeSet;

use sidelock_protocol::{GrantId, Mode};
use smallvec::SmallVec;

use crate::claim::ClaimId;

#[derive(Default)]
pub struct Line {
    /// The claims behind grants.
    pub held: Group<ClaimId>,
    /// The requests that were admitted, and are now the store's to answer.
    pub claiming: Group<GrantId>,
    /// The requests that are not admitted yet, in arrival order.
    pub queue: BTreeSet<GrantId>,
    /// Those in `queue` that may leave it out of order.
    pub overtakers: BTreeSet<GrantId>,
}

impl Line {
    pub fn is_empty(&self) -> bool {
        self.population() == 0
    }

    pub fn population(&self) -> usize {
        self.held.len() + self.claiming.len() + self.queue.len()
    }

    pub fn waiters(&self) -> impl Iterator<Item = GrantId> {
        self.claiming.ids.iter().chain(&self.queue).copied()
    }

    pub fn holders_admit(&self, mode: Mode) -> bool {
        self.held.admits(mode, 0)
    }

    pub fn holders_can_share_with(&self, mode: Mode) -> bool {
        self.held.modes.iter().all(|&(held, _)| held == mode && mode != Mode::Exclusive)
    }

    /// Whether `mode` would fit even if every admitted request were granted.
    pub fn has_room(&self, mode: Mode) -> bool {
        self.held.admits(mode, self.claiming.ids.len())
            && self.claiming.admits(mode, self.held.ids.len())
    }

    /// The number of permits that the key is in use with.
    pub fn permits(&self) -> Option<u32> {
        self.held.modes.iter().chain(&self.claiming.modes).find_map(|(mode, _)| match mode {
            Mode::Counted(permits) => Some(*permits),
            _ => None,
        })
    }
}

/// A set that knows how many of its members are in each mode.
pub struct Group<Id> {
    ids: BTreeSet<Id>,
    modes: SmallVec<[(Mode, u32); 1]>,
}

impl<Id> Default for Group<Id> {
    fn default() -> Self {
        Self { ids: BTreeSet::new(), modes: SmallVec::new() }
    }
}

impl<Id: Copy + Ord> Group<Id> {
    pub fn insert(&mut self, id: Id, mode: Mode) {
        if self.ids.insert(id) {
            match self.modes.iter_mut().find(|(other, _)| *other == mode) {
                Some((_, count)) => *count += 1,
                None => self.modes.push((mode, 1)),
            }
        }
    }

    pub fn remove(&mut self, id: Id, mode: Mode) {
        if self.ids.remove(&id) {
            self.modes.retain(|(other, count)| {
                *count -= u32::from(*other == mode);
                *count > 0
            });
        }
        if self.ids.is_empty() {
            // An emptied tree keeps its node, which a million held keys would each pay for.
            self.ids = BTreeSet::new();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Id> {
        self.ids.iter().copied()
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    fn admits(&self, mode: Mode, others: usize) -> bool {
        self.modes.iter().all(|&(held, _)| mode.admits(held, self.ids.len() + others))
    }
}
