//! The Redis store as a pure state machine, with no socket, clock or task in it.
//!
//! It takes [`Input`]s and the time, and gives [`Output`]s and its next deadline. The parts own their
//! state and never call each other: each leaves a [`Report`], and this file passes it on.

mod claim;
mod claims;
mod connection;
mod endings;
mod fair_queue;
mod gate;
mod health;
mod io;
mod masters;
mod member;
mod membership;
mod memory;
mod outcomes;
mod packer;
mod pipeline;
mod post;
mod probe;
mod queries;
mod recovery;
mod retries;
mod rounds;
mod server;
mod setup;
mod step;
mod subscriber;
mod terms;
mod topology;
mod turn;
mod view;
mod waiters;
mod waves;

use std::time::Duration;

use rand::{Rng, SeedableRng, rngs::StdRng};
use sidelock_protocol::{Key, Moment};

use self::{
    claim::Stage,
    claims::Claims,
    health::Health,
    member::Member,
    memory::Memory,
    pipeline::Pipeline,
    post::Post,
    queries::Queries,
    retries::Retries,
    server::Server,
    step::{Step, Verb},
    turn::{Report, Turn},
    waves::Waves,
};
pub use self::{
    io::{
        ConnectionEvent, ConnectionId, Input, Kind, Masters, Output, Profile, QueryId, Role,
        ServerId,
    },
    post::Posting,
    terms::{REPLY_TIMEOUT, Terms},
};

/// The first `Up` waits this long for the first recovery, which a new server always has.
const FIRST_OPENING: Duration = Duration::from_millis(1500);

/// A tick that is later than this shows that the daemon itself stood still.
const STALL: Duration = Duration::from_millis(100);

pub struct Core {
    terms: Terms,
    turn: Turn,
    claims: Claims,
    queries: Queries,
    masters: masters::Masters,
    memory: Memory,
    retries: Retries,
    waves: Waves,
    health: Health,
    post: Post,
    random: StdRng,
    started: Moment,
    next_tick: Moment,
    next_renewal: Moment,
    map_asked: Moment,
    is_stopping: bool,
}

impl Core {
    /// `random` must be unguessable: claims' secrets come from it.
    pub fn new(terms: Terms, mut random: StdRng, now: Moment) -> Self {
        let claims = Claims::new(&terms, StdRng::from_rng(&mut random));
        let me = Member::new(random.random(), &terms);
        Self {
            turn: Turn::new(now),
            claims,
            post: Post::new(&me, &terms),
            queries: Queries::default(),
            masters: masters::Masters::new(me, terms.clone()),
            memory: Memory::default(),
            retries: Retries::new(terms.tick()),
            waves: Waves::default(),
            health: Health::default(),
            random,
            started: now,
            next_tick: now,
            next_renewal: now,
            map_asked: Moment::BOOT,
            is_stopping: false,
            terms,
        }
    }

    /// Sends nothing: what is taken in before the next [`Self::act`] makes one batch.
    pub fn handle(&mut self, now: Moment, input: Input) {
        self.turn.advance(now);
        let turn = &mut self.turn;
        match input {
            Input::Command(command) => self.claims.obey(command, turn),
            Input::Inspect(asker, key) => self.queries.look(asker, key, turn),
            Input::Evict(asker, key, fields) => self.queries.evict(asker, key, fields, turn),
            Input::Post(posting) => self.post.take(posting, turn),
            Input::Connection(id, event) => {
                if !matches!(event, ConnectionEvent::Reply(_)) || !self.health.has_told() {
                    self.next_tick = self.next_tick.min(now);
                }
                if let Some(server) = self.masters.get(id.server) {
                    server.handle(id, event, &mut self.memory, turn);
                }
            }
            Input::Masters(found) => {
                if let Ok(found) = &found {
                    self.masters.assign(found, self.claims.generation(), &mut self.memory, turn);
                }
                self.health.searched(found.map(|found| found.warnings));
            }
            Input::Stop => {
                self.is_stopping = true;
                self.claims.withdraw_unheld(turn);
            }
        }
        self.pass_on_reports();
    }

