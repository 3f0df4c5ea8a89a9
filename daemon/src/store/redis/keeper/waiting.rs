//! Claims that have a place in a key's queue, and when they ask again.
//!
//! A wake-up moves only this host's first claim on the key, so its cost does not grow with the
//! queue. Every claim also polls, which keeps its place alive and makes up for a lost wake-up.

use std::{cmp::Reverse, mem, time::Duration};

use sidelock_protocol::{Mode, Moment};

use super::{
    Keeper, TIMEOUT, Timer,
    claims::{Claim, Patience, Stage},
    lane::{Step, Verb},
};
use crate::{
    claim::{ClaimId, Event, permits_differ},
    store::redis::{net::NodeId, script::Obstacle},
};

/// Shared claims that one wake-up moves. Each that gets in causes another wake-up.
const READERS_WOKEN: usize = 64;

pub struct Place {
    pub patience: Patience,
    arrival: u64,
    holder: String,
    /// `None` while a step is on its way.
    poll_at: Option<Moment>,
    /// When the last step set out.
    asked: Moment,
    is_doubted: bool,
}

impl Place {
    /// True once for each time that a step goes unanswered for too long.
    pub fn falls_into_doubt(&mut self, now: Moment) -> bool {
        let is_overdue = self.poll_at.is_none() && self.asked + TIMEOUT <= now;
        is_overdue && !mem::replace(&mut self.is_doubted, true)
    }
}

impl Claim {
    pub fn place(&self) -> Option<&Place> {
        match &self.stage {
            Stage::Waiting(place) => Some(place),
            _ => None,
        }
    }
}

impl Keeper {
    pub(super) fn blocked(&mut self, node: NodeId, step: Step, obstacle: &Obstacle, sent: Moment) {
        let id = step.id;
        let Some(claim) = self.claims.get_mut(&id) else {
            return;
        };
        if claim.place().is_none() && self.late_releases.contains_key(&claim.key) {
            return self.retry(step, "Redis has not confirmed an earlier release of the key");
        }
        if let (Some(held), Mode::Counted(asked)) = (obstacle.other_permits(), claim.mode) {
            let refusal = permits_differ(&claim.key, held, asked);
            return self.fail(id, refusal);
        }
        let (holder, arrival) = (obstacle.describe(), obstacle.arrival);
        let (patience, old_arrival) = match &mut claim.stage {
            Stage::Asking { patience: Patience::Once, .. } => {
                self.claims.remove(&id);
                return self.outlet.send(Event::Blocked { claim: id, holder });
            }
            &mut Stage::Asking { patience, .. } => {
                self.outlet.send(Event::Blocked { claim: id, holder: holder.clone() });
                let (poll_at, asked) = (None, self.now);
                let place = Place { patience, arrival, holder, poll_at, asked, is_doubted: false };
                claim.stage = Stage::Waiting(Box::new(place));
                (patience, arrival)
            }
            Stage::Waiting(place) => {
                place.asked = self.now;
                if mem::take(&mut place.is_doubted)
                    || obstacle.is_holder() && place.holder != holder
                {
                    place.holder = holder.clone();
                    self.outlet.send(Event::Blocked { claim: id, holder });
                }
                (place.patience, mem::replace(&mut place.arrival, arrival))
            }
            _ => return,
        };
        // A wait rides out a failover, but not an outage in which its place would lapse.
        claim.deadline = self.now + self.terms.lease + TIMEOUT;

        let (key, terms, now) = (claim.key.clone(), self.terms, self.now);
        let watch = self.watch(key, node);
        watch.waiters.remove(&(old_arrival, id));
        watch.waiters.insert((arrival, id));
        let is_first = watch.waiters.first() == Some(&(arrival, id));
        let pause = if is_first && watch.woken > sent {
            // The wake-up came on another connection, and may have overtaken this reply.
            return self.enqueue(Step::new(id, Verb::Claim));
        } else if is_first {
            let ends_in = u64::try_from(obstacle.ends_in_ms).map_or(u64::MAX, |ms| ms + 1);
            terms.poll().min(Duration::from_millis(ends_in))
        } else if patience == Patience::Fair {
            terms.lease / 3
        } else {
            terms.poll()
        };
        self.poll_by(id, now + pause, true);
    }

    /// Brings the claim's next poll forward. One with a step on its way has none, until `answered`.
    fn poll_by(&mut self, id: ClaimId, moment: Moment, answered: bool) {
        if let Some(Claim { stage: Stage::Waiting(place), .. }) = self.claims.get_mut(&id)
            && place.poll_at.map_or(answered, |planned| moment < planned)
        {
            place.poll_at = Some(moment);
            self.timers.push(Reverse((moment, Timer::Poll(id))));
        }
    }

    pub(super) fn poll(&mut self, id: ClaimId, due: Moment) {
        if let Some(Claim { stage: Stage::Waiting(place), .. }) = self.claims.get_mut(&id)
            && place.poll_at.take_if(|planned| *planned == due).is_some()
        {
            place.asked = self.now;
            self.enqueue(Step::new(id, Verb::Claim));
        }
    }

    pub(super) fn wake(&mut self, key: &str) {
        let Some(watch) = self.watches.get_mut(key) else {
            return;
        };
        watch.woken = self.now;
        let waiters = watch.waiters.iter().map(|&(_, id)| id);
        let is_reader = |id: &ClaimId| self.claims.get(id).is_some_and(|c| c.mode == Mode::Shared);
        let readers = waiters.clone().take(READERS_WOKEN).take_while(is_reader).count();
        for id in waiters.take(readers.max(1)).collect::<Vec<_>>() {
            if let Some(due) = self.claims.get(&id).and_then(|claim| claim.place()?.poll_at) {
                self.poll(id, due);
            }
        }
    }

    /// Does nothing to a claim that is not waiting.
    pub(super) fn leave_watch(&mut self, id: ClaimId) {
        let Some(Claim { key, mode, stage: Stage::Waiting(place), .. }) = self.claims.get(&id)
        else {
            return;
        };
        let Some(watch) = self.watches.get_mut(key) else {
            return;
        };
        let was_first = watch.waiters.first() == Some(&(place.arrival, id));
        watch.waiters.remove(&(place.arrival, id));
        watch.used = self.now;
        if was_first && let Some(&(_, next)) = watch.waiters.first() {
            // A wake-up that was meant for the next may have been spent on this one.
            let pause = if *mode == Mode::Exclusive { self.terms.poll() } else { Duration::ZERO };
            self.poll_by(next, self.now + pause, false);
        }
    }
}
