//! The keys most asked for of late, in fixed memory and constant time.
//!
//! A key's hash picks a few slots. A request for a key that has one of them is a vote for it, and any
//! other request takes a vote from each, so only a key that keeps coming back keeps its slot
//! (Misra and Gries' summary, in small).

use std::{cmp::Reverse, hash::BuildHasher, time::Duration};

use rustc_hash::FxBuildHasher;
use sidelock_protocol::{HotKey, Key, Moment};

const GROUPS: usize = 256;
const SLOTS_IN_GROUP: usize = 4;
const REPORTED: usize = 20;
/// A report covers the period that is running and the one before it.
const PERIOD: Duration = Duration::from_secs(5);

pub struct HotKeys {
    groups: Vec<[Slot; SLOTS_IN_GROUP]>,
    earlier_start: Moment,
    start: Moment,
}

#[derive(Clone, Default)]
struct Slot {
    key: Option<Key>,
    hash: u64,
    votes: u64,
    earlier: Tally,
    current: Tally,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    requests: u64,
    refused: u64,
    waited_us: u64,
}

impl HotKeys {
    pub fn new(now: Moment) -> Self {
        Self { groups: vec![Default::default(); GROUPS], earlier_start: now, start: now }
    }

    /// `waited_us` is `None` for a request that was refused.
    pub fn count(&mut self, now: Moment, key: &Key, waited_us: Option<u64>) {
        self.advance(now);
        let hash = FxBuildHasher.hash_one(key);
        let group = &mut self.groups[hash as usize % GROUPS];
        let own = group.iter().position(|slot| slot.hash == hash && slot.key.as_ref() == Some(key));
        let Some(index) = own.or_else(|| group.iter().position(|slot| slot.votes == 0)) else {
            return group.iter_mut().for_each(|slot| slot.votes -= 1);
        };
        let slot = &mut group[index];
        if own.is_none() {
            *slot = Slot { key: Some(key.clone()), hash, ..Slot::default() };
        }
        slot.votes += 1;
        slot.current.requests += 1;
        slot.current.refused += u64::from(waited_us.is_none());
        slot.current.waited_us = slot.current.waited_us.saturating_add(waited_us.unwrap_or(0));
    }

    /// The hottest keys, and the time that their counts cover.
    pub fn hottest(&mut self, now: Moment) -> (Vec<HotKey>, Duration) {
        self.advance(now);
        let requests = |slot: &Slot| slot.earlier.requests + slot.current.requests;
        let mut slots: Vec<_> =
            self.groups.iter().flatten().filter(|it| requests(it) > 0).collect();
        slots.sort_unstable_by_key(|slot| (Reverse(requests(slot)), &slot.key));
        let hottest = slots.into_iter().take(REPORTED).filter_map(|slot| {
            Some(HotKey {
                key: slot.key.clone()?,
                requests: requests(slot),
                refused: slot.earlier.refused + slot.current.refused,
                waited_us: slot.earlier.waited_us.saturating_add(slot.current.waited_us),
            })
        });
        (hottest.collect(), now.since(self.earlier_start))
    }

    fn advance(&mut self, now: Moment) {
        if now < self.start + PERIOD {
            return;
        }
        let follows = now < self.start + PERIOD * 2;
        self.start = if follows { self.start + PERIOD } else { now };
        self.earlier_start = self.start - PERIOD;
        for slot in self.groups.iter_mut().flatten() {
            slot.earlier = if follows { slot.current } else { Tally::default() };
            slot.current = Tally::default();
            slot.votes = slot.votes.min(slot.earlier.requests);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(text: &str) -> Key {
        Key::new(text).unwrap()
    }

    #[test]
    fn hot_keys_stand_out_of_a_flood_of_keys_that_come_once() {
        let mut keys = HotKeys::new(Moment::BOOT);
        for order in 0..50_000 {
            keys.count(Moment::BOOT, &key(&format!("order:{order}")), Some(1));
            if order % 10 == 0 {
                keys.count(Moment::BOOT, &key(&format!("sku:{}", order / 10 % 20)), None);
            }
        }

        let (hottest, _) = keys.hottest(Moment::BOOT);
        assert_eq!(hottest.len(), 20);
        for hot in hottest {
            assert!(hot.key.as_str().starts_with("sku:"), "{hot:?}");
            assert!((200..=250).contains(&hot.refused), "{hot:?}");
        }
    }

    #[test]
    fn a_key_is_forgotten_after_two_periods() {
        let mut keys = HotKeys::new(Moment::BOOT);
        keys.count(Moment::BOOT, &key("sku:1"), Some(7));

        let hot = HotKey { key: key("sku:1"), requests: 1, refused: 0, waited_us: 7 };
        assert_eq!(keys.hottest(Moment::BOOT + PERIOD), (vec![hot], PERIOD));
        assert_eq!(keys.hottest(Moment::BOOT + PERIOD * 2).0, []);
    }
}
