//! One claim's life: it joins its key's queue, moves to the front, holds, and leaves.

use std::time::Duration;

use sidelock_protocol::{ErrorKind, Key, Mode, Moment, Refusal};

use super::{
    super::{Secret, Target, Trouble},
    Action, Lease, Outcome, Output,
    keep::Keep,
    timers::{Kind, Timer},
};
use crate::claim::{ClaimId, Event, Proof, permits_differ};

/// What every claim of a store sees, and where it reports.
pub struct Surroundings<'a> {
    pub store: &'static str,
    pub configured_lease: Duration,
    pub lease: Lease,
    pub now: Moment,
    pub outputs: &'a mut Vec<Output>,
}

impl Surroundings<'_> {
    fn tell(&mut self, event: Event) {
        self.outputs.push(Output::Event(event));
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Try,
    Wait,
    Resume,
}

enum Phase {
    Peeking,
    /// Or, for a resume, taking over.
    Joining,
    Waiting {
        named: i64,
        watch: Option<Target>,
        look_at: Moment,
    },
    Held,
    Leaving {
        answer: Option<Answer>,
        attempts: u8,
    },
    Over,
}

/// Given once the entry is gone, or when it can wait no longer.
enum Answer {
    Blocked(String),
    /// `was_safe` if the session could not have ended before the release.
    Released {
        was_held: bool,
        was_safe: bool,
    },
}

/// When the claim may take its next step.
#[derive(Clone, Copy, PartialEq)]
pub enum Next {
    AtOnce,
    AfterRenewal,
}

pub struct Claim {
    id: ClaimId,
    key: Key,
    mode: Mode,
    secret: Secret,
    goal: Goal,
    phase: Phase,
    /// When the command came that is to be answered.
    asked: Moment,
    may_have_entry: bool,
    should_look: bool,
    /// When its last step was started.
    started: Moment,
    keep: Keep,
}

impl Claim {
    pub fn new(id: ClaimId, key: Key, mode: Mode, secret: Secret, goal: Goal, now: Moment) -> Self {
        let phase = if goal == Goal::Try { Phase::Peeking } else { Phase::Joining };
        let (may_have_entry, should_look, keep) = Default::default();
        Self {
            id,
            key,
            mode,
            secret,
            goal,
            phase,
            asked: now,
            started: now,
            may_have_entry,
            should_look,
            keep,
        }
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn secret(&self) -> Secret {
        self.secret
    }

    pub fn is_over(&self) -> bool {
        matches!(self.phase, Phase::Over)
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.phase, Phase::Waiting { .. })
    }

    /// It may not start before the key's earlier commands are through.
    pub fn is_new(&self) -> bool {
        matches!(self.phase, Phase::Peeking | Phase::Joining)
    }

    /// The key's later commands must not start yet.
    pub fn holds_up_its_key(&self) -> bool {
        self.is_new() || matches!(self.phase, Phase::Leaving { .. })
    }

    pub fn timer(&self) -> Option<Timer> {
        match self.phase {
            Phase::Joining if self.goal == Goal::Resume => Some((Kind::Resume, self.asked)),
            Phase::Peeking | Phase::Joining | Phase::Leaving { answer: Some(_), .. } => {
                Some((Kind::Answer, self.asked))
            }
            Phase::Waiting { look_at, .. } if !self.should_look => Some((Kind::Look, look_at)),
            _ => None,
        }
    }

    pub fn next_action(&self, around: &Surroundings) -> Option<Action> {
        match &self.phase {
            Phase::Peeking => Some(Action::Peek),
            Phase::Joining if self.goal == Goal::Resume => Some(Action::TakeOver),
            Phase::Joining => Some(Action::Join),
            Phase::Waiting { named, watch, .. } => {
                self.should_look.then(|| Action::Look { watch: watch.clone(), named: *named })
            }
            Phase::Held => {
                let term = self.keep.next_term(around.lease, around.now);
                term.map(Action::Keep).or(self.should_look.then_some(Action::Verify))
            }
            Phase::Leaving { .. } => Some(Action::Leave),
            Phase::Over => None,
        }
    }

