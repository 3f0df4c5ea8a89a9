//! This host's claims: what the table's commands and Redis's results do to them.
//!
//! No error proves that a claim is gone, so renewals are tried for as long as the claim is held.

use std::{collections::HashMap, mem, time::Duration};

use rand::{Rng, rngs::StdRng};
use sidelock_protocol::{ErrorKind, Key, Mode, Moment, Refusal};

use super::{
    claim::{Claim, Release, Stage},
    endings::{LateReleases, RecentReleases},
    packer::{Item, Word},
    step::{Generation, Sent, Step, Verb},
    terms::{STEP_TIMEOUT, Terms},
    turn::{Report, Turn},
    waiters::{Hearing, Waiters},
};
use crate::{
    by_id::ById,
    claim::{ClaimId, ClientId, Command, Event, permits_differ},
    store::redis::{
        layout::{Mark, Secret, secret_in},
        script::Obstacle,
    },
};

pub struct Claims {
    all: ById<ClaimId, Claim>,
    waiters: Waiters,
    late: LateReleases,
    recent: RecentReleases,
    /// The fields that an earlier daemon left in crowded keys: see `resume.lua`.
    old_fields: HashMap<Secret, String>,
    generation: Generation,
    /// Counts down, out of the way of the table's ids.
    last_own_id: u64,
    random: StdRng,
    lease: Duration,
}

fn send(id: ClaimId, claim: &Claim, turn: &mut Turn) {
    turn.report(Report::Due(Step::new(id, claim.verb(), claim.client())));
}

impl Claims {
    pub fn new(terms: &Terms, random: StdRng) -> Self {
        Self {
            all: ById::default(),
            waiters: Waiters::new(terms),
            late: LateReleases::default(),
            recent: RecentReleases::default(),
            old_fields: HashMap::new(),
            generation: Generation::default(),
            last_own_id: u64::MAX,
            random,
            lease: terms.lease,
        }
    }

    pub fn waiters(&mut self) -> &mut Waiters {
        &mut self.waiters
    }

    pub fn generation(&self) -> Generation {
        self.generation
    }

    /// The step's claim, unless there is no more use for the step.
    pub fn of(&self, step: Step) -> Option<&Claim> {
        self.all.get(step.id).filter(|claim| claim.verb() == step.verb)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Claim> {
        self.all.iter().map(|(_, claim)| claim)
    }

    pub fn mark_sent(&mut self, step: Step) {
        if let Some(Stage::Asking { is_sent, .. }) = self.all.get_mut(step.id).map(Claim::stage_mut)
        {
            *is_sent = true;
        }
    }

    pub fn item(&self, step: Step, now: Moment) -> Item<'_> {
        let claim = &self.all[step.id];
        let old_field = match step.verb {
            Verb::Resume => self.old_fields.get(&claim.mark().secret()),
            _ => None,
        };
        claim.item(now, self.lease, old_field.map_or("", String::as_str))
    }

    pub fn obey(&mut self, command: Command, turn: &mut Turn) {
        match command {
            Command::Claim { claim: id, key, mode, fair, wait, client } => {
                let word = match (wait, fair) {
                    (false, _) => Word::Once,
                    (true, false) => Word::Wait,
                    (true, true) => Word::Fair,
                };
                let mark = Mark::new(self.random.random(), self.random.random());
                let mut claim = Claim::new(key, mark, mode, client);
                claim.enter(Stage::Asking { word, is_sent: false }, turn.now() + STEP_TIMEOUT);
                self.start(id, claim, turn);
            }
            Command::Resume { claim: id, key, mode, proof, stamp, safe_until, client } => {
                let Ok(secret) = proof[..].try_into() else {
                    return turn.tell(Event::Lost { claim: id });
                };
                let mark =
                    self.adopt(&key, secret).unwrap_or(Mark::new(secret, self.random.random()));
                let mut claim = Claim::new(key, mark, mode, client);
                claim.set_stamp(stamp);
                claim.outlasts(safe_until);
                claim.enter(Stage::Resuming { is_wanted: true }, turn.now() + self.lease);
                self.start(id, claim, turn);
            }
            Command::Keep { claim: id, until } => {
                if let Some(claim) = self.all.get_mut(id).filter(|c| c.verb() == Verb::Renew) {
                    claim.keep(until);
                    let step = Step::new(id, Verb::Renew, claim.client());
                    turn.report(Report::Due(Step { keep: until, ..step }));
                }
            }
            Command::Expire { claim: id, at } => {
                if let Some(claim) = self.all.get_mut(id).filter(|c| c.verb() == Verb::Renew) {
                    claim.end_at(at);
                    claim.starts_renewing();
                    send(id, claim, turn);
                }
            }
            Command::Release { claim: id } => self.release(id, true, turn),
        }
    }

