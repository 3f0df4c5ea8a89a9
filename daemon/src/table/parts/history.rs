//! How the latest grants and requests ended.
//!
//! Records are packed into a few large pages, so that adding one allocates nothing and the oldest
//! are dropped by the page. What went wrong or took long has pages of its own, which a hot key does
//! not fill.

use std::{collections::VecDeque, iter, time::Duration};

use bytes::Buf;
use sidelock_protocol::latest::{
    self as protocol, ErrorKind, LossReason, Mode, Moment, Past, Refusal, Token,
};

use crate::table::{Client, LockName, StoreId};

const PAGE_BYTES: usize = 64 << 10;
const ORDINARY_PAGES: usize = 48;
const NOTABLE_PAGES: usize = 16;
/// More than the longest key, the longest names and the numbers take.
const LONGEST_RECORD: usize = 2 << 10;
const NOTABLY_LONG: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Granted,
    Resumed,
    Released,
    Disconnected,
    Lost(LossReason),
    Refused(ErrorKind),
    /// Its client went, or the daemon stopped, while it waited.
    Abandoned,
}

impl Outcome {
    pub fn of_wait(refusal: &Option<Refusal>) -> Self {
        refusal.as_ref().map_or(Self::Abandoned, |refusal| Self::Refused(refusal.error))
    }

    fn word(self) -> &'static str {
        match self {
            Self::Granted => "granted",
            Self::Resumed => "resumed",
            Self::Released => "released",
            Self::Disconnected => "disconnected",
            Self::Lost(reason) => reason.as_str(),
            Self::Refused(error) => error.as_str(),
            Self::Abandoned => "abandoned",
        }
    }

    fn is_notable(self) -> bool {
        match self {
            Self::Lost(reason) => reason != LossReason::Expired,
            other => matches!(other, Self::Disconnected | Self::Refused(ErrorKind::Deadlock)),
        }
    }
}

/// What became of one key of a grant or a request.
pub struct Entry<'a> {
    pub lock: LockName,
    pub client: &'a Client,
    pub owner: Option<&'a str>,
    pub mode: Mode,
    pub token: Option<Token>,
    pub lasted: Duration,
    pub outcome: Outcome,
}

impl Entry<'_> {
    pub fn describe(&self) -> Past {
        Past {
            ago_ms: 0,
            lasted_ms: self.lasted.as_millis() as u64,
            outcome: self.outcome.word().into(),
            client: self.client.name.clone(),
            pid: self.client.pid,
            uid: self.client.uid,
            owner: self.owner.map(Into::into),
            mode: self.mode.name().into(),
            token: self.token,
        }
    }

    /// All but the key. By hand, because serde takes several times as long, on every lock's path.
    fn pack(&self, now: Moment, bytes: &mut Vec<u8>) {
        let mode = match self.mode {
            Mode::Exclusive => 0,
            Mode::Shared => 1,
            Mode::Counted(_) => 2,
        };
        bytes.extend_from_slice(&(self.lock.0.0 as u16).to_ne_bytes());
        bytes.extend_from_slice(&(now.since(Moment::BOOT).as_millis() as u64).to_ne_bytes());
        bytes.extend_from_slice(&(self.lasted.as_millis() as u64).to_ne_bytes());
        bytes.extend_from_slice(&self.token.map_or(0, |token| token.0).to_ne_bytes());
        bytes.extend_from_slice(&self.client.pid.to_ne_bytes());
        bytes.extend_from_slice(&self.client.uid.to_ne_bytes());
        bytes.extend_from_slice(&[mode, self.token.is_some().into(), self.owner.is_some().into()]);
        for text in [self.outcome.word(), &self.client.name, self.owner.unwrap_or_default()] {
            bytes.extend_from_slice(&(text.len() as u16).to_ne_bytes());
            bytes.extend_from_slice(text.as_bytes());
        }
    }
}

