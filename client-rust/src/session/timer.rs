//! A descriptor that turns readable at a moment. The timeout of `poll` will not do: it stands still
//! during suspend and while the process is stopped, and leases do not.

use std::{io, os::fd::OwnedFd, time::Duration};

use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};
use sidelock_protocol::Moment;

pub struct Timer {
    pub descriptor: OwnedFd,
    due: Moment,
}

impl Timer {
    pub fn new() -> io::Result<Self> {
        let descriptor = timerfd_create(TimerfdClockId::Boottime, TimerfdFlags::CLOEXEC)?;
        Ok(Self { descriptor, due: Moment::NEVER })
    }

    /// Returns when it will go off. A sooner setting stays, so that most requests cost no new one.
    pub fn go_off_by(&mut self, moment: Moment) -> Moment {
        if moment < self.due || self.due <= Moment::now() {
            self.due = moment;
            // Zero would switch it off.
            let time = moment.since(Moment::BOOT).max(Duration::from_nanos(1));
            let setting = Itimerspec {
                it_interval: Timespec::default(),
                it_value: time.try_into().expect("a moment has 64 bits of nanoseconds"),
            };
            timerfd_settime(&self.descriptor, TimerfdTimerFlags::ABSTIME, &setting)
                .expect("the timer and its setting are valid");
        }
        self.due
    }
}