    fn start(&mut self, id: ClaimId, claim: Claim, turn: &mut Turn) {
        send(id, &claim, turn);
        self.all.insert(id, claim);
    }

    /// Takes the place of an earlier resume of the same claim that was called off, which would go on
    /// to release it.
    fn adopt(&mut self, key: &Key, secret: Secret) -> Option<Mark> {
        self.late.has(key).then_some(())?;
        let (id, _) = self.all.iter().find(|(_, claim)| {
            claim.stage() == Stage::Resuming { is_wanted: false }
                && (claim.key(), claim.mark().secret()) == (key, secret)
        })?;
        self.late.remove(key);
        Some(self.all.remove(id)?.mark())
    }

    /// Renews those that `picks` picks.
    pub fn renew(&mut self, picks: impl Fn(&Claim) -> bool, turn: &mut Turn) {
        let starts =
            |(id, claim): (_, &mut Claim)| (picks(claim) && claim.starts_renewing()).then_some(id);
        turn.report(Report::Renewals(self.all.iter_mut().filter_map(starts).collect()));
    }

    pub fn renewal_of(&self, id: ClaimId) -> Option<Step> {
        Some(Step::new(id, Verb::Renew, self.all.get(id)?.client()))
    }

    pub fn tidy(&mut self, now: Moment) {
        if !self.old_fields.is_empty() && self.iter().all(|claim| claim.verb() != Verb::Resume) {
            self.old_fields = HashMap::new();
        }
        self.recent.forget_older_than(self.lease, now);
        self.waiters.shrink();
    }

    /// A server may have forgotten anything that it has confirmed so far.
    pub fn begin_generation(&mut self, turn: &mut Turn) {
        self.generation = self.generation.next();
        self.all.iter_mut().for_each(|(_, claim)| claim.begin_generation());
        self.renew(|_| true, turn);
        self.waiters.wake_all(turn);
    }

    /// Old data may have claims that were released since.
    pub fn repeat_releases(&mut self, daemons: usize, turn: &mut Turn) {
        let is_repeat =
            |claim: &Claim| matches!(claim.stage(), Stage::Releasing(it) if it.is_repeat);
        for id in self.all.ids_where(is_repeat) {
            self.all.remove(id);
        }
        for (key, mark, mode) in self.recent.share_of(daemons) {
            let mut claim = Claim::new(key, mark, mode, ClientId::default());
            let release = Release { is_repeat: true, ..Release::default() };
            claim.enter(Stage::Releasing(release), turn.now() + STEP_TIMEOUT);
            self.last_own_id -= 1;
            self.start(ClaimId(self.last_own_id), claim, turn);
        }
    }

    /// Redis had the claim, as of `sent` or later.
    pub fn taken(&mut self, step: Step, stamp: Option<u64>, sent: Sent, turn: &mut Turn) {
        let (id, expires) = (step.id, sent.at + self.lease);
        let Some(claim) = self.all.get_mut(id).filter(|_| sent.generation == self.generation)
        else {
            return turn.report(Report::Due(step));
        };
        self.waiters.remove(id, turn.now());
        let is_unwanted = claim.stage() == Stage::Resuming { is_wanted: false };
        claim.enter(Stage::Held { is_renewing: false }, Moment::NEVER);
        claim.set_stamp(stamp.unwrap_or(claim.stamp()));
        claim.confirm(expires - self.lease / 100);
        if is_unwanted {
            self.late.remove(claim.key());
            self.release(id, false, turn);
            return self.mark_late(Step { verb: Verb::Release, ..step });
        }
        let (stamp, proof) = (claim.stamp(), claim.mark().secret().into());
        turn.tell(Event::Claimed { claim: id, stamp, proof, expires });
        // After a slow reply, the next round of renewals could come too late.
        if turn.now().since(sent.at) > self.lease / 6 && claim.starts_renewing() {
            send(id, claim, turn);
        }
    }