/// `None` for one of another store.
fn unpack(mut bytes: &[u8], store: StoreId, now: Moment) -> Option<Past> {
    if usize::from(bytes.get_u16_ne()) != store.0 {
        return None;
    }
    let (ended_ms, lasted_ms, token) = (bytes.get_u64_ne(), bytes.get_u64_ne(), bytes.get_i64_ne());
    let (pid, uid) = (bytes.get_i32_ne(), bytes.get_u32_ne());
    let [mode, has_token, has_owner] = [(); 3].map(|()| bytes.get_u8());
    let [outcome, client, owner] = [(); 3].map(|()| {
        let length = bytes.get_u16_ne();
        String::from_utf8_lossy(&bytes.copy_to_bytes(length.into())).into_owned()
    });
    Some(Past {
        ago_ms: (now.since(Moment::BOOT).as_millis() as u64).saturating_sub(ended_ms),
        lasted_ms,
        outcome,
        client,
        pid,
        uid,
        owner: (has_owner == 1).then_some(owner),
        mode: [Mode::Exclusive, Mode::Shared, Mode::Counted(1)][usize::from(mode)].name().into(),
        token: (has_token == 1).then_some(Token(token)),
    })
}

/// Each record is the lengths of its key and of the rest, then those two.
struct Page {
    bytes: Vec<u8>,
    last_written: Moment,
}

impl Page {
    fn records(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut unread = &self.bytes[..];
        iter::from_fn(move || {
            let (key_length, after) = unread.split_first_chunk()?;
            let (rest_length, after) = after.split_first_chunk()?;
            let (key, after) = after.split_at(u16::from_ne_bytes(*key_length).into());
            let (rest, after) = after.split_at(u16::from_ne_bytes(*rest_length).into());
            unread = after;
            Some((key, rest))
        })
    }
}

#[derive(Default)]
struct Ring<const PAGES: usize> {
    /// Newest first.
    pages: VecDeque<Page>,
    /// The end of the newest record that was dropped.
    horizon: Option<Moment>,
}

impl<const PAGES: usize> Ring<PAGES> {
    fn add(&mut self, now: Moment, entry: &Entry) {
        if self.pages.front().is_none_or(|page| page.bytes.len() + LONGEST_RECORD > PAGE_BYTES) {
            self.turn_page(now);
        }
        let (Page { bytes, last_written }, key) = (&mut self.pages[0], entry.lock.1.as_str());
        let start = bytes.len();
        bytes.extend_from_slice(&(key.len() as u16).to_ne_bytes());
        bytes.extend_from_slice(&[0; 2]);
        bytes.extend_from_slice(key.as_bytes());
        let rest = bytes.len();
        entry.pack(now, bytes);
        let length = (bytes.len() - rest) as u16;
        bytes[start + 2..start + 4].copy_from_slice(&length.to_ne_bytes());
        *last_written = now;
    }

    fn turn_page(&mut self, now: Moment) {
        let oldest = if self.pages.len() == PAGES { self.pages.pop_back() } else { None };
        self.horizon = oldest.as_ref().map(|page| page.last_written);
        let mut bytes = oldest.map_or_else(|| Vec::with_capacity(PAGE_BYTES), |page| page.bytes);
        bytes.clear();
        self.pages.push_front(Page { bytes, last_written: now });
    }

    /// Newest first.
    fn about(&self, (store, key): &LockName, now: Moment) -> impl Iterator<Item = Past> {
        let matches = self.pages.iter().flat_map(move |page| {
            let own = page.records().filter(|(other, _)| *other == key.as_str().as_bytes());
            Vec::from_iter(own).into_iter().rev()
        });
        matches.filter_map(move |(_, rest)| unpack(rest, *store, now))
    }
}

#[derive(Default)]
pub struct History {
    ordinary: Ring<ORDINARY_PAGES>,
    notable: Ring<NOTABLE_PAGES>,
}

