//! Until when a session is sure to last.
//!
//! The leader ends sessions, and a follower tells it which are alive only when the leader pings,
//! each half tick. So an answer from a follower proves nothing. A write that commits does prove
//! that the follower has answered the pings before it, and with them has passed on every request
//! that it served over half a tick earlier.

use std::{collections::VecDeque, time::Duration};

use sidelock_protocol::Moment;

pub struct Heartbeats {
    life: Duration,
    /// When the last request that the leader must know of was sent.
    known: Moment,
    /// When each later write was sent and answered.
    recent: VecDeque<(Moment, Moment)>,
}

impl Heartbeats {
    /// The leader itself starts a session.
    pub fn new(life: Duration, connect_sent: Moment) -> Self {
        Self { life, known: connect_sent, recent: VecDeque::new() }
    }

    /// Takes a write that has committed, and returns the session's earliest end.
    pub fn record(&mut self, sent: Moment, answered: Moment) -> Moment {
        // Servers give no session of under two ticks, unless they are set to.
        let half_tick = self.life / 4;
        while let Some(&(earlier, its_answer)) = self.recent.front()
            && its_answer + half_tick <= sent
        {
            self.known = earlier;
            self.recent.pop_front();
        }
        self.recent.push_back((sent, answered));
        self.known + self.life
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heartbeat_counts_once_a_write_has_followed_it_by_half_a_tick() {
        let at = |seconds| Moment::BOOT + Duration::from_secs(seconds);
        let mut heartbeats = Heartbeats::new(Duration::from_secs(40), at(0));

        assert_eq!(heartbeats.record(at(4), at(5)), at(40));
        assert_eq!(heartbeats.record(at(14), at(15)), at(40));
        assert_eq!(heartbeats.record(at(15), at(16)), at(44));
        assert_eq!(heartbeats.record(at(50), at(51)), at(55));
    }
}
