//! What becomes of a step that was refused, lost or left unanswered.
//!
//! No error proves that a claim is gone, so renewals are tried for as long as the claim is held.

use std::{cmp::Reverse, time::Duration};

use sidelock_protocol::ErrorKind;

use super::{
    Keeper, TIMEOUT, Timer,
    claims::Stage,
    lane::{Step, Verb},
};
use crate::{
    claim::Event,
    store::redis::{
        net::{NodeId, Role, cluster::named_by, silence},
        script::Loaded,
        url::Address,
    },
};

const FIRST_PAUSE: Duration = Duration::from_millis(2);

#[derive(Debug, PartialEq)]
enum Trouble {
    NoScript,
    CrossSlot,
    Moved(u16, Address),
    Ask(Address),
    /// Some keys of the call have moved to another node, and some have not.
    Migrating,
    Demoted,
    /// It concerns the whole server, and will pass.
    Passing,
    /// It may concern one key, and asking again at once will not help.
    Lasting,
}

impl Trouble {
    fn of(error: &str, from: &Address) -> Self {
        let mut words = error.split(' ');
        if let (Some(code @ ("MOVED" | "ASK")), Some(Ok(slot)), Some(to)) =
            (words.next(), words.next().map(str::parse), words.next())
            && let Some((host, Ok(port))) =
                to.rsplit_once(':').map(|(host, port)| (host, port.parse()))
        {
            let to = named_by(from, host.trim_matches(['[', ']']), port);
            return if code == "ASK" { Self::Ask(to) } else { Self::Moved(slot, to) };
        }
        // Scripts and proxies put words of their own in front of a code.
        let has = |codes: &[&str]| error.split([' ', '-']).any(|word| codes.contains(&word));
        if has(&["NOSCRIPT"]) {
            Self::NoScript
        } else if has(&["CROSSSLOT"]) {
            Self::CrossSlot
        } else if has(&["TRYAGAIN"])
            || error.contains("non local key")
            || error.contains("hash slot")
        {
            Self::Migrating
        } else if has(&["READONLY", "REDIRECT", "UNBLOCKED", "MASTERDOWN"]) {
            Self::Demoted
        } else if has(&["BUSY", "LOADING", "CLUSTERDOWN"]) || error.contains("cluster is down") {
            Self::Passing
        } else {
            Self::Lasting
        }
    }
}

impl Keeper {
    /// The server answered these steps with an error.
    pub(super) fn refused(&mut self, id: NodeId, steps: &[Step], error: &str) {
        let Some(node) = self.routes.nodes.get_mut(&id) else {
            return;
        };
        let (trouble, why) = (Trouble::of(error, &node.address), node.blame(error));
        let mut asked = None;
        match &trouble {
            Trouble::NoScript => node.lane(steps[0].verb.role()).loaded = Loaded::default(),
            Trouble::CrossSlot => self.routes.by_slot = true,
            Trouble::Moved(slot, to) => drop(self.routes.redirected(to, Some(*slot))),
            Trouble::Ask(to) => asked = Some(self.routes.redirected(to, None)),
            Trouble::Demoted => {
                // The name may lead to the new master by now.
                for role in [Role::Work, Role::Renewal, Role::Listening] {
                    self.replace_link(id, role, error);
                }
            }
            Trouble::Passing => self.routes.doubt(),
            Trouble::Migrating | Trouble::Lasting => {}
        }
        let may_have_run = matches!(trouble, Trouble::Lasting | Trouble::Migrating);
        for &(mut step) in steps {
            if self.key_of(step).is_none() {
                continue;
            }
            step.alone |= may_have_run || asked.is_some();
            if may_have_run {
                self.doubt_outcome(step);
            }
            if trouble == Trouble::Lasting && steps.len() == 1 {
                self.check_deadline(step, &why, true);
            }
            match asked.filter(|_| !step.asking) {
                Some(node) => self.ask_at(node, step, &why),
                None => self.retry(step, &why),
            }
        }
    }

    fn ask_at(&mut self, node: NodeId, step: Step, why: &str) {
        self.mark_late(step);
        self.check_deadline(step, why, false);
        if let Some(node) = self.routes.nodes.get_mut(&node) {
            node.lane(step.verb.role()).push(Step { asking: true, ..step });
        }
    }

    /// These steps were out on a link that is gone.
    pub(super) fn unanswered(&mut self, steps: Vec<Step>, why: &str) {
        for step in steps {
            self.doubt_outcome(step);
            // A second eviction could hit the next holder.
            if step.verb == Verb::Query && self.queries.get(&step.id).is_some_and(|q| q.evicts()) {
                self.fail_query(step.id, &format!("{why}; the lock may or may not be removed"));
            }
            self.retry(step, why);
        }
    }

