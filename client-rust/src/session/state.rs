//! Every request of a client, and the connection that they share.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use sidelock_protocol::{Acquire, Cancel, Moment, Request};

use super::{
    hold::{Hold, HoldId, News, Phase, Wait},
    link::{Endpoint, Link, Purpose},
};
use crate::Error;

const RECONNECT_INTERVAL: Duration = Duration::from_millis(20);

pub struct State {
    endpoint: Endpoint,
    pub(super) link: Option<Link>,
    pub(super) holds: BTreeMap<HoldId, Hold>,
    /// News whose readers are yet to be woken.
    pub(super) untold: Vec<Arc<News>>,
    timers: BTreeSet<(Moment, HoldId)>,
    last_hold: u64,
    /// When the last connection that a daemon answered on ended.
    away_since: Moment,
    connect_at: Moment,
    /// Why there is no connection.
    problem: Error,
}

impl State {
    pub(super) fn new(endpoint: Endpoint) -> Self {
        Self {
            problem: silence(&endpoint),
            endpoint,
            link: None,
            holds: BTreeMap::new(),
            untold: Vec::new(),
            timers: BTreeSet::new(),
            last_hold: 0,
            away_since: Moment::BOOT,
            connect_at: Moment::BOOT,
        }
    }

    pub fn ask(
        &mut self,
        now: Moment,
        acquire: Acquire,
        wait: Duration,
        news: Arc<News>,
    ) -> HoldId {
        self.last_hold += 1;
        let id = HoldId(self.last_hold);
        let wait = Wait { acquire, started: now, deadline: now + wait, sent: None };
        self.holds.insert(id, Hold { news, wake_at: Moment::NEVER, phase: Phase::Waiting(wait) });
        self.advance(now, id);
        id
    }

    /// Ends the wait, or releases the grant.
    pub fn let_go(&mut self, now: Moment, id: HoldId, waive_keep: bool) {
        self.change(now, id, |phase| match phase {
            Phase::Waiting(_) => false,
            Phase::Granted(grant) => {
                grant.leave(now, waive_keep);
                true
            }
        });
    }

    /// Whether the grant is past its validity, and not yet known to be lost.
    pub fn is_in_doubt(&self, now: Moment, id: HoldId) -> bool {
        // The verdict is left to the thread, which reads the socket first.
        matches!(self.holds.get(&id), Some(Hold { phase: Phase::Granted(grant), .. })
            if now >= grant.valid_until && !grant.is_lost())
    }

    /// When [`Self::tick`] next has work.
    pub(super) fn alarm(&self) -> Moment {
        let timer = self.timers.first().map_or(Moment::NEVER, |&(moment, _)| moment);
        if self.wants_link() { timer.min(self.connect_at) } else { timer }
    }

    /// True if frames are left that must wait for room in the socket.
    pub(super) fn flush(&mut self) -> bool {
        self.link.as_mut().is_some_and(Link::flush)
    }

    fn wants_link(&self) -> bool {
        // A lost grant has no timer.
        self.link.is_none() && !self.timers.is_empty()
    }

    pub(super) fn tick(&mut self, now: Moment) {
        if self.wants_link() && now >= self.connect_at {
            self.connect(now);
        }
        while let Some(&(_, id)) = self.timers.first().filter(|&&(moment, _)| moment <= now) {
            self.advance(now, id);
        }
    }

    fn connect(&mut self, now: Moment) {
        self.connect_at = now + RECONNECT_INTERVAL;
        match self.endpoint.connect(now) {
            Ok(link) => {
                (self.link, self.problem) = (Some(link), silence(&self.endpoint));
                for id in self.resumes_first() {
                    self.advance(now, id);
                }
            }
            Err(error) => self.problem = error,
        }
    }

    fn resumes_first(&self) -> Vec<HoldId> {
        let mut ids: Vec<_> = self.holds.keys().copied().collect();
        ids.sort_by_key(|id| matches!(self.holds[id].phase, Phase::Waiting(_)));
        ids
    }

    pub(super) fn disconnect(&mut self, now: Moment) {
        let Some(link) = self.link.take() else { return };
        if link.welcomed {
            self.away_since = now;
        }
        for id in self.resumes_first() {
            self.change(now, id, |phase| match phase {
                Phase::Waiting(wait) => {
                    wait.sent = None;
                    true
                }
                Phase::Granted(grant) => grant.outlives_link(now, link.written),
            });
        }
    }

    /// Fails a request that still waits.
    pub(super) fn fail(&mut self, now: Moment, id: HoldId, error: Error) {
        if let Some(Hold { phase: Phase::Waiting(wait), news, .. }) = self.holds.get_mut(&id) {
            wait.sent = None;
            let news = news.clone();
            self.change(now, id, |_| {
                let _ = news.granted.set(Err(error));
                false
            });
        }
    }

    fn advance(&mut self, now: Moment, id: HoldId) {
        self.change(now, id, |_| true);
    }

    /// Applies `change`, which says whether the hold goes on. Then does what is due for the hold,
    /// and sets its timer.
    pub(super) fn change(
        &mut self,
        now: Moment,
        id: HoldId,
        change: impl FnOnce(&mut Phase) -> bool,
    ) {
        let Some(hold) = self.holds.get_mut(&id) else { return };
        let known = hold.news.count();
        self.timers.remove(&(hold.wake_at, id));
        let goes_on = change(&mut hold.phase);
        let next = match &mut hold.phase {
            _ if !goes_on => None,
            Phase::Granted(grant) => {
                grant.excuse(now, now.since(hold.wake_at));
                grant.advance(now, id, self.link.as_mut())
            }
            Phase::Waiting(wait) => {
                let limit = match &mut self.link {
                    Some(link) => wait.pursue(now, id, link),
                    None => Ok(wait.patience(self.away_since)),
                };
                let limit =
                    limit.and_then(
                        |limit| if now < limit { Ok(limit) } else { Err(self.problem.clone()) },
                    );
                limit.map_err(|error| hold.news.granted.set(Err(error))).ok()
            }
        };
        if hold.news.count() > known {
            self.untold.push(hold.news.clone());
        }
        if let Some(moment) = next {
            hold.wake_at = moment;
            if moment < Moment::NEVER {
                self.timers.insert((moment, id));
            }
        } else if let Some(Hold { phase: Phase::Waiting(wait), .. }) = self.holds.remove(&id)
            && let (Some((request, _)), Some(link)) = (wait.sent, &mut self.link)
        {
            let _ = link.send(now, &Request::Cancel(Cancel { request }), Purpose::Tidying);
        }
    }
}

fn silence(endpoint: &Endpoint) -> Error {
    Error::Unavailable(format!("the daemon at {} does not answer", endpoint.path.display()))
}
