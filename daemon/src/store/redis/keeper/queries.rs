//! An operator's `who` and `release --force`.

use redis::Value;
use sidelock_protocol::{ErrorKind, HolderKind, Key, Moment, Refusal, StoreHolder};
use tokio::sync::oneshot::Sender;

use super::{
    Keeper, TIMEOUT,
    lane::{Step, Verb},
    results::NONSENSE,
};
use crate::{claim::ClaimId, store::redis::script::read_holders};

pub struct Query {
    pub key: Key,
    pub deadline: Moment,
    asker: Asker,
}

enum Asker {
    Inspect(Sender<Result<Vec<StoreHolder>, Refusal>>),
    Evict(Sender<Result<bool, Refusal>>),
}

impl Query {
    pub fn evicts(&self) -> bool {
        matches!(self.asker, Asker::Evict(_))
    }

    /// Nobody hears it if the asker has gone.
    fn answer(self, holders: Result<Vec<StoreHolder>, Refusal>) {
        match self.asker {
            Asker::Inspect(asker) => drop(asker.send(holders)),
            Asker::Evict(asker) => {
                drop(asker.send(holders.and_then(|holders| match holders.first() {
                    Some(StoreHolder { kind: HolderKind::Foreign, name, .. }) => {
                        let problem = format!("{} is {name} and not a lock, so it stays", self.key);
                        Err(ErrorKind::Invalid.because(problem))
                    }
                    holder => Ok(holder.is_some()),
                })))
            }
        }
    }
}

impl Keeper {
    pub fn inspect(&mut self, key: Key, answer: Sender<Result<Vec<StoreHolder>, Refusal>>) {
        self.query(key, Asker::Inspect(answer));
    }

    pub fn evict(&mut self, key: Key, answer: Sender<Result<bool, Refusal>>) {
        self.query(key, Asker::Evict(answer));
    }

    fn query(&mut self, key: Key, asker: Asker) {
        self.last_query += 1;
        let id = ClaimId(self.last_query);
        self.queries.insert(id, Query { key, deadline: self.now + TIMEOUT, asker });
        self.enqueue(Step::new(id, Verb::Query));
    }

    pub(super) fn answer_query(&mut self, id: ClaimId, result: Value) {
        if let Some(query) = self.queries.remove(&id) {
            if query.evicts() {
                // Tells this host's own shared and counted holders.
                self.next_renewal = self.now;
            }
            query.answer(read_holders(result).ok_or(ErrorKind::Unavailable.because(NONSENSE)));
        }
    }

    pub(super) fn fail_query(&mut self, id: ClaimId, why: &str) {
        if let Some(query) = self.queries.remove(&id) {
            query.answer(Err(ErrorKind::Unavailable.because(why)));
        }
    }
}
