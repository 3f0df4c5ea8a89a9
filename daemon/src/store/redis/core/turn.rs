//! What the parts have at hand in one turn of the core: the time, and where to leave their results.

use std::collections::VecDeque;

use redis::Value;
use sidelock_protocol::{Moment, Refusal};

use super::{
    io::{Output, ServerId},
    step::{Sent, Step},
};
use crate::{
    claim::{ClaimId, Event},
    store::redis::{trouble::Trouble, url::Address},
};

/// What one part has found and another must act on.
pub enum Report {
    /// To be sent to the server that has its key.
    Due(Step),
    /// In one report, since one for each claim would take more memory than the claims do.
    Renewals(Vec<ClaimId>),
    /// To be sent again after a pause, and why.
    Retry(Step, String),
    Results(ServerId, Vec<Step>, Vec<Value>, Sent),
    Refused(Vec<Step>, Trouble, String),
    Moved(u16, Address),
    /// A claim was missing at this master, to which its own had sent it.
    MissingAfterAsk(ServerId, Step),
    MasterGone,
    /// These were out on a connection that is gone.
    Unanswered(Vec<Step>, String),
    Unreplicated(Step, Refusal),
    /// A message on this key's channel, or a chance that one was missed.
    Woken(String),
    Evicted(String),
    /// The server is in another epoch, and may have data from before this daemon's last releases.
    NewEpoch {
        has_old_data: bool,
    },
    /// Claims may be gone, and their holders must hear of it soon.
    RenewAll,
}

pub struct Turn {
    now: Moment,
    reports: VecDeque<Report>,
    outputs: VecDeque<Output>,
}

impl Turn {
    pub fn new(now: Moment) -> Self {
        Self { now, reports: VecDeque::new(), outputs: VecDeque::new() }
    }

    pub fn advance(&mut self, now: Moment) {
        self.now = self.now.max(now);
    }

    pub fn now(&self) -> Moment {
        self.now
    }

    pub fn report(&mut self, report: Report) {
        self.reports.push_back(report);
    }

    pub fn output(&mut self, output: Output) {
        self.outputs.push_back(output);
    }

    pub fn tell(&mut self, event: Event) {
        self.output(Output::Event(event));
    }

    pub fn next_report(&mut self) -> Option<Report> {
        self.reports.pop_front()
    }

    pub fn next_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// Gives back the room that a burst took.
    pub fn shrink(&mut self) {
        self.reports.shrink_to(1024);
        self.outputs.shrink_to(1024);
    }
}
