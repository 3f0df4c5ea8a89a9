//! A request from its arrival until it is admitted to the store, or leaves.

use std::{mem, time::Duration};

use sidelock_protocol::{Acquire, ErrorKind, GrantId, Mode, Moment, Refusal, RequestId};

use super::{reply_fits, sorted, waits};
use crate::{
    claim::permits_differ,
    table::{
        Answer, ConnectionId, LockName, Observation, StoreId,
        parts::{
            Parts,
            agenda::{Agenda, Task},
            claims::Claims,
            connections::Connections,
            history::{Entry, Outcome},
            outbox::Outbox,
            owners::Owners,
            queues::Queues,
            quota::Quota,
            requests::{Alarm, Asked, Request, Requests},
            stores::Stores,
            terms::Terms,
        },
    },
    text::age,
};

/// Between two looks at what a nested request waits behind. Within these bounds, the pause is as
/// long as the wait so far.
const SHORTEST_REVIEW: Duration = Duration::from_millis(100);
const LONGEST_REVIEW: Duration = Duration::from_secs(1);

pub struct Queueing<'a> {
    terms: &'a Terms,
    connections: &'a mut Connections,
    quota: &'a mut Quota,
    owners: &'a mut Owners,
    queues: &'a mut Queues,
    requests: &'a mut Requests,
    claims: &'a mut Claims,
    stores: &'a mut Stores,
    agenda: &'a mut Agenda,
    outbox: &'a mut Outbox,
}

impl<'a> Queueing<'a> {
    pub fn new(parts: &'a mut Parts) -> Self {
        let Parts {
            terms,
            connections,
            quota,
            owners,
            queues,
            requests,
            claims,
            stores,
            agenda,
            outbox,
            ..
        } = parts;
        Self { terms, connections, quota, owners, queues, requests, claims, stores, agenda, outbox }
    }

    pub fn acquire(
        &mut self,
        connection: ConnectionId,
        request: RequestId,
        store: StoreId,
        mut acquire: Acquire,
    ) -> Result<(), Refusal> {
        let (now, limits, known) =
            (self.terms.now(), self.terms.limits(), &self.connections[connection]);
        let keys = sorted(mem::take(&mut acquire.keys));
        let asked = Asked {
            request,
            mode: acquire.lock_mode(),
            fair: acquire.fair.unwrap_or(false),
            lease: acquire.lease_ms.map(Duration::from_millis),
            keep: Duration::from_millis(acquire.keep_ms.unwrap_or(0)),
            arrived: now,
            deadline: now + acquire.wait(),
        };
        if known.waiting(request).is_some() {
            return Err(ErrorKind::Invalid.because(format!("request {request} is still waiting")));
        }
        if let Some(max_hold) = limits.max_hold.filter(|&max_hold| asked.keep > max_hold) {
            return Err(ErrorKind::Limit.because(format!(
                "`keep_ms` is over this daemon's maximum hold time of {}",
                age(max_hold)
            )));
        }
        reply_fits(keys.iter(), 0)?;
        self.quota.charge(known.client().uid, keys.len(), limits.keys_per_user)?;

        let (id, deadline) = (self.requests.next_id(), asked.deadline);
        let owner = acquire.owner.map(|name| self.owners.enter(connection, name));
        let new = Request::new(self.connections.origin(connection, owner), store, keys, asked);
        if let Some(owner) = owner {
            self.owners.want(owner, new.all_locks(), id);
        }
        self.connections[connection].add_wait(request, id);
        self.requests.insert(id, new);
        if now < deadline {
            self.requests.set_alarm(id, Alarm::Deadline, deadline);
        }
        self.enter(id);
        Ok(())
    }

    /// Starts a request afresh, in its old place, if what it re-enters has changed.
    pub fn replan(&mut self, id: GrantId) {
        let Some(request) = self.requests.get(id) else {
            return;
        };
        let changed = |index| request.reenters(index) != self.owned_mode(request, index).is_some();
        if (0..request.key_count()).any(changed) {
            self.leave_queues(id);
            self.enter(id);
        }
    }

    fn owned_mode(&self, request: &Request, index: usize) -> Option<Mode> {
        let claim = self.owners.claim_on(request.origin().owner?, request.lock(index))?;
        Some(self.claims[claim].mode())
    }

    fn enter(&mut self, id: GrantId) {
        if let Err(refusal) = self.plan(id) {
            return self.remove(id, Some(refusal));
        }
        self.requests[id].queue_at(0);
        if self.admit_if_free(id) {
            let request = &self.requests[id];
            let has_company = |lock| {
                self.queues.of(lock).holder_count() + self.queues.of(lock).request_count() > 1
            };
            if request.asked().fair && request.new_locks().any(has_company) {
                self.agenda.push(Task::Untangle(id));
            }
        } else {
            self.enqueue(id);
            self.agenda.push(Task::Untangle(id));
            self.plan_review(id);
        }
        if self.requests[id].asked().deadline <= self.terms.now() {
            self.agenda.push(Task::Judge(id));
        }
    }