    pub fn learn_old_fields(&mut self, fields: Vec<String>) {
        let known = fields.into_iter().filter_map(|field| Some((secret_in(&field)?, field)));
        self.old_fields.extend(known);
    }

    /// True if the claim now has a whole lease from `sent`.
    pub fn renewed(&mut self, step: Step, sent: Sent, turn: &mut Turn) -> bool {
        let Some(claim) = self.all.get_mut(step.id) else {
            return false;
        };
        if sent.generation != self.generation {
            turn.report(Report::Due(step));
            return false;
        }
        *claim.stage_mut() = Stage::Held { is_renewing: false };
        if step.keep != Moment::BOOT {
            claim.outlasts(step.keep);
            turn.tell(Event::Kept { claim: step.id, until: step.keep });
        }
        let life = if claim.is_final() { Duration::ZERO } else { self.lease - self.lease / 100 };
        claim.confirm(sent.at + life);
        !claim.is_final()
    }

    /// True if the claim waits on.
    pub fn blocked(
        &mut self,
        step: Step,
        obstacle: &Obstacle,
        hearing: Hearing,
        turn: &mut Turn,
    ) -> bool {
        let id = step.id;
        let Some(claim) = self.all.get_mut(id) else {
            return false;
        };
        if let (Some(held), Mode::Counted(asked)) = (obstacle.other_permits(), claim.mode())
            && !self.late.has(claim.key())
        {
            let refusal = permits_differ(claim.key(), held, asked);
            self.fail(id, refusal, turn);
            return false;
        }
        let mut word = match claim.stage() {
            Stage::Waiting { word } if obstacle.other_permits().is_none() => word,
            Stage::Asking { word: Word::Once, .. } if !self.late.has(claim.key()) => {
                self.all.remove(id);
                turn.tell(Event::Blocked { claim: id, holder: obstacle.describe() });
                return false;
            }
            Stage::Asking { word, .. } if !self.late.has(claim.key()) => {
                self.waiters.add(step, claim.key(), claim.mode(), turn.now());
                word
            }
            _ => {
                let why = "Redis has not confirmed an earlier release of the key";
                turn.report(Report::Retry(step, why.into()));
                return false;
            }
        };
        let lost_its_place = self.waiters.blocked(id, word, obstacle, hearing, turn);
        if word == Word::Wait && (lost_its_place || hearing.is_deaf) {
            word = Word::Slow;
        }
        // A wait rides out a failover, but not an outage in which its place would lapse.
        claim.enter(Stage::Waiting { word }, turn.now() + self.lease + STEP_TIMEOUT);
        true
    }

    pub fn fail(&mut self, id: ClaimId, refusal: Refusal, turn: &mut Turn) {
        turn.tell(Event::Failed { claim: id, refusal });
        self.release(id, false, turn);
    }

    pub fn withdraw_unheld(&mut self, turn: &mut Turn) {
        for id in self.all.ids_where(|claim| claim.verb() == Verb::Claim) {
            self.release(id, false, turn);
        }
    }

    /// Removes whatever the claim may have left in Redis.
    fn release(&mut self, id: ClaimId, mut is_owed: bool, turn: &mut Turn) {
        self.waiters.remove(id, turn.now());
        if let Some(claim) = self.all.get_mut(id) {
            match claim.stage() {
                Stage::Asking { is_sent: false, .. } => drop(self.all.remove(id)),
                Stage::Releasing(_) | Stage::Resuming { is_wanted: false } => {}
                Stage::Resuming { is_wanted: true } => {
                    *claim.stage_mut() = Stage::Resuming { is_wanted: false };
                    self.late.add(claim.key());
                }
                stage => {
                    let release = Release {
                        was_held: matches!(stage, Stage::Held { .. }),
                        is_owed: mem::take(&mut is_owed),
                        may_be_gone: claim.is_final() || claim.needs_confirming(turn.now()),
                        ..Release::default()
                    };
                    claim.enter(Stage::Releasing(release), turn.now() + STEP_TIMEOUT);
                    send(id, claim, turn);
                }
            }
        }
        if is_owed {
            turn.tell(Event::Released { claim: id, was_lost: false });
        }
    }

