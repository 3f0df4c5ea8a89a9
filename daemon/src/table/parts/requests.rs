//! The requests that are not granted yet, and their timers.

use std::{
    mem,
    ops::{Index, IndexMut},
    sync::Arc,
    time::Duration,
};

use sidelock_protocol::{GrantId, Key, Mode, Moment, RequestId};
use smallvec::SmallVec;

use super::{attempt::Attempt, connections::Origin};
use crate::{
    by_id::ById,
    table::{LockName, StoreId, collections::Timers},
};

/// What the client asked for.
pub struct Asked {
    pub request: RequestId,
    pub mode: Mode,
    pub fair: bool,
    pub lease: Option<Duration>,
    pub keep: Duration,
    pub arrived: Moment,
    pub deadline: Moment,
}

enum Stage {
    /// In no queue: just arrived, or about to leave.
    Outside,
    /// `obstacle` is the key that held it back last time, and so the first to look at.
    Queued {
        obstacle: usize,
    },
    Admitted(Attempt),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alarm {
    Deadline,
    /// A batch has held its earlier keys long enough.
    HoldTime,
    /// Time to look again at what a nested request waits behind.
    Review,
}

pub struct Request {
    origin: Arc<Origin>,
    asked: Asked,
    /// In byte order of their keys. Each says whether the owner holds it already, so that the
    /// request neither queues for it nor claims it.
    locks: SmallVec<[(LockName, bool); 1]>,
    /// It may pass earlier requests, because they may be waiting for its owner.
    overtakes: bool,
    stage: Stage,
    /// By [`Alarm`].
    alarms: [Moment; 3],
}

impl Request {
    /// `keys` are sorted, and not empty.
    pub fn new(origin: Arc<Origin>, store: StoreId, keys: Vec<Key>, asked: Asked) -> Self {
        let locks = keys.into_iter().map(|key| ((store, key), false)).collect();
        let alarms = [Moment::NEVER; 3];
        Self { origin, asked, locks, overtakes: false, stage: Stage::Outside, alarms }
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn into_origin(self) -> Arc<Origin> {
        self.origin
    }

    pub fn asked(&self) -> &Asked {
        &self.asked
    }

    pub fn store(&self) -> StoreId {
        self.lock(0).0
    }

    pub fn key_count(&self) -> usize {
        self.locks.len()
    }

    pub fn lock(&self, index: usize) -> &LockName {
        &self.locks[index].0
    }

    pub fn index_of(&self, key: &Key) -> usize {
        self.locks.partition_point(|((_, other), _)| other < key)
    }

    /// Whether it takes a claim on the key.
    pub fn needs(&self, key: &Key) -> bool {
        matches!(self.locks.get(self.index_of(key)), Some(((_, own), false)) if own == key)
    }

    pub fn all_locks(&self) -> impl ExactSizeIterator<Item = &LockName> {
        self.locks.iter().map(|(lock, _)| lock)
    }

    /// The locks that it does not re-enter, and so has a place in the queues of.
    pub fn new_locks(&self) -> impl Iterator<Item = &LockName> {
        self.locks.iter().filter(|(_, reenters)| !reenters).map(|(lock, _)| lock)
    }

    pub fn reenters(&self, index: usize) -> bool {
        self.locks[index].1
    }

    pub fn set_reenters(&mut self, index: usize, reenters: bool) {
        self.locks[index].1 = reenters;
    }

    pub fn overtakes(&self) -> bool {
        self.overtakes
    }

    pub fn let_overtake(&mut self) {
        self.overtakes = true;
    }

    /// The key that holds it back, if it is queued.
    pub fn obstacle(&self) -> Option<usize> {
        if let Stage::Queued { obstacle } = self.stage { Some(obstacle) } else { None }
    }

    pub fn queue_at(&mut self, obstacle: usize) {
        self.stage = Stage::Queued { obstacle };
    }

    pub fn admit(&mut self) {
        self.stage =
            Stage::Admitted(Attempt::new(self.locks.iter().map(|(_, reenters)| !reenters)));
    }

    /// `None` unless it is admitted.
    pub fn attempt(&self) -> Option<&Attempt> {
        if let Stage::Admitted(attempt) = &self.stage { Some(attempt) } else { None }
    }

    #[track_caller]
    pub fn attempt_mut(&mut self) -> &mut Attempt {
        match &mut self.stage {
            Stage::Admitted(attempt) => attempt,
            _ => unreachable!("only an admitted request has claims"),
        }
    }

    /// Says whether it was in the queues.
    pub fn step_outside(&mut self) -> bool {
        !matches!(mem::replace(&mut self.stage, Stage::Outside), Stage::Outside)
    }
}

#[derive(Default)]
pub struct Requests {
    requests: ById<GrantId, Request>,
    timers: Timers<(Alarm, GrantId)>,
    last_id: u64,
}

impl Requests {
    /// An arrival number, for a request or a resumed grant.
    pub fn next_id(&mut self) -> GrantId {
        self.last_id += 1;
        GrantId(self.last_id)
    }

    pub fn insert(&mut self, id: GrantId, request: Request) {
        self.requests.insert(id, request);
    }

    pub fn get(&self, id: GrantId) -> Option<&Request> {
        self.requests.get(id)
    }

    pub fn take(&mut self, id: GrantId) -> Request {
        let request = self.requests.take(id);
        for alarm in [Alarm::Deadline, Alarm::HoldTime, Alarm::Review] {
            self.timers.reset((alarm, id), request.alarms[alarm as usize], Moment::NEVER);
        }
        request
    }

    pub fn count(&self) -> usize {
        self.requests.len()
    }

    /// [`Moment::NEVER`] turns it off.
    pub fn set_alarm(&mut self, id: GrantId, alarm: Alarm, at: Moment) {
        let before = mem::replace(&mut self.requests[id].alarms[alarm as usize], at);
        self.timers.reset((alarm, id), before, at);
    }

    pub fn next_timer(&self) -> Option<Moment> {
        self.timers.next()
    }

    pub fn pop_due(&mut self, now: Moment) -> Option<(Alarm, GrantId)> {
        self.timers.pop_due(now)
    }
}

impl Index<GrantId> for Requests {
    type Output = Request;

    #[track_caller]
    fn index(&self, id: GrantId) -> &Request {
        &self.requests[id]
    }
}

impl IndexMut<GrantId> for Requests {
    #[track_caller]
    fn index_mut(&mut self, id: GrantId) -> &mut Request {
        &mut self.requests[id]
    }
}
