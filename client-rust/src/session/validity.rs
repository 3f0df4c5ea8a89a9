//! A grant's clock, as "Keeping time" in `protocol.md` has it.

use std::time::Duration;

use sidelock_protocol::Moment;

/// The most that the daemon is given to vouch for a grant after this process was paused.
const LONGEST_DOUBT: Duration = Duration::from_secs(1);
/// The daemon's `lost` event names the true reason, and comes just after the deadline.
const REASON_ALLOWANCE: Duration = Duration::from_millis(50);
/// Checks come ever faster as a deadline nears that does not move.
const SHORTEST_CHECK_INTERVAL: Duration = Duration::from_millis(10);

pub struct Validity {
    deadline: Moment,
    grace: Duration,
    check_at: Moment,
    /// Fixed once, or a process that is paused again and again would never hear of a loss.
    verdict_at: Option<Moment>,
}

impl Validity {
    pub fn new(now: Moment, asked: Moment, valid_ms: u64, grace_ms: u64) -> Self {
        let grace = Duration::from_millis(grace_ms);
        let mut validity = Self { deadline: asked, grace, check_at: now, verdict_at: None };
        validity.extend(now, asked, valid_ms);
        if !validity.holds(now) {
            // The reply lay unread during a pause.
            validity.verdict_at = Some(now + LONGEST_DOUBT);
        }
        validity
    }

    pub fn extend(&mut self, now: Moment, asked: Moment, valid_ms: u64) {
        // Counted from the send: the reply may have been long on its way.
        self.deadline = asked + Duration::from_millis(valid_ms);
        self.check_at = now + (self.deadline.since(now) / 3).max(SHORTEST_CHECK_INTERVAL);
        if self.holds(now) {
            self.verdict_at = None;
        }
    }

    pub fn deadline(&self) -> Moment {
        self.deadline
    }

    pub fn holds(&self, now: Moment) -> bool {
        now < self.deadline
    }

    pub fn check_at(&self) -> Moment {
        self.check_at
    }

    /// When the grant is lost, unless its deadline moves. `woke` is when the last pause ended.
    pub fn verdict_at(&mut self, now: Moment, woke: Moment) -> Moment {
        if self.holds(now) {
            return self.deadline;
        }
        let unpaused = self.deadline + REASON_ALLOWANCE.min(self.grace / 4);
        let mut spared_until = woke + LONGEST_DOUBT;
        // A holder that woke in time may be at work, and must keep half of its grace to stop.
        if woke < self.deadline + self.grace / 4 {
            spared_until = spared_until.min(self.deadline + self.grace / 2);
        }
        *self.verdict_at.get_or_insert(unpaused.max(spared_until))
    }

    /// When a holder that is told of a loss now must have stopped.
    pub fn stop_by(&self, now: Moment) -> Moment {
        self.deadline.min(now) + self.grace
    }

    pub fn limit_grace(&mut self, most: Duration) {
        self.grace = self.grace.min(most);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_holder_that_woke_in_time_keeps_half_of_its_grace() {
        let at = |ms| Moment::BOOT + Duration::from_millis(ms);
        for (grace, woke, verdict) in
            [(400, 1900, 2200), (400, 2050, 2200), (400, 2150, 3150), (4700, 1900, 2900)]
        {
            let mut validity = Validity::new(at(0), at(0), 2000, grace);
            assert_eq!(validity.verdict_at(at(woke.max(2000)), at(woke)), at(verdict));
        }
    }
}
