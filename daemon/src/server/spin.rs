//! Waking the daemon can take longer than the request that wakes it. So while work keeps coming at
//! short intervals, it polls for the next instead of sleeping.

use std::{sync::Arc, thread, time::Duration};

use sidelock_protocol::Moment;
use tokio::{sync::Notify, task};

use super::Shared;

/// A few wake-ups long.
const SPIN: Duration = Duration::from_micros(200);
/// Slow answers in a row that end the polling.
const CREDIT: u8 = 3;
/// A thread that polls waits its turn on a busy core, while one that wakes goes first. So time
/// lost in that way is followed by this many times as much without polling.
const REST: u32 = 20;

/// Whose move it is. A far store answers slowly even while clients are quick.
#[derive(Clone, Copy)]
pub enum Awaited {
    Client,
    Store,
}

pub struct Spin {
    credit: [u8; 2],
    awaited: Awaited,
    since: Moment,
    rests_until: Moment,
    start: Arc<Notify>,
}

impl Spin {
    pub fn new() -> Self {
        Self {
            credit: [0; 2],
            awaited: Awaited::Client,
            since: Moment::BOOT,
            rests_until: Moment::BOOT,
            start: Arc::default(),
        }
    }

    /// The daemon has done some work, and now waits for more.
    pub fn expect(&mut self, now: Moment, awaited: Awaited) {
        let credit = &mut self.credit[self.awaited as usize];
        *credit = if now.since(self.since) < SPIN { CREDIT } else { credit.saturating_sub(1) };
        (self.awaited, self.since) = (awaited, now);
        if self.pays(now) {
            self.start.notify_one();
        }
    }

    fn pays(&self, now: Moment) -> bool {
        self.credit[self.awaited as usize] > 0 && now < self.since + SPIN && now >= self.rests_until
    }

    fn yielded(&mut self, from: Moment, to: Moment) {
        if to.since(from) > SPIN {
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

    /// Whether it polls for each, after some rounds of these waits.
    fn polls(spin: &mut Spin, now: &mut Moment, store: Duration, client: Duration) -> [bool; 2] {
        let mut round = || {
            [(Awaited::Store, store), (Awaited::Client, client)].map(|(awaited, wait)| {
                spin.expect(*now, awaited);
                let polls = spin.pays(*now);
                *now = *now + wait;
                polls
            })
        };
        (0..=CREDIT).map(|_| round()).last().unwrap()
    }

    #[test]
    fn it_polls_only_for_those_who_have_been_quick_and_not_for_long() {
        let (mut spin, mut now) = (Spin::new(), Moment::BOOT + SLOW);

        assert_eq!(polls(&mut spin, &mut now, QUICK, QUICK), [true, true]);
        assert!(!spin.pays(now + SPIN));
        assert_eq!(polls(&mut spin, &mut now, SLOW, QUICK), [false, true]);
        assert_eq!(polls(&mut spin, &mut now, SLOW, SLOW), [false, false]);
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