impl History {
    pub fn add(&mut self, now: Moment, entry: &Entry) {
        if entry.outcome.is_notable() || entry.lasted >= NOTABLY_LONG {
            self.notable.add(now, entry);
        } else {
            self.ordinary.add(now, entry);
        }
    }

    /// The newest `limit` events. `started` is when the first could have been added.
    pub fn about(
        &self,
        lock: &LockName,
        limit: usize,
        started: Moment,
        now: Moment,
    ) -> protocol::History {
        let (ordinary, notable) = (self.ordinary.about(lock, now), self.notable.about(lock, now));
        let mut events = Vec::from_iter(ordinary.take(limit).chain(notable.take(limit)));
        events.sort_by_key(|past| past.ago_ms);
        events.truncate(limit);
        let reach =
            |horizon: Option<Moment>| now.since(horizon.unwrap_or(started)).as_millis() as u64;
        protocol::History {
            events,
            reach_ms: reach(self.ordinary.horizon.max(self.notable.horizon)),
            notable_reach_ms: reach(self.notable.horizon),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lock(key: &str) -> LockName {
        (StoreId(0), key.parse().unwrap())
    }

    fn at(millis: u64) -> Moment {
        Moment::BOOT + Duration::from_millis(millis)
    }

    fn add(history: &mut History, millis: u64, lock: &LockName, name: &str, outcome: Outcome) {
        let client = &Client { name: name.into(), pid: i32::MAX, uid: u32::MAX };
        let (owner, mode, token) = (Some(name), Mode::Counted(u32::MAX), Some(Token(i64::MAX)));
        let entry = Entry {
            lock: lock.clone(),
            client,
            owner,
            mode,
            token,
            lasted: Duration::ZERO,
            outcome,
        };
        history.add(at(millis), &entry);
    }

    #[test]
    fn a_hot_key_pushes_out_no_loss_and_the_reach_is_true() {
        let (mut history, hot) = (History::default(), lock(&"k".repeat(1024)));
        add(&mut history, 0, &lock("a"), "billing", Outcome::Lost(LossReason::Forced));
        add(&mut history, 1, &lock("a"), "billing", Outcome::Released);

        for millis in 2..=5000 {
            add(&mut history, millis, &hot, &"n".repeat(256), Outcome::Released);
        }

        let [a, hot] = [lock("a"), hot].map(|it| history.about(&it, usize::MAX, at(0), at(5000)));
        assert_eq!(Vec::from_iter(a.events.iter().map(|past| &*past.outcome)), ["forced"]);
        assert_eq!(a.notable_reach_ms, 5000);
        assert!(hot.reach_ms < 4000);
        assert!(hot.events.iter().map(|past| past.ago_ms).eq(0..hot.reach_ms));
        let bytes: usize = history.ordinary.pages.iter().map(|page| page.bytes.capacity()).sum();
        assert_eq!(bytes, 3 << 20);
    }

    #[test]
    fn an_event_is_remembered_as_it_was() {
        let (mut history, lock) = (History::default(), &lock("调拨单:1"));
        let (client, lasted) =
            (&Client { name: "账单".into(), pid: 7, uid: 8 }, Duration::from_millis(9));
        for (owner, mode, token) in [
            (None, Mode::Exclusive, None),
            (Some(""), Mode::Shared, Some(Token(0))),
            (Some("main"), Mode::Counted(3), Some(Token(i64::MAX))),
        ] {
            let entry = Entry {
                lock: lock.clone(),
                client,
                owner,
                mode,
                token,
                lasted,
                outcome: Outcome::Released,
            };
            history.add(at(5), &entry);

            assert_eq!(history.about(lock, 1, at(0), at(5)).events, [entry.describe()]);
        }
    }

    #[test]
    fn the_same_key_in_another_store_has_its_own_history() {
        let mut history = History::default();
        add(&mut history, 0, &lock("a"), "billing", Outcome::Released);

        let other = history.about(&(StoreId(1), lock("a").1), 10, at(0), at(1));

        assert_eq!(other.events, []);
    }
}