    pub fn start_step(&mut self, around: &Surroundings) -> Option<Action> {
        let action = self.next_action(around)?;
        self.may_have_entry |= action != Action::Peek;
        (self.should_look, self.started) = (false, around.now);
        match (&action, &mut self.phase) {
            (Action::Keep(term), _) => self.keep.sending(*term, around.lease),
            (_, Phase::Leaving { attempts, .. }) => *attempts = attempts.saturating_add(1),
            // The outcome sets the next.
            (_, Phase::Waiting { look_at, .. }) => *look_at = Moment::NEVER,
            _ => {}
        }
        Some(action)
    }

    pub fn finish_step(
        &mut self,
        outcome: Result<Outcome, Trouble>,
        around: &mut Surroundings,
    ) -> Next {
        // A holder tries again after each renewal, and would make renewals spin if it asked for one.
        let is_held = matches!(self.phase, Phase::Held);
        if outcome.as_ref().is_err_and(|it| !is_held || matches!(it, Trouble::Unreachable(_))) {
            around.outputs.push(Output::CheckStore);
        }
        match (&self.phase, outcome) {
            // The step was under way when the claim was called off.
            (Phase::Leaving { attempts: 0, .. }, _) => {}
            (Phase::Held, Err(_)) | (_, Err(Trouble::Unreachable(_))) => {
                self.should_look = true;
                return Next::AfterRenewal;
            }
            // An attempt with no answer may have removed it. If the store refuses to, or an attempt
            // lands after all this, the entry is swept after a later listing.
            (&Phase::Leaving { attempts, .. }, outcome) => {
                let is_gone = matches!(outcome, Ok(Outcome::Gone));
                self.answer(|was_safe| is_gone && (attempts == 1 || !was_safe), around);
                self.phase = Phase::Over;
            }
            (_, Err(trouble)) => self.fail(trouble.refusal(around.store), around),
            (Phase::Held, Ok(outcome)) => self.confirm(outcome, around),
            (_, Ok(outcome)) => return self.advance(outcome, around),
        }
        Next::AtOnce
    }

    fn advance(&mut self, outcome: Outcome, around: &mut Surroundings) -> Next {
        match outcome {
            Outcome::Holds { .. } if matches!(self.phase, Phase::Peeking) => {
                self.phase = Phase::Joining;
            }
            // The session may have ended since it was last renewed.
            Outcome::Holds { .. } if !self.is_fresh(around) => {
                self.should_look = true;
                return Next::AfterRenewal;
            }
            Outcome::Holds { stamp } => {
                let (proof, expires) = (Proof::from_iter(self.secret), around.lease.expires());
                around.tell(Event::Claimed { claim: self.id, stamp, proof, expires });
                (self.phase, self.should_look) = (Phase::Held, false);
                self.answer_keep(around);
            }
            Outcome::Behind { new_holder: Some((_, holder)), .. } if self.goal == Goal::Try => {
                self.leave(Some(Answer::Blocked(holder)), around);
            }
            Outcome::Behind { new_holder, unwatched, look_in } => {
                let mut named =
                    if let Phase::Waiting { named, .. } = self.phase { named } else { 0 };
                if let Some((order, holder)) = new_holder {
                    named = order;
                    around.tell(Event::Blocked { claim: self.id, holder });
                }
                // Once a lease, in case a watch has gone silent.
                let look_in = look_in.unwrap_or(Duration::MAX).min(around.configured_lease);
                self.should_look |= unwatched.is_some();
                self.phase =
                    Phase::Waiting { named, watch: unwatched, look_at: around.now + look_in };
            }
            Outcome::PermitsDiffer { held } => {
                let asked = if let Mode::Counted(permits) = self.mode { permits } else { 0 };
                self.fail(permits_differ(&self.key, held, asked), around);
            }
            Outcome::Gone => {
                let (key, store) = (&self.key, around.store);
                let why =
                    format!("this host's place in the queue for {key} was removed from {store}");
                self.fail(ErrorKind::Unavailable.because(why), around);
            }
            Outcome::Unsettled | Outcome::Kept(_) | Outcome::Found => self.should_look = true,
        }
        Next::AtOnce
    }

    /// Whether the session lasts long enough to grant a lock on.
    fn is_fresh(&self, around: &Surroundings) -> bool {
        let life = around.lease.life().min(around.configured_lease);
        let expires = around.lease.expires();
        // A new holder can wait for a renewal, while one that is resuming has a deadline of its own.
        // Counted from the step's start, or on a slow link no renewal would ever do.
        let is_recent = self.goal == Goal::Resume || expires > self.started + life / 2;
        is_recent && expires > around.now + life / 3
    }

