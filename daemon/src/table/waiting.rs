//! A request from its arrival until it is admitted to the store, or leaves.

use std::{mem, time::Duration};

use sidelock_protocol::{Acquire, ErrorKind, GrantId, Key, Mode, Moment, Refusal, RequestId};
use smallvec::SmallVec;

use super::{
    Answer, ConnectionId, Observation, StoreId, Table,
    holding::reply_fits,
    state::{LockName, Origin, Part, Stage, Timer, Waiter},
};
use crate::{claim::permits_differ, text::age};

pub(super) fn sorted(mut keys: Vec<Key>) -> Vec<Key> {
    keys.sort_unstable();
    keys.dedup();
    keys
}

impl Table {
    pub(super) fn origin(&self, connection: ConnectionId, owner: Option<String>) -> Origin {
        Origin {
            connection,
            client: self.connections[connection].client.clone(),
            owner: owner.map(|owner| (connection, owner.into())),
        }
    }

    pub(super) fn acquire(
        &mut self,
        connection: ConnectionId,
        request: RequestId,
        store: StoreId,
        mut acquire: Acquire,
    ) -> Result<(), Refusal> {
        let keys = sorted(mem::take(&mut acquire.keys));
        let keep = Duration::from_millis(acquire.keep_ms.unwrap_or(0));
        let origin = self.origin(connection, acquire.owner.take());
        if self.connections[connection].waiting.contains_key(&request) {
            return Err(ErrorKind::Invalid.because(format!("request {request} is still waiting")));
        }
        if let Some(max_hold) = self.limits.max_hold.filter(|&max_hold| keep > max_hold) {
            return Err(ErrorKind::Limit.because(format!(
                "`keep_ms` is over this daemon's maximum hold time of {}",
                age(max_hold)
            )));
        }
        reply_fits(keys.iter(), 0)?;
        self.charge(origin.client.uid, keys.len())?;

        let id = GrantId(self.next_id());
        if let Some(owner) = &origin.owner {
            self.owners.want(owner, keys.iter().map(|key| ((store, key.clone()), id)));
        }
        let waiter = Waiter {
            origin,
            request,
            store,
            parts: keys.into_iter().map(|key| Part { key, reenters: false, claim: None }).collect(),
            mode: acquire.lock_mode(),
            fair: acquire.fair.unwrap_or(false),
            lease: acquire.lease_ms.map(Duration::from_millis),
            keep,
            arrived: self.now,
            deadline: self.now + acquire.wait(),
            overtakes: false,
            stage: Stage::Outside,
        };
        if self.now < waiter.deadline && waiter.deadline < Moment::NEVER {
            self.timers.insert((waiter.deadline, Timer::Deadline(id)));
        }
        self.connections[connection].waiting.insert(request, id);
        self.waiters.insert(id, waiter);
        self.enter(id);
        Ok(())
    }

    /// Starts a request afresh, in its old place, because what it re-enters has changed.
    pub(super) fn replan(&mut self, id: GrantId) {
        let Some(waiter) = self.waiters.get(&id) else {
            return;
        };
        let changed = (0..waiter.parts.len())
            .any(|part| waiter.parts[part].reenters != self.owned_mode(waiter, part).is_some());
        if changed {
            self.leave_lines(id);
            self.enter(id);
        }
    }

    fn owned_mode(&self, waiter: &Waiter, part: usize) -> Option<Mode> {
        let claim = self.owners.claim_on(waiter.origin.owner.as_ref()?, &waiter.lock(part))?;
        Some(self.claims[claim].mode)
    }

    fn enter(&mut self, id: GrantId) {
        if let Err(refusal) = self.plan(id) {
            return self.refuse(id, refusal);
        }
        self.waiters[id].stage = Stage::Queued { obstacle: 0 };
        if self.may_be_admitted(id) {
            self.admit(id);
        } else {
            let waiter = &self.waiters[id];
            for lock in waiter.locks() {
                let line = self.lines.entry(lock).or_default();
                line.queue.insert(id);
                if waiter.overtakes {
                    line.overtakers.insert(id);
                }
            }
        }
        if let Some(waiter) = self.waiters.get(&id) {
            let has_company = |lock| self.lines[&lock].population() > 1;
            if matches!(waiter.stage, Stage::Queued { .. })
                || waiter.fair && waiter.locks().any(has_company)
            {
                self.agenda.untangle.push_back(id);
            }
            if waiter.deadline <= self.now {
                self.agenda.overdue.push_back(id);
            }
        }
    }

