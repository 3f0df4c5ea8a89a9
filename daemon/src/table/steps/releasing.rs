//! The end of a grant: its claims go to the next local request, or back to the store.

use sidelock_protocol::{ErrorKind, GrantId, LossReason, Moment, Refusal, RequestId};
use smallvec::SmallVec;

use super::holding::{entries, first_key, note_end, stop_holding};
use crate::{
    claim::{ClaimId, Command},
    table::{
        Answer, ConnectionId, Observation,
        parts::{
            Parts,
            agenda::{Agenda, Task},
            claims::Claims,
            connections::Connections,
            grants::{Grants, Phase},
            history::{Entry, Outcome},
            outbox::Outbox,
            owners::Owners,
            queues::Queues,
            quota::Quota,
            receipts::Receipts,
            stores::Stores,
            terms::Terms,
        },
    },
};

fn lost(id: GrantId, reason: LossReason) -> Refusal {
    ErrorKind::Lost.because(format!("grant {id} was lost before its release: {reason}"))
}

pub struct Releasing<'a> {
    terms: &'a Terms,
    connections: &'a mut Connections,
    quota: &'a mut Quota,
    owners: &'a mut Owners,
    queues: &'a mut Queues,
    claims: &'a mut Claims,
    grants: &'a mut Grants,
    receipts: &'a mut Receipts,
    stores: &'a mut Stores,
    agenda: &'a mut Agenda,
    outbox: &'a mut Outbox,
}

impl<'a> Releasing<'a> {
    pub fn new(parts: &'a mut Parts) -> Self {
        let Parts {
            terms,
            connections,
            quota,
            owners,
            queues,
            claims,
            grants,
            receipts,
            stores,
            agenda,
            outbox,
            ..
        } = parts;
        Self {
            terms,
            connections,
            quota,
            owners,
            queues,
            claims,
            grants,
            receipts,
            stores,
            agenda,
            outbox,
        }
    }

    pub fn release(
        &mut self,
        connection: ConnectionId,
        request: RequestId,
        id: GrantId,
        waive_keep: bool,
        wait: bool,
    ) -> Result<(), Refusal> {
        let known = &self.connections[connection];
        let answer = match known.holds(id).then(|| self.grants[id].phase()) {
            Some(Phase::Held) => Answer::Done,
            Some(Phase::Lost(reason)) => Answer::Refused(lost(id, reason)),
            _ => {
                let unknown = || {
                    ErrorKind::Invalid.because(format!("this connection does not hold grant {id}"))
                };
                return Err(known.loss(id).map_or_else(unknown, |reason| lost(id, reason)));
            }
        };
        let freed = self.end_grant(id, waive_keep, answer == Answer::Done);
        if freed.is_empty() || !wait {
            self.outbox.reply(connection, request, answer);
        } else {
            self.receipts.add(connection, request, answer, &freed);
        }
        Ok(())
    }

    /// Ends a grant that its holder has not released.
    pub fn end(&mut self, id: GrantId) {
        if self.grants.get(id).is_some() {
            self.end_grant(id, false, false);
        }
    }

    /// Ends a grant if its client has not heard of it.
    pub fn withdraw(&mut self, id: GrantId, refusal: Option<Refusal>) {
        let grant = self.grants.get(id).filter(|grant| grant.phase() == Phase::Confirming);
        let Some((grant, pending)) = grant.zip(self.grants.pending(id)) else {
            return;
        };
        let connection = grant.origin().connection;
        if let Some(known) = self.connections.get_mut(connection) {
            known.remove_wait(pending.request);
        }
        let now = self.terms.now();
        let (outcome, waited) = (Outcome::of_wait(&refusal), now.since(pending.asked));
        for entry in entries(grant, outcome, waited, self.claims, self.owners) {
            self.outbox.remember(now, Entry { token: None, ..entry });
        }
        if let Some(refusal) = refusal {
            let key = first_key(grant, self.claims);
            self.outbox.observe(Observation::Refused { key, error: refusal.error });
            self.outbox.reply(connection, pending.request, Answer::Refused(refusal));
        }
        self.end_grant(id, true, false);
    }

    /// Takes the grant from its holder, and returns the claims that this freed.
    ///
    /// Only a holder that released may `hand_off`. Any other could still resume the claim.
    fn end_grant(
        &mut self,
        id: GrantId,
        waive_keep: bool,
        hand_off: bool,
    ) -> SmallVec<[ClaimId; 1]> {
        let grant = &self.grants[id];
        let phase = grant.phase();
        if matches!(phase, Phase::Held | Phase::Resuming) {
            let outcome = if hand_off { Outcome::Released } else { Outcome::Disconnected };
            note_end(grant, outcome, self.terms.now(), self.claims, self.owners, self.outbox);
        }
        stop_holding(id, grant, self.claims, self.owners, self.agenda);
        if let Some(connection) = self.connections.get_mut(grant.origin().connection)
            && phase != Phase::Kept
        {
            let loss = if let Phase::Lost(reason) = phase { Some(reason) } else { None };
            connection.remove_grant(id, loss);
        }
        let held = if phase == Phase::Kept { &[] } else { grant.claims() };
        let held = SmallVec::<[ClaimId; 1]>::from_slice(held);
        let is_kept = !waive_keep && grant.keep_until() > self.terms.now();
        self.grants.set_phase(id, Phase::Kept);
        let freed = if is_kept {
            held.iter().for_each(|&claim| self.claims[claim].keep_grant());
            self.grants.wake_at(id, self.grants[id].keep_until());
            SmallVec::new()
        } else {
            self.remove(id, hand_off, phase == Phase::Kept)
        };
        held.into_iter().for_each(|claim| self.leave_to_expire(claim));
        freed
    }

    fn remove(&mut self, id: GrantId, hand_off: bool, was_kept: bool) -> SmallVec<[ClaimId; 1]> {
        let grant = self.grants.take(id);
        let origin = grant.origin();
        self.quota.refund(origin.client.uid, grant.claims().len());
        origin.owner.into_iter().for_each(|owner| self.owners.leave(owner));
        let mut freed = SmallVec::new();
        for &claim in grant.claims() {
            if !hand_off {
                self.claims.forbid_hand_off(claim);
            }
            if self.claims[claim].part_from(id, was_kept) {
                self.free(claim, origin.connection);
                freed.push(claim);
            }
        }
        freed
    }

    fn free(&mut self, id: ClaimId, connection: ConnectionId) {
        let (lock, mode) = (self.claims[id].lock(), self.claims[id].mode());
        if self.queues.remove_holder(&lock, id, mode) {
            self.agenda.push(Task::Serve(lock.clone()));
            if self.claims.may_be_handed_off(id, self.terms.now()) {
                return self.agenda.offer_spare(lock, id, connection);
            }
        }
        self.claims.give_back(id, connection, self.stores);
    }

    /// Has the store end a claim that only kept grants have left, in case this daemon is gone by then.
    pub fn leave_to_expire(&mut self, id: ClaimId) {
        let claim = self.claims.get(id).filter(|claim| claim.is_confirmed() && !claim.has_holder());
        let Some(claim) = claim else {
            return;
        };
        let ends = claim.grants().map(|grant| self.grants[grant].keep_until());
        if let Some(at) = ends.max().filter(|&at: &Moment| at > self.terms.now()) {
            self.stores.tell(claim.store(), Command::Expire { claim: id, at });
        }
    }
}