    fn doubt_outcome(&mut self, step: Step) {
        if step.verb == Verb::Release
            && let Some(claim) = self.claims.get_mut(&step.id)
            && let Stage::Releasing(release) = &mut claim.stage
        {
            release.repeated = true;
        }
    }

    pub(super) fn mark_late(&mut self, step: Step) {
        if step.verb == Verb::Release
            && let Some(claim) = self.claims.get_mut(&step.id)
            && let Stage::Releasing(release) = &mut claim.stage
            && !std::mem::replace(&mut release.late, true)
        {
            let key = claim.key.clone();
            self.count_late_release(key, 1);
        }
    }

    /// Sends the step again: at once the first time, then after ever longer pauses.
    pub(super) fn retry(&mut self, step: Step, why: &str) {
        self.check_deadline(step, why, false);
        if self.key_of(step).is_none() {
            return;
        }
        self.mark_late(step);
        let pause = (FIRST_PAUSE * ((1 << step.tries.min(10)) - 1)).min(self.terms.tick());
        let step = Step { tries: step.tries.saturating_add(1), ..step };
        self.timers.push(Reverse((self.now + pause, Timer::Retry(step))));
    }

    /// Looks at every step in a lane. The others are looked at when they are retried.
    pub(super) fn check_deadlines(&mut self) {
        let hopeless = self.health.is_down();
        for id in self.routes.nodes.keys().copied().collect::<Vec<_>>() {
            for role in [Role::Work, Role::Renewal] {
                let Some(node) = self.routes.nodes.get_mut(&id) else {
                    continue;
                };
                let why = node.problem.clone().unwrap_or_else(|| node.blame(&silence(TIMEOUT)));
                let lane = node.lane(role);
                let (pending, out) = (lane.take_pending(), lane.out().collect::<Vec<_>>());
                for &step in pending.iter().chain(&out) {
                    let is_waiting = step.verb == Verb::Claim
                        && self.claims.get(&step.id).is_some_and(|claim| claim.place().is_some());
                    self.check_deadline(step, &why, hopeless && !is_waiting);
                }
                self.put_back(id, pending);
            }
        }
    }

    fn put_back(&mut self, id: NodeId, steps: impl IntoIterator<Item = Step>) {
        for step in steps {
            let Some(key) = self.key_of(step) else {
                continue;
            };
            let stays = step.asking || self.routes.owner(key) == Some(id);
            match self.routes.nodes.get_mut(&id).filter(|_| stays) {
                Some(node) => node.lane(step.verb.role()).push(step),
                None => self.retry(step, "the key has moved to another Redis master"),
            }
        }
    }

    /// Answers the table, if the step is `hopeless` or has had its time.
    fn check_deadline(&mut self, step: Step, why: &str, hopeless: bool) {
        if step.verb == Verb::Query {
            if self.queries.get(&step.id).is_some_and(|q| hopeless || q.deadline <= self.now) {
                self.fail_query(step.id, why);
            }
            return;
        }
        let Some(claim) = self.claims.get_mut(&step.id).filter(|claim| claim.wants(step.verb))
        else {
            return;
        };
        if let Stage::Waiting(place) = &mut claim.stage
            && place.falls_into_doubt(self.now)
        {
            self.outlet.send(Event::Doubted { claim: step.id, why: why.into() });
        }
        let overdue = claim.deadline <= self.now;
        match &mut claim.stage {
            Stage::Asking { .. } | Stage::Waiting(_) if overdue || hopeless => {
                self.fail(step.id, ErrorKind::Unavailable.because(why));
            }
            Stage::Resuming { .. } if overdue => self.forget(step.id, false),
            Stage::Releasing(release) if overdue || hopeless => {
                if std::mem::take(&mut release.owed) {
                    self.outlet.send(Event::Released { claim: step.id, was_lost: false });
                }
                if (claim.deadline + self.terms.lease).max(claim.keep_until) <= self.now {
                    self.forget(step.id, false);
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_told_apart_in_the_words_of_old_and_new_servers() {
        let at = |host: &str, port| Address { host: host.into(), port };
        for (error, trouble) in [
            ("MOVED 3999 ::1:6381", Trouble::Moved(3999, at("::1", 6381))),
            ("ASK 3999 :6381", Trouble::Ask(at("asked", 6381))),
            ("ERR CROSSSLOT Keys in request don't hash to the same slot", Trouble::CrossSlot),
            ("ERR @user_script: 9: -READONLY You can't write", Trouble::Demoted),
            (
                "ERR Script attempted to access a non local key in a cluster node",
                Trouble::Migrating,
            ),
            ("CLUSTERDOWN Hash slot not served", Trouble::Passing),
            ("BUSY Redis is busy running a script", Trouble::Passing),
            ("OOM command not allowed when used memory > 'maxmemory'", Trouble::Lasting),
        ] {
            assert_eq!(Trouble::of(error, &at("asked", 1)), trouble, "{error}");
        }
    }
}