    fn confirm(&mut self, outcome: Outcome, around: &mut Surroundings) {
        match outcome {
            Outcome::Gone => return self.lose(around),
            Outcome::Kept(term) => self.keep.confirm(term, around.lease),
            _ => {}
        }
        let expires = self.keep.expires(around.lease);
        around.tell(Event::Extended { claims: vec![self.id], expires });
        self.answer_keep(around);
    }

    pub fn keep_until(&mut self, until: Moment, around: &mut Surroundings) {
        self.keep.ask(until);
        self.answer_keep(around);
    }

    fn answer_keep(&mut self, around: &mut Surroundings) {
        if matches!(self.phase, Phase::Held)
            && let Some(until) = self.keep.take_answer(around.lease)
        {
            around.tell(Event::Kept { claim: self.id, until });
        }
    }

    pub fn end_at(&mut self, at: Moment) {
        self.keep.end_at(at);
    }

    /// Has it look at its queue, if it has a place there.
    pub fn doubt(&mut self) {
        self.should_look |= matches!(self.phase, Phase::Waiting { .. } | Phase::Held);
    }

    /// Whether it is held, and lasts as long as a session that lists it.
    pub fn follows_session(&self) -> bool {
        matches!(self.phase, Phase::Held) && self.keep.follows_session()
    }

    pub fn release(&mut self, around: &mut Surroundings) {
        let was_held = matches!(self.phase, Phase::Held) && !self.keep.has_ended(around.now);
        let was_safe = around.lease.expires() > around.now;
        if let Phase::Leaving { answer: Some(Answer::Released { .. }), .. } = self.phase {
            return around.tell(Event::Released { claim: self.id, was_lost: false });
        }
        self.asked = around.now;
        self.leave(Some(Answer::Released { was_held, was_safe }), around);
    }

    pub fn time_out(&mut self, trouble: &Trouble, around: &mut Surroundings) {
        match self.phase {
            Phase::Waiting { .. } => self.doubt(),
            Phase::Leaving { .. } => self.answer(|_| false, around),
            _ => self.fail(trouble.refusal(around.store), around),
        }
    }

    /// One that has not touched the store goes on in the next session.
    pub fn session_ended(&mut self, around: &mut Surroundings) {
        match self.phase {
            _ if !self.may_have_entry => return,
            Phase::Held => self.lose(around),
            Phase::Leaving { .. } => self.answer(|was_safe| !was_safe, around),
            _ => self.fail(Trouble::Ended.refusal(around.store), around),
        }
        self.phase = Phase::Over;
    }

    /// The daemon stops. Whoever holds or was resuming still runs, and will ask the next one.
    pub fn stop(&mut self, around: &mut Surroundings) {
        match self.phase {
            Phase::Held | Phase::Leaving { .. } => {}
            _ if self.goal == Goal::Resume => self.phase = Phase::Over,
            _ => self.leave(None, around),
        }
    }

    pub fn fail(&mut self, refusal: Refusal, around: &mut Surroundings) {
        around.tell(match self.goal {
            Goal::Resume => Event::Lost { claim: self.id },
            Goal::Try | Goal::Wait => Event::Failed { claim: self.id, refusal },
        });
        self.leave(None, around);
    }

    fn lose(&mut self, around: &mut Surroundings) {
        around.tell(Event::Lost { claim: self.id });
        self.phase = Phase::Over;
    }

    fn leave(&mut self, answer: Option<Answer>, around: &mut Surroundings) {
        let attempts = match self.phase {
            Phase::Leaving { attempts, .. } => attempts,
            _ => 0,
        };
        self.phase = Phase::Leaving { answer, attempts };
        if !self.may_have_entry {
            self.answer(|_| false, around);
            self.phase = Phase::Over;
        }
    }

    /// `had_gone` is given `was_safe`, and says whether the entry went before its release.
    fn answer(&mut self, had_gone: impl FnOnce(bool) -> bool, around: &mut Surroundings) {
        let (claim, Phase::Leaving { answer, .. }) = (self.id, &mut self.phase) else {
            return;
        };
        match answer.take() {
            Some(Answer::Blocked(holder)) => around.tell(Event::Blocked { claim, holder }),
            Some(Answer::Released { was_held, was_safe }) => {
                around.tell(Event::Released { claim, was_lost: was_held && had_gone(was_safe) });
            }
            None => {}
        }
    }
}