    /// Marks the parts that re-enter, and refuses a request that no wait could help.
    fn plan(&mut self, id: GrantId) -> Result<(), Refusal> {
        for part in 0..self.waiters[id].parts.len() {
            let waiter = &self.waiters[id];
            let key = &waiter.parts[part].key;
            if let Mode::Counted(asked) = waiter.mode
                && let Some(held) = self.lines.get(&waiter.lock(part)).and_then(|l| l.permits())
                && held != asked
            {
                return Err(permits_differ(key, held, asked));
            }
            let owned = self.owned_mode(waiter, part);
            match owned {
                None => self.reachable(waiter.store)?,
                Some(held) if held == Mode::Exclusive || held == waiter.mode => {}
                Some(held) => {
                    return Err(ErrorKind::Deadlock.because(format!(
                        "this owner holds {key} as {}, and would wait for itself to get it as {}; \
                         release it first",
                        held.name(),
                        waiter.mode.name()
                    )));
                }
            }
            self.waiters[id].parts[part].reenters = owned.is_some();
        }
        Ok(())
    }

    /// Admits whoever can now go on one line.
    pub(super) fn serve(&mut self, lock: &LockName) {
        let Some(line) = self.lines.get(lock) else {
            return;
        };
        let candidates: SmallVec<[GrantId; 2]> =
            line.queue.first().into_iter().chain(&line.overtakers).copied().collect();
        // Admitting stirs this line again if others still queue on it.
        if let Some(id) = candidates.into_iter().find(|&id| self.may_be_admitted(id)) {
            self.admit(id);
        }
    }

    pub(super) fn may_be_admitted(&mut self, id: GrantId) -> bool {
        let waiter = &self.waiters[id];
        let Stage::Queued { obstacle } = waiter.stage else {
            return false;
        };
        let mut parts = (obstacle..waiter.parts.len()).chain(0..obstacle);
        match parts.find(|&part| self.is_held_back(id, waiter, part)) {
            Some(obstacle) => self.waiters[id].stage = Stage::Queued { obstacle },
            None => return true,
        }
        false
    }

    fn is_held_back(&self, id: GrantId, waiter: &Waiter, part: usize) -> bool {
        let line = self.lines.get(&waiter.lock(part));
        let Some(line) = line.filter(|_| !waiter.parts[part].reenters) else {
            return false;
        };
        // A fair request waits for local holders in the store, where it has its place among hosts.
        if waiter.overtakes {
            return !waiter.fair && !line.holders_admit(waiter.mode);
        }
        line.queue.first().is_some_and(|&first| first < id)
            || (!waiter.fair && !line.has_room(waiter.mode))
    }

    fn admit(&mut self, id: GrantId) {
        let waiter = &self.waiters[id];
        for lock in waiter.locks() {
            let line = self.lines.entry(lock.clone()).or_default();
            line.queue.remove(&id);
            line.overtakers.remove(&id);
            line.claiming.insert(id, waiter.mode);
            if !line.queue.is_empty() {
                self.agenda.stirred.push_back(lock);
            }
        }
        if waiter.overtakes {
            // Those that it has passed now wait for it.
            self.agenda.untangle.push_back(id);
        }
        self.start_claiming(id);
    }

    fn leave_lines(&mut self, id: GrantId) {
        match self.waiters[id].stage {
            Stage::Outside => return,
            Stage::Queued { .. } => {}
            Stage::Claiming(_) => self.drop_claims(id, 0..self.waiters[id].parts.len()),
        }
        let waiter = &mut self.waiters[id];
        waiter.stage = Stage::Outside;
        let mode = waiter.mode;
        for lock in waiter.locks().collect::<SmallVec<[_; 1]>>() {
            self.change_line(lock, |line| {
                line.queue.remove(&id);
                line.overtakers.remove(&id);
                line.claiming.remove(id, mode);
            });
        }
        self.dismiss_riders(id);
    }

    /// Applies a change that may make room on the line, or empty it.
    pub(super) fn change_line(&mut self, lock: LockName, change: impl FnOnce(&mut super::Line)) {
        if let Some(line) = self.lines.get_mut(&lock) {
            change(line);
            if line.is_empty() {
                self.lines.remove(&lock);
            } else if !line.queue.is_empty() {
                self.agenda.stirred.push_back(lock);
            }
        }
    }

    /// Forgets a request that is off its lines, or has become a grant on them.
    pub(super) fn take_waiter(&mut self, id: GrantId) -> Waiter {
        let waiter = self.waiters.take(id);
        self.timers.remove(&(waiter.deadline, Timer::Deadline(id)));
        self.connections[waiter.origin.connection].waiting.remove(&waiter.request);
        if let Some(owner) = &waiter.origin.owner {
            self.owners.unwant(owner, (0..waiter.parts.len()).map(|part| (waiter.lock(part), id)));
        }
        waiter
    }

    pub(super) fn remove_waiter(&mut self, id: GrantId) -> Waiter {
        self.leave_lines(id);
        let waiter = self.take_waiter(id);
        self.refund(waiter.origin.client.uid, waiter.parts.len());
        waiter
    }

    pub(super) fn refuse(&mut self, id: GrantId, refusal: Refusal) {
        let waiter = self.remove_waiter(id);
        self.observe(Observation::Refused { key: waiter.lock(0).1, error: refusal.error });
        self.reply(waiter.origin.connection, waiter.request, Answer::Refused(refusal));
    }
}