    /// Marks the keys that re-enter, and refuses a request that no wait could help.
    fn plan(&mut self, id: GrantId) -> Result<(), Refusal> {
        for index in 0..self.requests[id].key_count() {
            let request = &self.requests[id];
            let (lock @ (store, key), mode) = (request.lock(index), request.asked().mode);
            if let Mode::Counted(asked) = mode
                && let Some(held) = self.queues.get(lock).and_then(|queue| queue.permits())
                && held != asked
            {
                return Err(permits_differ(key, held, asked));
            }
            let owned = self.owned_mode(request, index);
            match owned {
                None => self.stores.check_up(*store)?,
                Some(held) if held == Mode::Exclusive || held == mode => {}
                Some(held) => {
                    return Err(ErrorKind::Deadlock.because(format!(
                        "this owner holds {key} as {}, and would wait for itself to get it as {}; \
                         release it first",
                        held.name(),
                        mode.name()
                    )));
                }
            }
            self.requests[id].set_reenters(index, owned.is_some());
        }
        Ok(())
    }

    fn enqueue(&mut self, id: GrantId) {
        let request = &self.requests[id];
        request.new_locks().for_each(|lock| self.queues.enqueue(lock, id, request.overtakes()));
    }

    /// Admits whoever can now go on one key. That serves the key again if others still queue.
    pub fn serve(&mut self, lock: &LockName) {
        let Some(queue) = self.queues.get(lock) else {
            return;
        };
        let free = queue.candidates().find(|&id| is_free(id, self.requests, self.queues));
        if let Some(id) = free {
            self.admit(id);
        }
    }

    fn admit_if_free(&mut self, id: GrantId) -> bool {
        let is_free = is_free(id, self.requests, self.queues);
        if is_free {
            self.admit(id);
        }
        is_free
    }

    fn admit(&mut self, id: GrantId) {
        let request = &mut self.requests[id];
        for lock in request.new_locks() {
            if self.queues.admit(lock, id, request.asked().mode) {
                self.agenda.push(Task::Serve(lock.clone()));
            }
        }
        if request.overtakes() {
            // Those that it has passed now wait for it.
            self.agenda.push(Task::Untangle(id));
        }
        request.admit();
        self.agenda.push(Task::Claim(id));
    }

    pub fn let_overtake(&mut self, id: GrantId) {
        let request = &mut self.requests[id];
        if !request.overtakes() && request.obstacle().is_some() {
            request.let_overtake();
            self.enqueue(id);
            self.admit_if_free(id);
        }
    }

    /// Those ahead of a request move on without a word to it, so one that may be nested looks again.
    pub fn review(&mut self, id: GrantId) {
        if waits::waits_out_of_order(id, self.requests, self.queues) {
            self.let_overtake(id);
        }
        self.plan_review(id);
    }

    fn plan_review(&mut self, id: GrantId) {
        let (request, now) = (&self.requests[id], self.terms.now());
        let origin = request.origin();
        let may_be_nested = match origin.owner {
            Some(owner) => self.owners.holds_any(owner),
            None => self.connections.get(origin.connection).is_some_and(|known| known.holds_any()),
        };
        if may_be_nested && request.obstacle().is_some() && !request.overtakes() {
            let pause = now.since(request.asked().arrived).clamp(SHORTEST_REVIEW, LONGEST_REVIEW);
            self.requests.set_alarm(id, Alarm::Review, now + pause);
        }
    }

    fn leave_queues(&mut self, id: GrantId) {
        self.requests.set_alarm(id, Alarm::HoldTime, Moment::NEVER);
        let request = &mut self.requests[id];
        if request.attempt().is_some() {
            for claim in request.attempt_mut().give_up_all() {
                self.claims.give_back(claim, request.origin().connection, self.stores);
            }
        }
        if request.step_outside() {
            for lock in request.new_locks() {
                if self.queues.remove_request(lock, id, request.asked().mode) {
                    self.agenda.push(Task::Serve(lock.clone()));
                }
            }
        }
        self.agenda.news_of(id);
    }

    pub fn remove(&mut self, id: GrantId, refusal: Option<Refusal>) {
        self.leave_queues(id);
        let request = self.requests.take(id);
        let (origin, asked) = (request.origin(), request.asked());
        if let Some(connection) = self.connections.get_mut(origin.connection) {
            connection.remove_wait(asked.request);
        }
        let (now, owner) = (self.terms.now(), origin.owner.map(|owner| self.owners.name(owner)));
        let (lasted, outcome) = (now.since(asked.arrived), Outcome::of_wait(&refusal));
        for lock in request.all_locks() {
            let (client, mode) = (&*origin.client, asked.mode);
            self.outbox.remember(
                now,
                Entry { lock: lock.clone(), client, owner, mode, token: None, lasted, outcome },
            );
        }
        if let Some(owner) = origin.owner {
            self.owners.unwant(owner, request.all_locks(), id);
            self.owners.leave(owner);
        }
        self.quota.refund(origin.client.uid, request.key_count());
        if let Some(refusal) = refusal {
            let key = request.lock(0).1.clone();
            self.outbox.observe(Observation::Refused { key, error: refusal.error });
            self.outbox.reply(origin.connection, asked.request, Answer::Refused(refusal));
        }
    }
}

/// Whether a queued request may be admitted. If not, notes where to look first next time.
fn is_free(id: GrantId, requests: &mut Requests, queues: &Queues) -> bool {
    let request = &mut requests[id];
    waits::obstacle(id, request, queues).inspect(|&index| request.queue_at(index)).is_none()
}