    /// Does what is due, sends what is pending, and says when to call again.
    pub fn act(&mut self, now: Moment) -> Moment {
        self.turn.advance(now);
        while let Some(step) = self.retries.pop_due(now) {
            self.enqueue(step);
        }
        self.claims.waiters().poll_due(&mut self.turn);
        if self.next_renewal <= now && !self.is_stopping {
            self.next_renewal = now + self.terms.lease / 3;
            self.claims.renew(|_| true, &mut self.turn);
            self.claims.tidy(now);
        }
        if self.next_tick <= now {
            self.tick(now);
        }
        self.masters.judge_moves(self.claims.generation(), &mut self.memory, now);
        for server in self.masters.iter_mut().filter(|server| server.is_open(now)) {
            server.gate().open(&mut self.turn);
        }
        self.pass_on_reports();
        self.masters.forget_what_is_stored(&mut self.memory, now);
        self.turn.shrink();
        let next_wave = self.send(now);
        self.post.send(&mut self.masters, &mut self.turn);
        let deadlines = self.masters.iter().map(Server::next_deadline);
        let renewal = if self.is_stopping { Moment::NEVER } else { self.next_renewal };
        let own = [self.next_tick, next_wave, renewal, self.retries.next_deadline()];
        deadlines.chain(own).fold(self.claims.waiters().next_deadline(), Moment::min)
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        Some(match self.turn.next_output()? {
            Output::Roster(Ok(roster)) => {
                Output::Roster(Ok(self.post.with_sightings(roster, self.turn.now())))
            }
            output => output,
        })
    }

    /// After [`Input::Stop`]: nothing more can be done, or need be.
    pub fn has_stopped(&self) -> bool {
        let mut in_touch = self.masters.iter().filter(|server| server.beats());
        self.is_stopping
            && (self.is_unreachable()
                || self.are_claims_settled()
                    && (self.has_holders()
                        || in_touch.all(|server| server.membership().has_left())))
    }

    /// Then the daemon stays on the roster when it stops, as they will resume their claims.
    fn has_holders(&self) -> bool {
        self.claims.iter().any(|claim| !claim.is_final())
    }

    fn are_claims_settled(&self) -> bool {
        self.claims.iter().all(|claim| {
            matches!(
                claim.stage(),
                Stage::Held { is_renewing: false } | Stage::Resuming { is_wanted: true }
            )
        })
    }

    fn is_unreachable(&self) -> bool {
        let has_tried =
            self.masters.iter().next().is_some() || self.health.search_problem().is_some();
        has_tried && self.masters.iter().all(Server::is_unreachable)
    }

    /// Says when the steps that it has held back are due.
    fn send(&mut self, now: Moment) -> Moment {
        let leaves = self.is_stopping && self.are_claims_settled() && !self.has_holders();
        let is_due =
            |server: &Server| server.membership().owes_check_in() && server.next_deadline() <= now;
        let are_claims_back = self.masters.iter().any(is_due) && self.are_claims_back(now);
        let out = self.count_work(Pipeline::out_count);
        let held_until = self.waves.holds(self.count_work(Pipeline::pending_count), now);
        for server in self.masters.iter_mut() {
            if leaves {
                server.membership_mut().leave(now);
            }
            server.keep_up(are_claims_back, &self.memory, || self.random.random(), &mut self.turn);
            server.send(&mut self.claims, &self.queries, held_until.is_none(), &mut self.turn);
        }
        let now_out = self.count_work(Pipeline::out_count);
        if now_out > out && self.masters.iter().nth(1).is_some() {
            self.waves.sent(now_out, now);
        }
        held_until.unwrap_or(Moment::NEVER)
    }

    fn count_work(&self, count: fn(&Pipeline) -> usize) -> usize {
        self.masters.iter().map(|server| count(server.work())).sum()
    }

    /// Of all masters, since a key may be on its way from one to another.
    fn are_claims_back(&self, now: Moment) -> bool {
        let unconfirmed = self.claims.iter().filter(|claim| claim.needs_confirming(now));
        let mut keys = unconfirmed.map(|claim| claim.key()).chain(self.queries.burials());
        keys.all(|key| self.masters.is_out_of_reach(key.as_str()))
    }

    fn tick(&mut self, now: Moment) {
        let stall = now.since(self.next_tick).saturating_sub(STALL);
        self.next_tick = now + self.terms.tick();
        let is_unreachable = self.is_unreachable();
        let (mut stuck, mut parked) = (Vec::new(), Vec::new());
        for server in self.masters.iter_mut() {
            server.check_connections(stall, &mut self.turn);
            let waiters = self.claims.waiters();
            server.subscriber().tick(|key| waiters.awaits(key), &mut self.turn);
            stuck.extend(
                [Role::Work, Role::Renewal]
                    .into_iter()
                    .filter_map(|role| server.take_stuck(role, now)),
            );
            if !server.is_open(now) {
                parked.push((
                    server.gate().take_parked(),
                    server.is_recovering(),
                    server.why_closed(now),
                ));
            }
        }
        // Releases that were out go back before the claims that were behind them.
        self.pass_on_reports();
        for (steps, is_recovering, why) in parked {
            for step in steps {
                match step.verb {
                    Verb::Claim if is_recovering => {
                        self.claims.postpone(step, &why, &mut self.turn)
                    }
                    _ => self.check_deadline(step, &why, is_unreachable && !self.is_waiting(step)),
                }
                self.enqueue(step);
            }
        }
        for (pending, out, why) in stuck {
            for &step in pending.iter().chain(&out) {
                self.check_deadline(step, &why, is_unreachable && !self.is_waiting(step));
            }
            pending.into_iter().for_each(|step| self.enqueue(step));
        }
        if self.masters.map_life().is_some_and(|life| self.map_asked + life <= now) {
            self.map_asked = now;
            self.turn.output(Output::AskForMasters);
        }
        let mut conditions =
            Vec::from_iter(self.masters.iter().map(|server| server.condition(now)));
        let is_opening = now < self.started + FIRST_OPENING && !self.health.has_told();
        if is_opening
            && !self.masters.iter().all(|server| server.is_open(now) || server.is_unreachable())
        {
            conditions
                .iter_mut()
                .for_each(|condition| drop(condition.verdict.take_if(|it| it.is_ok())));
        }
        self.post.review(&self.masters, &mut self.turn);
        self.health.tell(conditions, &mut self.turn);
    }

