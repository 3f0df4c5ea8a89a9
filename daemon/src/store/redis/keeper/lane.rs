//! The steps that wait for one link, and those that are out on it.

use std::{collections::VecDeque, mem, time::Duration};

use sidelock_protocol::Moment;

use crate::{
    claim::ClaimId,
    store::redis::{
        net::{Link, Role},
        script::{Loaded, Script},
    },
};

/// Steps in a round. Redis serves nobody else during a script, and this many take a millisecond.
const ROUND: usize = 256;

/// Rounds that may be out at once.
const DEPTH: usize = 4;

/// While a round is out, steps gather for the next. From a near server the reply comes sooner than
/// this and the batches are large; a far one is not waited for.
const GATHERING: Duration = Duration::from_micros(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    Release,
    Claim,
    Renew,
    Resume,
    Query,
}

impl Verb {
    pub fn script(self) -> Script {
        match self {
            Self::Release | Self::Claim => Script::Claim,
            Self::Renew => Script::Renew,
            Self::Resume => Script::Resume,
            Self::Query => Script::Inspect,
        }
    }

    pub fn role(self) -> Role {
        match self {
            Self::Renew | Self::Resume => Role::Renewal,
            _ => Role::Work,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    /// Of a claim, or of a query.
    pub id: ClaimId,
    pub verb: Verb,
    pub tries: u8,
    /// It gets a call of its own, as another key may be why its batch was refused.
    pub alone: bool,
    /// It follows an `ASK` redirection.
    pub asking: bool,
}

impl Step {
    pub fn new(id: ClaimId, verb: Verb) -> Self {
        Self { id, verb, tries: 0, alone: verb == Verb::Query, asking: false }
    }
}

/// What a command that is out was for.
pub enum Call {
    Script { steps: Vec<Step>, sent: Moment },
    Wait,
    Info,
    Other,
}

/// A grant that the replicas have yet to confirm.
pub struct Unconfirmed {
    pub step: Step,
    pub stamp: u64,
    pub sent: Moment,
}

pub struct Lane {
    pub link: Link,
    pub loaded: Loaded,
    pub unconfirmed: Vec<Unconfirmed>,
    /// These go first, so that no claim is blocked by an earlier release.
    releases: VecDeque<Step>,
    others: VecDeque<Step>,
    rounds: VecDeque<VecDeque<Call>>,
    last_sent: Moment,
}

impl Lane {
    pub fn new(link: Link) -> Self {
        Self {
            link,
            loaded: Loaded::default(),
            unconfirmed: Vec::new(),
            releases: VecDeque::new(),
            others: VecDeque::new(),
            rounds: VecDeque::new(),
            last_sent: Moment::BOOT,
        }
    }

    pub fn push(&mut self, step: Step) {
        match step.verb {
            Verb::Release => self.releases.push_back(step),
            _ => self.others.push_back(step),
        }
    }

    pub fn next_round(&mut self, now: Moment) -> Option<Vec<Step>> {
        let pending = self.releases.len() + self.others.len();
        let has_gathered = pending >= ROUND || now.since(self.last_sent) >= GATHERING;
        let has_room = self.rounds.is_empty() || self.rounds.len() < DEPTH && has_gathered;
        if pending == 0 || !self.link.is_ready || !has_room {
            return None;
        }
        let releases = self.releases.len().min(ROUND);
        let others = self.others.len().min(ROUND - releases);
        Some(self.releases.drain(..releases).chain(self.others.drain(..others)).collect())
    }

    pub fn send(&mut self, commands: Vec<u8>, calls: VecDeque<Call>, now: Moment) {
        if self.rounds.is_empty() {
            self.link.quiet_since = now;
        }
        self.last_sent = now;
        self.rounds.push_back(calls);
        self.link.send(commands);
    }

    pub fn owes_answer(&self) -> bool {
        !self.rounds.is_empty()
    }

    /// The call that the next reply belongs to.
    pub fn answered(&mut self) -> Option<Call> {
        let round = self.rounds.front_mut()?;
        let call = round.pop_front();
        if round.is_empty() {
            self.rounds.pop_front();
        }
        call
    }

    pub fn out(&self) -> impl Iterator<Item = Step> {
        let called = self.rounds.iter().flatten().flat_map(|call| match call {
            Call::Script { steps, .. } => &steps[..],
            _ => &[],
        });
        self.unconfirmed.iter().map(|grant| grant.step).chain(called.copied())
    }

    /// Gives up on the link, and returns the steps whose outcome is unknown.
    pub fn abandon(&mut self) -> Vec<Step> {
        let steps = self.out().collect();
        self.rounds.clear();
        self.unconfirmed.clear();
        self.loaded = Loaded::default();
        steps
    }

    pub fn take_pending(&mut self) -> VecDeque<Step> {
        let mut steps = mem::take(&mut self.releases);
        steps.extend(mem::take(&mut self.others));
        steps
    }
}
