//! What the table tells an operator.

use std::ops::Bound;

use sidelock_protocol::latest::{
    self as protocol, Holder, HolderState, Key, List, Lock, Mode, Moment, Token, Waiter,
    limits::{MAX_FRAME_BYTES, MAX_LISTED_HOLDERS, MAX_LISTED_LOCKS},
};

use super::validity::millis;
use crate::{
    claim::ClaimId,
    table::{
        LockName, StoreId,
        parts::{
            Parts,
            claims::Claims,
            grants::{Grants, Phase},
            owners::Owners,
            queues::{Queue, Queues},
            requests::Requests,
        },
    },
};

/// More than the names and numbers of a lock's or a holder's fields take.
const ENTRY_BYTES: usize = 128;

/// Keeps a search for text to a few milliseconds.
const MAX_SEARCHED: usize = 50_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Totals {
    pub grants: usize,
    pub keys: usize,
    pub waiting: usize,
}

pub struct Listing<'a> {
    owners: &'a Owners,
    queues: &'a Queues,
    requests: &'a Requests,
    claims: &'a Claims,
    grants: &'a Grants,
}

impl<'a> Listing<'a> {
    pub fn new(parts: &'a Parts) -> Self {
        let Parts { owners, queues, requests, claims, grants, .. } = parts;
        Self { owners, queues, requests, claims, grants }
    }

    pub fn totals(&self) -> Totals {
        Totals {
            grants: self.grants.count(),
            keys: self.queues.count(),
            waiting: self.requests.count(),
        }
    }

    pub fn oldest_hold(&self) -> Option<Moment> {
        let held = self.grants.all().filter(|(_, grant)| grant.phase() == Phase::Held);
        held.map(|(_, grant)| grant.granted()).min()
    }

    pub fn list(
        &self,
        now: Moment,
        store: StoreId,
        query: &List,
        visible: impl Fn(&Key) -> bool,
    ) -> protocol::Listing {
        let limit = query.limit.map_or(usize::MAX, |limit| limit as usize).min(MAX_LISTED_LOCKS);
        let prefix = query.prefix.as_deref().unwrap_or_default();
        let after = query.after.as_ref().map(Key::as_str).filter(|&after| after >= prefix);
        let start = after.map_or(Bound::Included(prefix), Bound::Excluded);
        let matches = (self.queues.starting_at(store, start))
            .take_while(|(key, _)| key.as_str().starts_with(prefix))
            .filter(|(key, _)| visible(key));
        let (mut locks, mut bytes) = (Vec::new(), ENTRY_BYTES);
        for (key, queue) in matches {
            let lock = self.describe(now, key.clone(), queue);
            let text = |holder: &Holder| {
                holder.client.len() + holder.owner.as_ref().map_or(0, String::len)
            };
            bytes += ENTRY_BYTES * (1 + lock.holders.len()) + key.as_str().len();
            bytes += lock.holders.iter().map(text).sum::<usize>();
            if locks.len() == limit || bytes > MAX_FRAME_BYTES {
                return protocol::Listing { locks, more: true };
            }
            locks.push(lock);
        }
        protocol::Listing { locks, more: false }
    }

    pub fn lock(&self, now: Moment, store: StoreId, key: Key) -> Lock {
        match self.queues.get(&(store, key.clone())) {
            Some(queue) => self.describe(now, key, queue),
            None => Lock { key, holders: Vec::new(), waiters: 0 },
        }
    }

    /// In the order in which they will be served, as far as that is known.
    pub fn waiters(&self, now: Moment, lock: &LockName, limit: usize) -> Vec<Waiter> {
        let requests = self.queues.get(lock).into_iter().flat_map(Queue::requests).take(limit);
        let waiter = |id| {
            let (origin, asked) = (self.requests[id].origin(), self.requests[id].asked());
            Waiter {
                client: origin.client.name.clone(),
                pid: origin.client.pid,
                uid: origin.client.uid,
                owner: origin.owner.map(|owner| self.owners.name(owner).into()),
                mode: asked.mode.name().into(),
                age_ms: millis(now.since(asked.arrived)),
            }
        };
        requests.map(waiter).collect()
    }

    pub fn held_keys_with(self, store: StoreId, text: &'a str) -> impl Iterator<Item = &'a Key> {
        let keys = self.queues.starting_at(store, Bound::Unbounded).take(MAX_SEARCHED);
        keys.filter(move |(key, queue)| key.as_str().contains(text) && queue.holder_count() > 0)
            .map(|(key, _)| key)
    }

    pub fn tokens(&self, lock: &LockName) -> Vec<Token> {
        let holders = self.queues.get(lock).into_iter().flat_map(Queue::holders);
        holders.map(|claim| self.claims[claim].token()).collect()
    }

    /// That of an exclusive holder whom the store still backs.
    pub fn exclusive_token(&self, now: Moment, lock: &LockName) -> Option<Token> {
        let mut holders = self.queues.get(lock)?.holders().map(|claim| &self.claims[claim]);
        Some(holders.find(|it| it.mode() == Mode::Exclusive && it.expires() > now)?.token())
    }

    fn describe(&self, now: Moment, key: Key, queue: Queue) -> Lock {
        let holders = queue.holders().filter_map(|claim| self.holder(now, claim));
        let holders = holders.take(MAX_LISTED_HOLDERS).collect();
        Lock { key, holders, waiters: queue.request_count() as u64 }
    }

    /// Of grants that re-enter, the outermost that is still held speaks for all.
    fn holder(&self, now: Moment, claim: ClaimId) -> Option<Holder> {
        let claim = &self.claims[claim];
        let grants = claim.grants().map(|id| {
            let grant = &self.grants[id];
            match grant.phase() {
                Phase::Confirming | Phase::Resuming | Phase::Held => (HolderState::Held, grant),
                Phase::Lost(_) => (HolderState::Lost, grant),
                Phase::Kept => (HolderState::Kept, grant),
            }
        });
        let (state, grant) = grants.min_by_key(|&(state, _)| state)?;
        let origin = grant.origin();
        Some(Holder {
            client: origin.client.name.clone(),
            pid: origin.client.pid,
            uid: origin.client.uid,
            owner: origin.owner.map(|owner| self.owners.name(owner).into()),
            mode: claim.mode().name().into(),
            age_ms: millis(now.since(grant.granted())),
            token: claim.token(),
            state,
        })
    }
}
