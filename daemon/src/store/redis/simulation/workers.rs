//! Workers that play the lock table's part: they claim, hold, keep, resume and release.

use std::time::Duration;

use rand::Rng;
use sidelock_protocol::{Key, Mode, Moment};

use super::world::{Happening, World};
use crate::{
    claim::{ClaimId, ClientId, Command, Event, Proof},
    store::redis::core::Input,
};

#[derive(Clone, Debug)]
pub struct Hold {
    pub stamp: u64,
    proof: Proof,
    /// As the store last said it.
    pub expires: Moment,
    release_at: Moment,
    /// The store has confirmed that the key stays taken until then.
    pub kept_until: Moment,
    is_resuming: bool,
    pub is_forced: bool,
}

#[derive(Clone, Debug)]
pub enum State {
    Idle,
    Asking {
        since: Moment,
        waits: bool,
    },
    Holding(Hold),
    /// Its holder has gone, and the key is kept.
    Kept(Hold),
    Releasing {
        may_be_lost: bool,
    },
}

#[derive(Debug)]
pub struct Worker {
    pub host: usize,
    pub key: Key,
    pub mode: Mode,
    pub state: State,
    claim: ClaimId,
    /// Tells its latest step from those that it has outgrown.
    round: u64,
}

impl Worker {
    pub fn is_idle(&self) -> bool {
        matches!(self.state, State::Idle)
    }

    pub fn hold(&self) -> Option<&Hold> {
        match &self.state {
            State::Holding(hold) | State::Kept(hold) => Some(hold),
            _ => None,
        }
    }
}

impl World {
    pub fn add_workers(&mut self, host: usize) {
        for _ in 0..self.scenario.workers_per_host {
            let (key, mode) = (Key::new("none").unwrap(), Mode::Exclusive);
            self.workers.push(Worker {
                host,
                key,
                mode,
                state: State::Idle,
                claim: ClaimId(0),
                round: 0,
            });
            self.rest(self.workers.len() - 1);
        }
    }

    fn wake_at(&mut self, worker: usize, moment: Moment) {
        self.workers[worker].round = self.next_number();
        self.plan(moment, Happening::Step(worker, self.workers[worker].round));
    }

    fn rest(&mut self, worker: usize) {
        self.workers[worker].state = State::Idle;
        let moment = self.now + self.up_to(self.scenario.pace);
        self.wake_at(worker, moment);
    }

    fn command(&mut self, worker: usize, command: Command) {
        self.trace(("worker", worker), &command);
        self.feed_host(self.workers[worker].host, [Input::Command(command)]);
    }

    /// When the table would tell the holder of a loss.
    pub fn valid_until(&self, worker: usize, hold: &Hold) -> Moment {
        hold.expires - self.hosts[self.workers[worker].host].lease / 6
    }

    pub fn step(&mut self, worker: usize, round: u64) {
        let Worker { host, claim, .. } = self.workers[worker];
        if self.workers[worker].round != round {
            return;
        }
        match self.workers[worker].state.clone() {
            State::Idle if self.is_calm() => {}
            State::Idle if self.hosts[host].daemon.as_ref().is_none_or(|it| it.is_stopping) => {
                self.wake_at(worker, self.now + Duration::from_millis(100))
            }
            State::Idle => self.ask(worker),
            State::Holding(hold) if self.valid_until(worker, &hold) <= self.now => {
                self.check_loss_has_a_cause(worker);
                // A holder may use all its grace.
                let end = hold.expires - self.hosts[host].lease / 100;
                self.workers[worker].state = State::Kept(Hold {
                    kept_until: end.max(hold.kept_until),
                    is_forced: hold.is_forced,
                    ..hold
                });
                self.wake_at(worker, end);
            }
            State::Holding(hold) if self.now < hold.release_at || hold.is_resuming => {
                let next = hold.release_at.max(self.now + Duration::from_millis(20));
                self.wake_at(worker, next.min(self.valid_until(worker, &hold)));
            }
            State::Holding(hold) if self.now < hold.kept_until => {
                self.workers[worker].state = State::Kept(hold.clone());
                self.wake_at(worker, hold.kept_until);
                self.command(worker, Command::Expire { claim, at: hold.kept_until });
            }
            State::Holding(hold) => self.release(worker, hold.is_forced),
            State::Asking { .. } | State::Kept(_) => self.release(worker, true),
            State::Releasing { .. } => panic!("a release was never answered"),
        }
    }

    fn ask(&mut self, worker: usize) {
        let (scenario, claim) = (self.scenario, ClaimId(self.next_number()));
        let is_own = scenario.varied && self.one_in(4);
        let name = match is_own {
            true => format!("own:{worker}"),
            false => format!("k{}", self.random.random_range(0..scenario.keys)),
        };
        let mode = match self.random.random_range(0..8) {
            0 | 1 if scenario.varied => Mode::Shared,
            2 if scenario.varied => Mode::Counted(2),
            _ => Mode::Exclusive,
        };
        let wait = !(is_own || scenario.varied && self.one_in(3));
        let (key, fair) = (Key::new(&name).unwrap(), scenario.varied && self.one_in(4));
        let it = &mut self.workers[worker];
        (it.key, it.mode, it.claim) = (key.clone(), mode, claim);
        it.state = State::Asking { since: self.now, waits: wait };
        if scenario.varied && self.one_in(5) {
            let cancelled = self.now + self.up_to(scenario.pace);
            self.wake_at(worker, cancelled);
        }
        self.command(
            worker,
            Command::Claim { claim, key, mode, fair, wait, client: ClientId(worker as u32) },
        );
    }