    /// Ends a claim that Redis does not have, or will have dropped by now.
    pub fn forget(&mut self, id: ClaimId, was_missing: bool, turn: &mut Turn) {
        let Some(claim) = self.all.remove(id) else {
            return;
        };
        match claim.stage() {
            Stage::Releasing(release) => {
                if release.is_owed {
                    // A release that was held up finds its claim expired, though it was made in time.
                    let may_be_gone = release.may_be_gone || !claim.is_safe(turn.now());
                    let was_lost = release.was_held && was_missing && !may_be_gone;
                    turn.tell(Event::Released { claim: id, was_lost });
                }
                if release.is_late {
                    self.late.remove(claim.key());
                }
                if !release.is_repeat {
                    self.recent.add(claim.key().clone(), claim.mark(), claim.mode(), turn.now());
                }
            }
            Stage::Resuming { is_wanted: false } => self.late.remove(claim.key()),
            _ => turn.tell(Event::Lost { claim: id }),
        }
    }

    fn release_of(&mut self, step: Step) -> Option<&mut Release> {
        match self.all.get_mut(step.id).filter(|_| step.verb == Verb::Release)?.stage_mut() {
            Stage::Releasing(release) => Some(release),
            _ => None,
        }
    }

    /// The step may or may not have run.
    pub fn doubt_outcome(&mut self, step: Step) {
        self.release_of(step).into_iter().for_each(|release| release.may_be_gone = true);
    }

    /// The step has lost its place in the order of sending.
    pub fn mark_late(&mut self, step: Step) {
        let release = self.release_of(step).filter(|release| !release.is_repeat);
        if release.is_some_and(|release| !mem::replace(&mut release.is_late, true)) {
            self.late.add(self.all[step.id].key());
        }
    }

    /// The step waits for a recovery, which has an end of its own.
    pub fn postpone(&mut self, step: Step, why: &str, turn: &mut Turn) {
        let Some(claim) = self.all.get_mut(step.id).filter(|claim| claim.verb() == step.verb)
        else {
            return;
        };
        let word = match claim.stage() {
            Stage::Waiting { word } => word,
            Stage::Asking { word, .. } if word != Word::Once && claim.is_overdue(turn.now()) => {
                self.waiters.add(step, claim.key(), claim.mode(), turn.now());
                word
            }
            _ => return self.check_deadline(step, why, false, turn),
        };
        claim.enter(Stage::Waiting { word }, turn.now() + self.lease + STEP_TIMEOUT);
        self.waiters.doubt(step.id, why, turn);
    }

    /// Answers the table, if the step is hopeless or has had its time.
    pub fn check_deadline(&mut self, step: Step, why: &str, is_hopeless: bool, turn: &mut Turn) {
        let (id, now) = (step.id, turn.now());
        let Some(claim) = self.all.get_mut(id).filter(|claim| claim.verb() == step.verb) else {
            return;
        };
        if self.waiters.is_unanswered(id, now) {
            self.waiters.doubt(id, why, turn);
        }
        let (is_overdue, has_run_out) = (claim.is_overdue(now), claim.has_run_out(now, self.lease));
        match claim.stage_mut() {
            Stage::Asking { .. } | Stage::Waiting { .. } if is_overdue || is_hopeless => {
                self.fail(id, ErrorKind::Unavailable.because(why), turn);
            }
            Stage::Resuming { .. } if is_overdue => self.forget(id, false, turn),
            Stage::Releasing(release) if is_overdue || is_hopeless => {
                if mem::take(&mut release.is_owed) {
                    turn.tell(Event::Released { claim: id, was_lost: false });
                }
                if has_run_out || release.is_repeat {
                    self.forget(id, false, turn);
                }
            }
            _ => {}
        }
    }
}
