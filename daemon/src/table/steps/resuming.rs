//! A grant comes back on a new connection, usually to a new daemon.

use std::time::Duration;

use sidelock_protocol::latest::{ErrorKind, LossReason, Moment, Refusal, RequestId, Resume};

use super::{sorted, validity::schedule};
use crate::{
    claim::ClaimId,
    table::{
        ConnectionId, LockName,
        parts::{
            Parts,
            agenda::{Agenda, Task},
            claims::Claims,
            connections::Connections,
            grants::{Grant, Grants, Pending, Phase},
            owners::Owners,
            queues::Queues,
            quota::Quota,
            requests::Requests,
            stores::Stores,
            terms::Terms,
        },
        ticket::{KeyEntry, Ticket},
    },
};

pub struct Resuming<'a> {
    terms: &'a Terms,
    connections: &'a mut Connections,
    quota: &'a mut Quota,
    owners: &'a mut Owners,
    queues: &'a mut Queues,
    requests: &'a mut Requests,
    claims: &'a mut Claims,
    grants: &'a mut Grants,
    stores: &'a mut Stores,
    agenda: &'a mut Agenda,
}

impl<'a> Resuming<'a> {
    pub fn new(parts: &'a mut Parts) -> Self {
        let Parts {
            terms,
            connections,
            quota,
            owners,
            queues,
            requests,
            claims,
            grants,
            stores,
            agenda,
            ..
        } = parts;
        Self { terms, connections, quota, owners, queues, requests, claims, grants, stores, agenda }
    }

    pub fn resume(
        &mut self,
        connection: ConnectionId,
        request: RequestId,
        resume: Resume,
    ) -> Result<(), Refusal> {
        let (keys, now, limits) = (sorted(resume.keys), self.terms.now(), self.terms.limits());
        let ticket = Ticket::decode(&resume.ticket)
            .filter(|ticket| ticket.entries.len() == keys.len())
            .ok_or_else(|| ErrorKind::Invalid.because("`ticket` is not a ticket for these keys"))?;
        let store = (self.stores.named(ticket.store))
            .ok_or_else(|| ErrorKind::Lost.because("the daemon no longer has the grant's store"))?;
        let locks: Vec<_> = keys.into_iter().map(|key| (store, key)).collect();
        let known =
            locks.iter().zip(&ticket.entries).map(|(lock, entry)| self.known_claim(lock, entry));
        let known = known.collect::<Result<Vec<_>, _>>()?;
        let uid = self.connections[connection].client().uid;
        self.quota.charge(uid, locks.len(), limits.keys_per_user)?;

        let (id, granted) = (self.requests.next_id(), ticket.granted.min(now));
        let safe_until = self.safe_until(granted, resume.valid_ms);
        let mut claims = Vec::new();
        for ((lock, entry), known) in locks.iter().zip(&ticket.entries).zip(known) {
            let claim = known.unwrap_or_else(|| {
                let claim = self.claims.ask_to_resume(
                    lock.clone(),
                    entry,
                    safe_until,
                    connection,
                    self.stores,
                );
                self.queues.add_holder(lock, None, claim, entry.mode());
                claim
            });
            self.claims[claim].join(id);
            claims.push(claim);
        }

        let owner = resume.owner.map(|name| self.owners.enter(connection, name));
        let origin = self.connections.origin(connection, owner);
        let mut grant = Grant::new(origin, &claims, granted, Phase::Resuming);
        let held_out = limits.max_hold.map(|max_hold| granted + max_hold);
        for (end, reason) in
            [(ticket.lease_end, LossReason::Expired), (held_out, LossReason::MaxHold)]
        {
            end.into_iter().for_each(|end| grant.end_by(end, reason));
        }
        if ticket.keep_until > granted {
            grant.set_keep(ticket.keep_until.min(held_out.unwrap_or(Moment::NEVER)));
        }
        let unconfirmed =
            claims.iter().filter(|&&claim| !self.claims[claim].is_confirmed()).count();
        let pending =
            Pending { request, asked: now, deadline: now + self.terms.lease(), handed_off: false };
        self.connections[connection].add_grant(id);
        self.grants.insert(id, grant, pending, unconfirmed);
        schedule(id, self.grants, self.claims, self.stores, self.terms);
        if unconfirmed == 0 {
            self.agenda.push(Task::Announce(id));
        }
        Ok(())
    }

    /// Until when the holder is known to have had its keys: by its ticket, or by its own word.
    fn safe_until(&self, granted: Moment, valid_ms: Option<u64>) -> Moment {
        let longest = self.terms.longest_validity();
        let vouched = valid_ms.map(|ms| self.terms.now() + longest.min(Duration::from_millis(ms)));
        (granted + longest).max(vouched.unwrap_or(Moment::BOOT))
    }

    /// The claim is here already if an outer grant has resumed it, or if this daemon gave the grant.
    fn known_claim(
        &mut self,
        lock: &LockName,
        entry: &KeyEntry,
    ) -> Result<Option<ClaimId>, Refusal> {
        let Some(id) = self.claims.with_proof(lock, &entry.proof(), self.terms.now()) else {
            return Ok(None);
        };
        let claim = &self.claims[id];
        if claim.token() == entry.token && claim.grants().any(|id| self.grants[id].is_live()) {
            return Ok(Some(id));
        }
        Err(ErrorKind::Lost.because(format!("the grant on {} has ended", lock.1)))
    }

    /// Says whether the claim was one to resume.
    pub fn claimed(&mut self, id: ClaimId, expires: Moment) -> bool {
        let claim = self.claims.get_mut(id);
        let Some(claim) = claim.filter(|claim| !claim.is_confirmed() && claim.request().is_none())
        else {
            return false;
        };
        claim.confirm_resume(expires);
        for grant in claim.grants().filter(|&grant| self.grants.answered(grant)) {
            self.agenda.push(Task::Announce(grant));
        }
        true
    }
}
