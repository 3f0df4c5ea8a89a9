//! Everyone on this host who holds or wants one key.

use std::{collections::BTreeSet, mem};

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
        self.claiming.iter().chain(self.queue.iter().copied())
    }

    pub fn holders_admit(&self, mode: Mode) -> bool {
        self.held.admits(mode, 0)
    }

    pub fn holders_can_share_with(&self, mode: Mode) -> bool {
        self.held.modes.iter().all(|&(held, _)| held == mode && mode != Mode::Exclusive)
    }

    /// Whether `mode` would fit even if every admitted request were granted.
    pub fn has_room(&self, mode: Mode) -> bool {
        self.held.admits(mode, self.claiming.len()) && self.claiming.admits(mode, self.held.len())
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
    /// The least of them. Most sets have no other, and so need no tree.
    first: Option<Id>,
    rest: BTreeSet<Id>,
    modes: SmallVec<[(Mode, u32); 1]>,
}

impl<Id> Default for Group<Id> {
    fn default() -> Self {
        Self { first: None, rest: BTreeSet::new(), modes: SmallVec::new() }
    }
}

impl<Id: Copy + Ord> Group<Id> {
    pub fn insert(&mut self, id: Id, mode: Mode) {
        let is_new = match &mut self.first {
            None => self.first.replace(id).is_none(),
            Some(first) if id < *first => self.rest.insert(mem::replace(first, id)),
            Some(first) => id != *first && self.rest.insert(id),
        };
        if is_new {
            match self.modes.iter_mut().find(|(other, _)| *other == mode) {
                Some((_, count)) => *count += 1,
                None => self.modes.push((mode, 1)),
            }
        }
    }

    pub fn remove(&mut self, id: Id, mode: Mode) {
        let was_first = self.first == Some(id);
        if was_first {
            self.first = self.rest.pop_first();
        }
        if was_first || self.rest.remove(&id) {
            self.modes.retain(|(other, count)| {
                *count -= u32::from(*other == mode);
                *count > 0
            });
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Id> {
        self.first.iter().chain(&self.rest).copied()
    }

    pub fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.rest.len()
    }

    fn admits(&self, mode: Mode, others: usize) -> bool {
        self.modes.iter().all(|&(held, _)| mode.admits(held, self.len() + others))
    }
}