    fn is_waiting(&self, step: Step) -> bool {
        self.claims.of(step).is_some_and(|claim| matches!(claim.stage(), Stage::Waiting { .. }))
    }

    fn pass_on_reports(&mut self) {
        while let Some(report) = self.turn.next_report() {
            let turn = &mut self.turn;
            match report {
                Report::Due(step) => self.enqueue(step),
                Report::Renewals(ids) => {
                    for id in ids {
                        self.claims.renewal_of(id).into_iter().for_each(|step| self.enqueue(step));
                    }
                }
                Report::Retry(step, why) => self.retry(step, &why),
                Report::Results(server, steps, results, sent) => {
                    self.take_results(server, steps, results, sent)
                }
                Report::Refused(steps, trouble, why) => self.refused(&steps, &trouble, &why),
                Report::Unanswered(steps, why) => {
                    steps.into_iter().for_each(|step| self.unanswered(step, &why))
                }
                Report::Unreplicated(step, refusal) if self.claims.of(step).is_some() => {
                    self.claims.fail(step.id, refusal, turn);
                }
                Report::Unreplicated(..) => {}
                Report::Moved(slot, to) => {
                    self.masters.move_slot(slot, &to, self.claims.generation(), turn)
                }
                Report::MissingAfterAsk(target, step) => {
                    if let Some(claim) = self.claims.of(step) {
                        let generation = self.claims.generation();
                        self.masters.doubt_source(
                            claim.key().as_str(),
                            target,
                            generation,
                            turn.now(),
                        );
                    }
                    self.retry(step, "the key's slot is being moved");
                }
                Report::Woken(key) => self.claims.waiters().wake(&key, turn),
                Report::Evicted(key) => {
                    self.claims.renew(|claim| claim.key().as_str() == key, turn)
                }
                Report::RenewAll => self.claims.renew(|_| true, turn),
                Report::MasterGone => {
                    self.claims.renew(|_| true, turn);
                    self.claims.waiters().wake_all(turn);
                }
                Report::NewEpoch { has_old_data } => {
                    self.masters.remember(&mut self.memory, turn.now());
                    self.masters
                        .iter_mut()
                        .for_each(|server| server.gate().begin_epoch(turn.now()));
                    self.claims.begin_generation(turn);
                    // A roster that has just moved to another slot knows nothing of a failover.
                    if has_old_data || self.masters.is_cluster() {
                        self.claims.repeat_releases(self.memory.member_count(), turn);
                    }
                    self.queries.bury_evicted(self.terms.lease, turn);
                }
            }
        }
    }

    fn enqueue(&mut self, step: Step) {
        let Some(key) = key_of(step, &self.claims, &self.queries) else {
            return;
        };
        if let Some(server) = self.masters.of(key.as_str()) {
            return server.push(Step { asking: false, ..step });
        }
        self.turn.output(Output::AskForMasters);
        let why = self.health.search_problem().unwrap_or("no Redis master has the key").to_owned();
        self.check_deadline(step, &why, self.is_unreachable() && !self.is_waiting(step));
        self.retry(Step { tries: step.tries.max(1), ..step }, &why);
    }

    fn retry(&mut self, step: Step, why: &str) {
        self.check_deadline(step, why, false);
        if key_of(step, &self.claims, &self.queries).is_some() {
            self.claims.mark_late(step);
            self.retries.add(step, self.turn.now());
        }
    }

    fn check_deadline(&mut self, step: Step, why: &str, is_hopeless: bool) {
        match step.verb {
            Verb::Query => self.queries.check_deadline(step, why, is_hopeless, &mut self.turn),
            _ => self.claims.check_deadline(step, why, is_hopeless, &mut self.turn),
        }
    }
}

/// The step's key, unless there is no more use for the step.
fn key_of<'a>(step: Step, claims: &'a Claims, queries: &'a Queries) -> Option<&'a Key> {
    match step.verb {
        Verb::Query => queries.get(step).map(|query| query.key()),
        _ => claims.of(step).map(|claim| claim.key()),
    }
}
