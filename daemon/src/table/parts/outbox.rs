//! What waits to be told to clients and operators.

use std::collections::VecDeque;

use sidelock_protocol::{Moment, RequestId};

use super::history::{Entry, History};
use crate::table::{Answer, ConnectionId, Observation, Output};

/// Room for this many outputs outlasts a burst.
const KEPT_CAPACITY: usize = 1024;

#[derive(Default)]
pub struct Outbox {
    outputs: VecDeque<Output>,
    history: History,
    is_audited: bool,
}

impl Outbox {
    pub fn push(&mut self, output: Output) {
        self.outputs.push_back(output);
    }

    pub fn reply(&mut self, connection: ConnectionId, request: RequestId, answer: Answer) {
        self.push(Output::Reply { connection, request, answer });
    }

    pub fn observe(&mut self, observation: Observation) {
        self.push(Output::Observed(observation));
    }

    pub fn start_auditing(&mut self) {
        self.is_audited = true;
    }

    /// A grant or a request has ended. Only the first is for the audit log too.
    pub fn remember(&mut self, now: Moment, entry: Entry) {
        self.history.add(now, &entry);
        if entry.token.is_some() {
            self.audit([entry].into_iter());
        }
    }

    /// The entries are not even made unless there is an audit log.
    pub fn audit<'a>(&mut self, entries: impl Iterator<Item = Entry<'a>>) {
        if self.is_audited {
            self.outputs.extend(entries.map(|entry| {
                let past = Box::new(entry.describe());
                Output::Audited(entry.lock.0, entry.lock.1, past)
            }));
        }
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn pop(&mut self) -> Option<Output> {
        if self.outputs.is_empty() {
            self.outputs.shrink_to(KEPT_CAPACITY);
        }
        self.outputs.pop_front()
    }
}
