//! What the table tells an operator.

use std::collections::BinaryHeap;

use sidelock_protocol::{
    Holder, HolderState, Key, List, Listing, Lock, Moment,
    limits::{MAX_FRAME_BYTES, MAX_LISTED_HOLDERS, MAX_LISTED_LOCKS},
};

use super::{StoreId, Table, state::Phase};
use crate::claim::ClaimId;

/// More than the names and numbers of a lock's or a holder's fields take.
const ENTRY_BYTES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Totals {
    pub grants: usize,
    pub keys: usize,
    pub waiting: usize,
}

impl Table {
    pub fn totals(&self) -> Totals {
        Totals { grants: self.grants.len(), keys: self.lines.len(), waiting: self.waiters.len() }
    }

    /// Reads every line, so that the lock path can use a hash map.
    pub fn list(
        &self,
        now: Moment,
        store: StoreId,
        query: &List,
        visible: impl Fn(&Key) -> bool,
    ) -> Listing {
        let limit = query.limit.map_or(usize::MAX, |limit| limit as usize).min(MAX_LISTED_LOCKS);
        let prefix = query.prefix.as_deref().unwrap_or_default();
        let mut first = BinaryHeap::new();
        let mut matches = 0;
        for (_, key) in self.lines.keys().filter(|(other, _)| *other == store) {
            if key.as_str().starts_with(prefix) && query.after.as_ref() < Some(key) && visible(key)
            {
                matches += 1;
                if first.len() < limit {
                    first.push(key);
                } else if let Some(mut last) = first.peek_mut().filter(|last| key < **last) {
                    *last = key;
                }
            }
        }
        let mut bytes = ENTRY_BYTES;
        let locks =
            first.into_sorted_vec().into_iter().map(|key| self.lock(now, store, key.clone()));
        let locks: Vec<_> = locks
            .take_while(|lock| {
                let text = |holder: &Holder| {
                    holder.client.len() + holder.owner.as_ref().map_or(0, String::len)
                };
                bytes += ENTRY_BYTES * (1 + lock.holders.len()) + lock.key.as_str().len();
                bytes += lock.holders.iter().map(text).sum::<usize>();
                bytes <= MAX_FRAME_BYTES
            })
            .collect();
        Listing { more: locks.len() < matches, locks }
    }

    pub fn lock(&self, now: Moment, store: StoreId, key: Key) -> Lock {
        let Some(line) = self.lines.get(&(store, key.clone())) else {
            return Lock { key, holders: Vec::new(), waiters: 0 };
        };
        let holders = line.held.iter().filter_map(|claim| self.holder(now, claim));
        Lock {
            key,
            holders: holders.take(MAX_LISTED_HOLDERS).collect(),
            waiters: (line.queue.len() + line.claiming.len()) as u64,
        }
    }

    /// Of grants that re-enter, the outermost that is still held speaks for all.
    fn holder(&self, now: Moment, claim: ClaimId) -> Option<Holder> {
        let claim = &self.claims[claim];
        let grants = claim.grants().iter().map(|&id| {
            let grant = &self.grants[id];
            match grant.phase {
                Phase::Resuming { .. } | Phase::Held => (HolderState::Held, grant),
                Phase::Lost { .. } => (HolderState::Lost, grant),
                Phase::Kept => (HolderState::Kept, grant),
            }
        });
        let (state, grant) = grants.min_by_key(|&(state, _)| state)?;
        let client = &grant.origin.client;
        Some(Holder {
            client: client.name.clone(),
            pid: client.pid,
            uid: client.uid,
            owner: grant.origin.owner.as_ref().map(|(_, owner)| owner.to_string()),
            mode: claim.mode.name().into(),
            age_ms: now.since(grant.granted).as_millis() as u64,
            token: claim.token,
            state,
        })
    }
}
