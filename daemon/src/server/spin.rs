//! Waking the daemon can take longer than the request that wakes it. So while a caller goes from
//! lock to lock with no pause, the daemon polls for the next step instead of sleeping.
//!
//! It never polls for locks that guard real work: there the CPU is worth more than the wake-up. Nor
//! does it for a crowd, which keeps it awake anyway.

use std::{sync::Arc, thread, time::Duration};

use sidelock_protocol::Moment;
use tokio::{sync::Notify, task};

use super::Shared;

/// A few wake-ups long.
const SPIN: Duration = Duration::from_micros(400);
/// Longer than a caller or Redis keeps a core, and shorter than a busy thread does.
const TIME_SLICE: Duration = Duration::from_micros(700);
/// A request that follows a reply within this had no pause before it, only two wake-ups.
const NO_PAUSE: Duration = Duration::from_micros(450);
/// Such requests in a row that start the polling. Callers that pause seldom make them by chance.
const STREAK: u8 = 8;
/// A store that answers a sleeping daemon within this may answer a polling one within [`SPIN`].
const NEAR: Duration = Duration::from_micros(600);
/// A thread that polls waits its turn on a busy core, while one that wakes goes first. So time
/// lost in that way is followed by this many times as much without polling.
const REST: u32 = 20;
/// Requests that wait for the stores at once.
const CROWD: usize = 8;
/// Longer than the gaps between a crowd's batches.
const REST_AFTER_CROWD: Duration = Duration::from_millis(3);

/// Whose move it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Awaited {
    Client,
    Store,
}

pub struct Spin {
    streak: u8,
    is_store_near: bool,
    awaited: Awaited,
    since: Moment,
    rests_until: Moment,
    start: Arc<Notify>,
}

impl Spin {
    pub fn new() -> Self {
        Self {
            streak: 0,
            is_store_near: false,
            awaited: Awaited::Client,
            since: Moment::BOOT,
            rests_until: Moment::BOOT,
            start: Arc::default(),
        }
    }

    /// The daemon has done some work, and now waits for more. So many requests are `at_stores`.
    pub fn expect(&mut self, now: Moment, awaited: Awaited, at_stores: usize) {
        if at_stores >= CROWD {
            self.rests_until = self.rests_until.max(now + REST_AFTER_CROWD);
        }
        let waited = now.since(self.since);
        match self.awaited {
            Awaited::Client if waited < NO_PAUSE => self.streak = self.streak.saturating_add(1),
            Awaited::Client => self.streak /= 4,
            Awaited::Store => self.is_store_near = waited < NEAR,
        }
        (self.awaited, self.since) = (awaited, now);
        if self.pays(now) {
            self.start.notify_one();
        }
    }

    fn pays(&self, now: Moment) -> bool {
        self.streak >= STREAK
            && (self.awaited == Awaited::Client || self.is_store_near)
            && (self.rests_until..self.since + SPIN).contains(&now)
    }

    fn yielded(&mut self, from: Moment, to: Moment) {
        if to.since(from) > TIME_SLICE {
            self.rests_until = to + to.since(from) * REST;
        }
    }
}

pub async fn poll_while_it_pays(shared: Shared) {
    let start = shared.lock().spin.start.clone();
    loop {
        start.notified().await;
        loop {
            // Lets the other tasks finish, and has the runtime look at the sockets. The second time
            // is for the tasks that this wakes.
            task::yield_now().await;
            task::yield_now().await;
            let now = Moment::now();
            if !shared.lock().spin.pays(now) {
                break;
            }
            // Whoever is to answer may need this very core.
            thread::yield_now();
            shared.lock().spin.yielded(now, Moment::now());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUICK: Duration = Duration::from_micros(50);
    const SLOW: Duration = Duration::from_millis(1);

    /// Whether it polls for the store and for the client, after some rounds of these waits.
    fn polls(spin: &mut Spin, now: &mut Moment, store: Duration, client: Duration) -> [bool; 2] {
        let mut round = || {
            [(Awaited::Store, store), (Awaited::Client, client)].map(|(awaited, wait)| {
                spin.expect(*now, awaited, 1);
                let polls = spin.pays(*now);
                *now = *now + wait;
                polls
            })
        };
        (0..=STREAK).map(|_| round()).last().unwrap()
    }

    #[test]
    fn it_polls_only_for_a_caller_that_never_pauses_and_not_for_long() {
        let (mut spin, mut now) = (Spin::new(), Moment::BOOT + SLOW);

        assert_eq!(polls(&mut spin, &mut now, QUICK, QUICK), [true, true]);
        assert!(!spin.pays(now + SPIN));
        assert_eq!(polls(&mut spin, &mut now, SLOW, QUICK), [false, true]);
        assert_eq!(polls(&mut spin, &mut now, QUICK, SLOW), [false, false]);
    }

    #[test]
    fn it_does_not_poll_for_a_crowd() {
        let (mut spin, mut now) = (Spin::new(), Moment::BOOT + SLOW);

        spin.expect(now, Awaited::Store, CROWD);

        assert_eq!(polls(&mut spin, &mut now, QUICK, QUICK), [false, false]);
        now = now + REST_AFTER_CROWD;
        assert_eq!(polls(&mut spin, &mut now, QUICK, QUICK), [true, true]);
    }

    #[test]
    fn it_rests_after_losing_its_core() {
        let (mut spin, mut now) = (Spin::new(), Moment::BOOT + SLOW);

        spin.yielded(Moment::BOOT, now);

        assert_eq!(polls(&mut spin, &mut now, QUICK, QUICK), [false, false]);
        now = now + SLOW * REST;
        assert_eq!(polls(&mut spin, &mut now, QUICK, QUICK), [true, true]);
    }
}
