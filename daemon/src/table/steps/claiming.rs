//! An admitted request gets its keys from the store, as its attempt directs.

use std::collections::BTreeSet;

use sidelock_protocol::{ErrorKind, GrantId, Mode, Moment, Refusal, Token};

use crate::{
    claim::{ClaimId, HAND_OFF_BITS, Proof},
    table::{
        StoreId,
        parts::{
            Parts,
            agenda::{Agenda, Task},
            attempt::{Hindrance, Surplus},
            claims::{Claims, Want},
            outbox::Outbox,
            queues::Queues,
            receipts::Receipts,
            requests::{Alarm, Requests},
            stores::Stores,
            terms::Terms,
        },
    },
};

pub struct Claiming<'a> {
    terms: &'a Terms,
    queues: &'a Queues,
    requests: &'a mut Requests,
    claims: &'a mut Claims,
    receipts: &'a mut Receipts,
    stores: &'a mut Stores,
    agenda: &'a mut Agenda,
    outbox: &'a mut Outbox,
}

impl<'a> Claiming<'a> {
    pub fn new(parts: &'a mut Parts) -> Self {
        let Parts { terms, queues, requests, claims, receipts, stores, agenda, outbox, .. } = parts;
        Self { terms, queues, requests, claims, receipts, stores, agenda, outbox }
    }

    /// Asks for the request's next keys, unless it waits for an answer.
    pub fn advance(&mut self, id: GrantId) {
        while let Some(attempt) = self.requests.get(id).and_then(|request| request.attempt())
            && !attempt.awaits_store()
        {
            if attempt.is_complete() {
                return self.agenda.push(Task::Grant(id));
            }
            let request = &mut self.requests[id];
            if request.new_locks().next().is_some()
                && let Err(refusal) = self.stores.check_up(request.store())
            {
                return self.agenda.push(Task::Refuse(id, refusal));
            }
            for index in request.attempt_mut().next_round() {
                self.claim(id, index);
            }
        }
    }

    fn claim(&mut self, id: GrantId, index: usize) {
        let request = &mut self.requests[id];
        let (asked, connection) = (request.asked(), request.origin().connection);
        let wait = self.terms.now() < asked.deadline;
        let want = Want { request: id, connection, mode: asked.mode, fair: asked.fair, wait };
        if let Some(spare) = self.agenda.take_spare(request.lock(index)) {
            if want.mode == Mode::Exclusive && !want.fair {
                self.claims[spare].hand_off(id);
                request.attempt_mut().took_over(index, spare);
                return self.receipts.acknowledge(spare, false, |reply| self.outbox.push(reply));
            }
            self.claims.give_back(spare, connection, self.stores);
        }
        let claim = self.claims.ask(request.lock(index), want, self.stores);
        request.attempt_mut().asked(index, claim);
    }

    /// Sends the request to the back of the store's queues.
    pub fn claim_afresh(&mut self, id: GrantId) {
        let surplus = self.requests[id].attempt_mut().give_up_all();
        self.give_back(id, surplus);
        self.agenda.push(Task::Claim(id));
    }

    pub fn give_up_earlier_keys(&mut self, id: GrantId) {
        let surplus = self.requests[id].attempt_mut().give_up_earlier();
        self.give_back(id, surplus);
    }

    fn give_back(&mut self, id: GrantId, surplus: Surplus) {
        self.requests.set_alarm(id, Alarm::HoldTime, Moment::NEVER);
        let connection = self.requests[id].origin().connection;
        surplus.into_iter().for_each(|claim| self.claims.give_back(claim, connection, self.stores));
    }

    /// The request that waits for the claim, and the key's place in it.
    fn asker(&self, claim: ClaimId) -> Option<(GrantId, usize)> {
        // If it is unknown, its release is on the way to the store.
        let claim = self.claims.get(claim).filter(|claim| !claim.is_confirmed())?;
        let id = claim.request()?;
        Some((id, self.requests[id].index_of(claim.key())))
    }

    pub fn claimed(&mut self, claim: ClaimId, stamp: u64, proof: Proof, expires: Moment) {
        let Some((id, index)) = self.asker(claim) else {
            return;
        };
        let Some(token) = stamp.checked_mul(1 << HAND_OFF_BITS).and_then(|t| t.try_into().ok())
        else {
            let problem = format!("the store's counter, {stamp}, is too high to make a token from");
            return self.agenda.push(Task::Refuse(id, ErrorKind::Unavailable.because(problem)));
        };
        let request = &mut self.requests[id];
        let passable = request.asked().mode == Mode::Exclusive && !request.asked().fair;
        self.claims.confirm(
            claim,
            Token(token),
            proof,
            expires,
            passable.then(|| self.terms.now()),
        );
        let attempt = request.attempt_mut();
        attempt.won(index);
        if attempt.hindered().is_none() {
            self.requests.set_alarm(id, Alarm::HoldTime, Moment::NEVER);
            self.advance(id);
        }
    }

    pub fn hindered(&mut self, claim: ClaimId, hindrance: Hindrance) {
        let Some((id, index)) = self.asker(claim) else {
            return;
        };
        let Some(surplus) = self.requests[id].attempt_mut().hinder(index, hindrance) else {
            return;
        };
        self.give_back(id, surplus);
        let (request, now) = (&mut self.requests[id], self.terms.now());
        // Those behind it go first, while this request can still tell them who has the key.
        self.agenda.news_of(id);
        let queue = self.queues.of(request.lock(index));
        // Only a request that fits the holders can be kept out by another's place in the store.
        if queue.holder_count() > 0 && queue.holders_can_share_with(request.asked().mode) {
            self.agenda.push(Task::Untangle(id));
        }
        if request.asked().deadline <= now {
            self.agenda.push(Task::Judge(id));
        }
        if index > 0 {
            let until = now + request.attempt_mut().hold_time();
            self.requests.set_alarm(id, Alarm::HoldTime, until);
        }
    }

    pub fn failed(&mut self, id: ClaimId, refusal: Refusal) {
        let Some(claim) = self.claims.get_mut(id) else {
            return;
        };
        let Some(request) = claim.request() else {
            claim.mark_dropped();
            return self.agenda.push(Task::Dropped(id));
        };
        if refusal.error == ErrorKind::Unavailable {
            // Asking in turn would make each of them wait for the store's timeout. Those that want
            // only its other keys ask for themselves: their part of the store may be well.
            for other in self.agenda.postponed_for(request) {
                if self.requests.get(other).is_some_and(|other| other.needs(claim.key())) {
                    self.agenda.push(Task::Refuse(other, refusal.clone()));
                }
            }
        }
        self.agenda.push(Task::Refuse(request, refusal));
    }

    /// No `Claim` goes to a store that is down.
    pub fn fail_unsent(&mut self, store: StoreId, refusal: &Refusal) {
        let unsent = self.stores.backlog(store).unsent_claims();
        let requests: BTreeSet<_> = unsent.filter_map(|id| self.claims[id].request()).collect();
        requests.into_iter().for_each(|id| self.agenda.push(Task::Refuse(id, refusal.clone())));
    }
}
