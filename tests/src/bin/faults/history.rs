//! What workers write down and what was done to them, on the clock that all processes share.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader},
};

use serde::{Deserialize, Serialize};
use sidelock_protocol::{Mode, Moment};

use crate::nemesis::Fault;

pub const PERMITS: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Exclusive,
    Fair,
    Shared,
    Counted,
}

impl Kind {
    pub fn mode(self) -> Mode {
        match self {
            Self::Exclusive | Self::Fair => Mode::Exclusive,
            Self::Shared => Mode::Shared,
            Self::Counted => Mode::Counted(PERMITS),
        }
    }
}

/// One line of a worker's journal. Each is about the latest grant of its task.
#[derive(Debug, Serialize, Deserialize)]
pub enum Record {
    Entered { at: Moment, kind: Kind, steady: bool, tokens: Vec<(String, i64)> },
    Left { vouched: Moment, at: Moment },
    Lost { at: Moment },
    Deadlock,
    Odd(String),
}

/// The time that a worker spent under one grant.
#[derive(Clone, Debug)]
pub struct Span {
    pub worker: usize,
    pub kind: Kind,
    /// In the second store, which no fault strikes.
    pub steady: bool,
    pub tokens: Vec<(String, i64)>,
    pub entered: Moment,
    /// The last moment at which its client called the grant valid.
    pub vouched: Moment,
    /// `None` if the worker was killed in it.
    pub left: Option<Moment>,
    pub lost: Option<Moment>,
}

/// The most that a fault may cost, by the guarantees page.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Cost {
    Nothing,
    /// Grants may be lost, with notice in time.
    Grants,
    /// The store may forget what it had confirmed.
    Memory,
}

#[derive(Clone, Debug)]
pub struct Incident {
    pub fault: Fault,
    pub cost: Cost,
    pub start: Moment,
    pub end: Moment,
    pub paused: Option<usize>,
    pub killed: Option<usize>,
}

#[derive(Default)]
pub struct History {
    pub spans: Vec<Span>,
    pub incidents: Vec<Incident>,
    /// Refusals of owners that could have closed a cycle.
    pub deadlocks: usize,
    /// Errors that no fault explains.
    pub oddities: Vec<String>,
    pub leftovers: Vec<String>,
}

/// Reads one worker's journal as it grows.
pub struct Journal {
    worker: usize,
    file: BufReader<File>,
    line: Vec<u8>,
    latest: BTreeMap<usize, usize>,
}

impl Journal {
    pub fn new(worker: usize, file: File) -> Self {
        Self { worker, file: BufReader::new(file), line: Vec::new(), latest: BTreeMap::new() }
    }

    pub fn read_into(&mut self, history: &mut History) {
        while self.file.read_until(b'\n', &mut self.line).unwrap() > 0 && self.line.ends_with(b"\n")
        {
            let (task, record): (usize, Record) = serde_json::from_slice(&self.line).unwrap();
            self.line.clear();
            match record {
                Record::Entered { at, kind, steady, tokens } => {
                    self.latest.insert(task, history.spans.len());
                    let (worker, left, lost) = (self.worker, None, None);
                    history.spans.push(Span {
                        worker,
                        kind,
                        steady,
                        tokens,
                        entered: at,
                        vouched: at,
                        left,
                        lost,
                    });
                }
                Record::Left { vouched, at } => {
                    let span = &mut history.spans[self.latest[&task]];
                    (span.vouched, span.left) = (vouched, Some(at));
                }
                Record::Lost { at } => history.spans[self.latest[&task]].lost = Some(at),
                Record::Deadlock => history.deadlocks += 1,
                Record::Odd(error) => history.oddities.push(error),
            }
        }
    }
}
