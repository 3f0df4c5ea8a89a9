//! Sets of ids that take little memory, and timers.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    mem,
};

use sidelock_protocol::Moment;

/// An ordered set that needs no tree for a single id.
#[derive(Default)]
pub enum IdSet<Id> {
    #[default]
    Empty,
    One(Id),
    #[expect(clippy::box_collection, reason = "it halves the size of the usual set")]
    Many(Box<BTreeSet<Id>>),
}

impl<Id: Copy + Ord> IdSet<Id> {
    pub fn insert(&mut self, id: Id) -> bool {
        match self {
            Self::Empty => *self = Self::One(id),
            Self::One(only) if *only == id => return false,
            Self::One(only) => *self = Self::Many(Box::new([*only, id].into())),
            Self::Many(ids) => return ids.insert(id),
        }
        true
    }

    pub fn remove(&mut self, id: Id) -> bool {
        let (found, rest) = match mem::take(self) {
            Self::One(only) if only == id => (true, Self::Empty),
            Self::Many(mut ids) => match (ids.remove(&id), ids.first()) {
                (found, Some(&only)) if ids.len() == 1 => (found, Self::One(only)),
                (found, _) => (found, Self::Many(ids)),
            },
            unchanged => (false, unchanged),
        };
        *self = rest;
        found
    }

    pub fn iter(&self) -> impl Iterator<Item = Id> {
        let (one, many) = match self {
            Self::Empty => (None, None),
            Self::One(id) => (Some(*id), None),
            Self::Many(ids) => (None, Some(ids.iter().copied())),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Empty => 0,
            Self::One(_) => 1,
            Self::Many(ids) => ids.len(),
        }
    }
}

/// An ordered set in which numbers that are close together, as a job's ids are, share an entry.
#[derive(Default)]
pub struct BitSet(BTreeMap<u64, u64>);

impl BitSet {
    fn word_and_bit(number: u64) -> (u64, u64) {
        (number / 64, 1 << (number % 64))
    }

    pub fn insert(&mut self, number: u64) {
        let (word, bit) = Self::word_and_bit(number);
        *self.0.entry(word).or_default() |= bit;
    }

    pub fn remove(&mut self, number: u64) {
        let (word, bit) = Self::word_and_bit(number);
        if let Entry::Occupied(mut bits) = self.0.entry(word) {
            *bits.get_mut() &= !bit;
            if *bits.get() == 0 {
                bits.remove();
            }
        }
    }

    pub fn contains(&self, number: u64) -> bool {
        let (word, bit) = Self::word_and_bit(number);
        self.0.get(&word).is_some_and(|bits| bits & bit != 0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn starting_at(&self, first: u64) -> impl Iterator<Item = u64> {
        let numbers = self.0.range(first / 64..).flat_map(|(word, bits)| {
            (0..64).filter(move |bit| bits >> bit & 1 == 1).map(move |bit| word * 64 + bit)
        });
        numbers.skip_while(move |&number| number < first)
    }
}

pub struct Timers<T>(BTreeSet<(Moment, T)>);

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Self(BTreeSet::new())
    }
}

impl<T: Ord> Timers<T> {
    /// Moves a timer. One that is not set is at [`Moment::NEVER`].
    pub fn reset(&mut self, timer: T, from: Moment, to: Moment) {
        let old = (from, timer);
        if from < Moment::NEVER {
            self.0.remove(&old);
        }
        if to < Moment::NEVER {
            self.0.insert((to, old.1));
        }
    }

    pub fn next(&self) -> Option<Moment> {
        self.0.first().map(|&(moment, _)| moment)
    }

    pub fn pop_due(&mut self, now: Moment) -> Option<T> {
        self.next().filter(|&next| next <= now)?;
        self.0.pop_first().map(|(_, timer)| timer)
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn a_bit_set_agrees_with_a_plain_set_as_it_fills_and_empties() {
        let (mut set, mut plain) = (BitSet::default(), BTreeSet::new());
        let mut random = StdRng::seed_from_u64(1);
        for share_of_inserts in [0.3, 0.0] {
            for _ in 0..3000 {
                let [number, other] = [(); 2].map(|()| u64::MAX - random.random_range(0..200));
                if random.random_bool(share_of_inserts) {
                    set.insert(number);
                    plain.insert(number);
                } else {
                    set.remove(number);
                    plain.remove(&number);
                }
                assert_eq!(set.contains(other), plain.contains(&other));
                assert_eq!(set.is_empty(), plain.is_empty());
                assert!(set.starting_at(other).eq(plain.range(other..).copied()));
            }
        }
        assert!(set.is_empty());
    }
}
