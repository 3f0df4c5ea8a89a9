//! A request that has all its claims becomes a grant.

use sidelock_protocol::{GrantId, LossReason, Mode, Moment, Refusal};
use smallvec::SmallVec;

use super::validity::schedule;
use crate::{
    claim::{ClaimId, Command},
    table::{
        StoreId,
        parts::{
            Parts,
            agenda::{Agenda, Task},
            claims::Claims,
            grants::{Grant, Grants, Pending, Phase},
            owners::Owners,
            queues::Queues,
            requests::{Request, Requests},
            stores::Stores,
            terms::Terms,
        },
    },
};

pub struct Granting<'a> {
    terms: &'a Terms,
    owners: &'a mut Owners,
    queues: &'a mut Queues,
    requests: &'a mut Requests,
    claims: &'a mut Claims,
    grants: &'a mut Grants,
    stores: &'a mut Stores,
    agenda: &'a mut Agenda,
}

impl<'a> Granting<'a> {
    pub fn new(parts: &'a mut Parts) -> Self {
        let Parts { terms, owners, queues, requests, claims, grants, stores, agenda, .. } = parts;
        Self { terms, owners, queues, requests, claims, grants, stores, agenda }
    }

    pub fn grant(&mut self, id: GrantId) {
        // If what it meant to re-enter has just ended, it is on the agenda to be replanned.
        let Some(claims) = self.requests.get(id).and_then(|request| self.claims_of(request)) else {
            return;
        };
        let (request, now) = (self.requests.take(id), self.terms.now());
        for (index, &claim) in claims.iter().enumerate() {
            if !request.reenters(index) {
                self.occupy_queue(id, claim);
            }
            self.claims[claim].join(id);
        }
        if let Some(owner) = request.origin().owner {
            self.owners.unwant(owner, request.all_locks(), id);
        }

        let asked = request.asked();
        let (lease, keep) = (asked.lease, asked.keep);
        let pending = Pending {
            request: asked.request,
            asked: asked.arrived,
            deadline: asked.deadline,
            handed_off: request.attempt().is_some_and(|attempt| attempt.was_handed_off()),
        };
        let mut grant = Grant::new(request.into_origin(), &claims, now, Phase::Confirming);
        let ends =
            [(lease, LossReason::Expired), (self.terms.limits().max_hold, LossReason::MaxHold)];
        for (time, reason) in ends {
            time.into_iter().for_each(|time| grant.end_by(now + time, reason));
        }
        if keep.is_zero() {
            self.grants.insert(id, grant, pending, 0);
            self.agenda.push(Task::Announce(id));
        } else {
            grant.set_keep(now + keep);
            send_keeps(&grant, self.claims, self.stores);
            self.grants.insert(id, grant, pending, claims.len());
            schedule(id, self.grants, self.claims, self.stores, self.terms);
        }
    }

    fn claims_of(&self, request: &Request) -> Option<SmallVec<[ClaimId; 1]>> {
        let attempt = request.attempt().filter(|attempt| attempt.is_complete())?;
        let reentered = |index| self.owners.claim_on(request.origin().owner?, request.lock(index));
        (0..request.key_count())
            .map(|index| attempt.claim(index).or_else(|| reentered(index)))
            .collect()
    }

    fn occupy_queue(&mut self, id: GrantId, claim: ClaimId) {
        let (lock, mode) = (&self.claims[claim].lock(), self.claims[claim].mode());
        // The store let this claim in, so it no longer has those that conflict with it.
        for rival in self.queues.add_holder(lock, Some(id), claim, mode) {
            // A reader is no rival, and which of several permits went is for the next renewal to say.
            let may_share = matches!(mode, Mode::Shared | Mode::Counted(2..))
                && self.claims[rival].mode() == mode;
            if !may_share {
                self.agenda.push(Task::Dropped(rival));
            }
        }
    }

    /// A store that is down confirms no `Keep`.
    pub fn fail_unconfirmed(&mut self, store: StoreId, refusal: &Refusal) {
        for id in self.grants.confirming() {
            if self.claims[self.grants[id].claims()[0]].store() == store {
                self.agenda.push(Task::Refuse(id, refusal.clone()));
            }
        }
    }

    pub fn kept(&mut self, store: StoreId, claim: ClaimId, until: Moment) {
        self.stores.note_kept(store, self.terms.now());
        for id in self.grants.kept(claim, until) {
            self.agenda.push(Task::Announce(id));
        }
    }
}

pub fn send_keeps(grant: &Grant, claims: &mut Claims, stores: &mut Stores) {
    for &claim in grant.claims() {
        // The next holder would inherit the longer life in the store.
        claims.forbid_hand_off(claim);
        stores.tell(claims[claim].store(), Command::Keep { claim, until: grant.keep_until() });
    }
}