    fn release(&mut self, worker: usize, may_be_lost: bool) {
        let Worker { host, claim, .. } = self.workers[worker];
        if self.hosts[host].daemon.is_none() {
            return self.rest(worker);
        }
        self.workers[worker].state = State::Releasing { may_be_lost };
        self.wake_at(worker, self.now + Duration::from_secs(6));
        self.command(worker, Command::Release { claim });
    }

    pub fn drop_requests(&mut self, host: usize) {
        for worker in self.workers_on(host) {
            match &mut self.workers[worker].state {
                // Nobody is left to put back what only the daemon kept.
                State::Holding(hold) => (hold.is_resuming, hold.kept_until) = (true, Moment::BOOT),
                State::Kept(hold) if self.now < hold.expires => {
                    hold.kept_until = hold.kept_until.min(hold.expires)
                }
                State::Idle => {}
                _ => self.rest(worker),
            }
        }
    }

    pub fn resume_holds(&mut self, host: usize) {
        for worker in self.workers_on(host) {
            if let State::Holding(hold) = self.workers[worker].state.clone() {
                let (claim, safe_until) =
                    (ClaimId(self.next_number()), self.valid_until(worker, &hold));
                let it = &mut self.workers[worker];
                it.claim = claim;
                let (key, mode, client) = (it.key.clone(), it.mode, ClientId(worker as u32));
                let Hold { proof, stamp, .. } = hold;
                self.command(
                    worker,
                    Command::Resume { claim, key, mode, proof, stamp, safe_until, client },
                );
            }
        }
    }

    pub fn workers_on(&self, host: usize) -> Vec<usize> {
        Vec::from_iter(
            host * self.scenario.workers_per_host..(host + 1) * self.scenario.workers_per_host,
        )
    }

    pub fn hear(&mut self, host: usize, event: Event) {
        let claims = match &event {
            Event::Claimed { claim, .. }
            | Event::Blocked { claim, .. }
            | Event::Doubted { claim, .. }
            | Event::Failed { claim, .. }
            | Event::Kept { claim, .. }
            | Event::Lost { claim }
            | Event::Released { claim, .. } => vec![*claim],
            Event::Extended { claims, .. } => claims.clone(),
            other => return self.check_health(host, other),
        };
        self.ledger.log(host, self.now, &event);
        for worker in self.workers_on(host) {
            if claims.contains(&self.workers[worker].claim) {
                self.hear_of_own(worker, event.clone());
            }
        }
    }

    fn hear_of_own(&mut self, worker: usize, event: Event) {
        let now = self.now;
        match (&mut self.workers[worker].state, event) {
            (&mut State::Asking { since, .. }, Event::Claimed { stamp, proof, expires, .. }) => {
                let (release_at, kept_until) = (now + self.holding_time(), Moment::BOOT);
                let hold = Hold {
                    stamp,
                    proof,
                    expires,
                    release_at,
                    kept_until,
                    is_resuming: false,
                    is_forced: false,
                };
                self.begin_holding(worker, hold, since);
            }
            (
                State::Holding(hold),
                Event::Claimed { expires, .. } | Event::Extended { expires, .. },
            ) => {
                if std::mem::take(&mut hold.is_resuming) {
                    self.tally.count("resumed");
                }
                hold.expires = hold.expires.max(expires);
            }
            (State::Holding(hold), Event::Kept { until, .. }) => {
                hold.kept_until = until;
                self.tally.count("kept");
            }
            (State::Holding(_) | State::Kept(_), Event::Lost { .. }) => {
                self.check_drop_has_a_cause(worker);
                self.release(worker, true);
            }
            (State::Asking { waits: false, .. }, Event::Blocked { .. }) => {
                self.check_busy_has_a_cause(worker);
                self.rest(worker);
            }
            (State::Asking { .. }, Event::Doubted { .. }) => self.tally.count("doubted"),
            (State::Asking { .. }, Event::Failed { refusal, .. }) => {
                self.check_refusal_has_a_cause(worker, &refusal.message);
                self.rest(worker);
            }
            (&mut State::Releasing { may_be_lost }, Event::Released { was_lost, .. }) => {
                assert!(
                    may_be_lost || !was_lost,
                    "worker {worker} was told of a loss at its release"
                );
                self.rest(worker);
            }
            _ => {}
        }
    }

    fn holding_time(&mut self) -> Duration {
        if !self.scenario.varied {
            return Duration::from_millis(20);
        }
        let longest = if self.one_in(8) { self.scenario.lease * 2 } else { self.scenario.pace };
        self.up_to(longest)
    }

    fn begin_holding(&mut self, worker: usize, mut hold: Hold, asked: Moment) {
        if self.valid_until(worker, &hold) <= self.now {
            return self.release(worker, true);
        }
        hold.is_forced = self.ledger.may_be_forced(&self.workers[worker].key, asked);
        self.check_grant(worker, &hold, asked);
        self.wake_at(worker, hold.release_at.min(self.valid_until(worker, &hold)));
        self.workers[worker].state = State::Holding(hold);
        if self.scenario.varied && self.one_in(12) {
            let until = self.now + self.up_to(self.scenario.lease * 2 / 3);
            self.command(worker, Command::Keep { claim: self.workers[worker].claim, until });
        }
        self.ambush(self.workers[worker].host);
    }
}
