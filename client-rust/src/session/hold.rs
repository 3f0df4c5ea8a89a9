//! One request, from its wait to its release, across any number of connections.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use sidelock_protocol::{Acquire, Key, Moment, Request, RequestId, Token};
use tokio::sync::Notify;

use super::{
    grant::Grant,
    link::{Link, Purpose},
    millis,
};
use crate::{Error, Loss};

/// Even a request that does not wait rides out a restart of this length.
const SHORTEST_TRY: Duration = Duration::from_secs(2);
/// No request waits longer for a daemon that is away.
const LONGEST_ABSENCE: Duration = Duration::from_secs(10);
/// How late a reply may be, since the daemon waits for its store.
pub const REPLY_ALLOWANCE: Duration = Duration::from_secs(5);

/// In order of arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct HoldId(pub u64);

pub struct Tokens {
    pub first: Key,
    pub by_key: BTreeMap<Key, Token>,
}

/// What the caller of a request gets to know. The first word on each matter is final.
#[derive(Default)]
pub struct News {
    pub granted: OnceLock<Result<Tokens, Error>>,
    pub lost: OnceLock<Loss>,
    pub released: OnceLock<Result<(), Loss>>,
    changed: Notify,
}

impl News {
    pub fn tell(&self) {
        self.changed.notify_waiters();
    }

    pub async fn when<'a, T: 'a>(&'a self, read: impl Fn(&'a Self) -> Option<&'a T>) -> &'a T {
        loop {
            let changed = self.changed.notified();
            match read(self) {
                Some(found) => return found,
                None => changed.await,
            }
        }
    }

    /// Grows with each piece of news.
    pub fn count(&self) -> usize {
        usize::from(self.granted.get().is_some())
            + usize::from(self.lost.get().is_some())
            + usize::from(self.released.get().is_some())
    }
}

pub struct Hold {
    pub news: Arc<News>,
    /// Its entry among the timers.
    pub wake_at: Moment,
    pub phase: Phase,
}

pub enum Phase {
    Waiting(Wait),
    Granted(Grant),
}

pub struct Wait {
    pub acquire: Acquire,
    pub started: Moment,
    pub deadline: Moment,
    /// The `acquire` on the present connection.
    pub sent: Option<(RequestId, Moment)>,
}

impl Wait {
    /// Sends the request unless it is out, and returns when to give up on the reply.
    pub fn pursue(&mut self, now: Moment, id: HoldId, link: &mut Link) -> Result<Moment, Error> {
        let (_, sent_at) = match self.sent {
            Some(sent) => sent,
            None => {
                let wait_ms = match self.deadline {
                    Moment::NEVER => Acquire::FOR_EVER,
                    deadline => millis(deadline.since(now)) as i64,
                };
                let request =
                    Request::Acquire(Acquire { wait_ms: Some(wait_ms), ..self.acquire.clone() });
                request.validate().map_err(Error::refused)?;
                *self.sent.insert((link.send(now, &request, Purpose::Acquire(id))?, now))
            }
        };
        // Under socket activation, connecting succeeds even with no daemon.
        let absent = if link.welcomed { Moment::NEVER } else { sent_at + LONGEST_ABSENCE };
        Ok(absent.min(self.deadline.max(sent_at) + REPLY_ALLOWANCE))
    }

    /// When to give up on a daemon that has been away since `left`.
    pub fn patience(&self, left: Moment) -> Moment {
        let longest = left.max(self.started) + LONGEST_ABSENCE;
        self.deadline.min(longest).max(self.started + SHORTEST_TRY)
    }
}
