//! A grant, from when it is given until it is lost.

use std::{collections::BTreeSet, time::Duration};

use rustc_hash::FxHashMap;
use sidelock_protocol::{ErrorKind, GrantId, Key, LossReason, Moment, RequestId, Token};

use super::validity::{millis, next_wake, renewed_until, schedule, valid_until, warn_at};
use crate::{
    claim::ClaimId,
    table::{
        Answer, ConnectionId, LockName, Observation, Output,
        parts::{
            Parts,
            agenda::{Agenda, Task},
            claims::Claims,
            grants::{Grant, Grants, Phase},
            history::{Entry, Outcome},
            outbox::Outbox,
            owners::Owners,
            queues::Queues,
            receipts::Receipts,
            stores::Stores,
            terms::Terms,
        },
    },
};

pub struct Holding<'a> {
    terms: &'a Terms,
    owners: &'a mut Owners,
    queues: &'a Queues,
    claims: &'a Claims,
    grants: &'a mut Grants,
    receipts: &'a mut Receipts,
    stores: &'a Stores,
    agenda: &'a mut Agenda,
    outbox: &'a mut Outbox,
}

impl<'a> Holding<'a> {
    pub fn new(parts: &'a mut Parts) -> Self {
        let Parts {
            terms, owners, queues, claims, grants, receipts, stores, agenda, outbox, ..
        } = parts;
        Self { terms, owners, queues, claims, grants, receipts, stores, agenda, outbox }
    }

    pub fn check(&mut self, connection: ConnectionId, request: RequestId, ids: &[GrantId]) {
        let valid_ms =
            |grant| millis(valid_until(grant, self.claims, self.terms).since(self.terms.now()));
        let is_held = |grant: &&Grant| {
            grant.origin().connection == connection && grant.phase() == Phase::Held
        };
        // Remembered, or naming a large batch many times would cost the square of the limit.
        let mut batches = FxHashMap::default();
        let answers = ids.iter().map(|&id| match self.grants.get(id).filter(is_held) {
            Some(grant) if grant.claims().len() == 1 => valid_ms(grant),
            Some(grant) => *batches.entry(id).or_insert_with(|| valid_ms(grant)),
            None => 0,
        });
        let answer = Answer::Checked(answers.collect());
        self.outbox.reply(connection, request, answer);
    }

    pub fn wake(&mut self, id: GrantId) {
        let (Some(grant), now) = (self.grants.get(id), self.terms.now()) else {
            return;
        };
        match (grant.phase(), grant.end()) {
            (Phase::Lost(_) | Phase::Kept, _) => self.agenda.push(Task::End(id)),
            (Phase::Confirming, _) => {
                match next_wake(id, self.grants, self.claims, self.stores, self.terms) {
                    Some(later) if later > now => self.grants.wake_at(id, later),
                    _ => {
                        let problem = "the store did not confirm `keep_ms` in time";
                        self.agenda.push(Task::Refuse(id, ErrorKind::Unavailable.because(problem)));
                    }
                }
            }
            (_, Some((end, reason))) if end <= now => self.lose(id, reason),
            (Phase::Held, _) if renewed_until(grant, self.claims, self.terms) > now => {
                if warn_at(grant, self.terms) <= now {
                    let (client, held) =
                        (grant.origin().client.clone(), now.since(grant.granted()));
                    let key = first_key(grant, self.claims);
                    self.outbox.push(Output::HeldLong { key, client, held });
                    self.grants[id].mark_warned_of();
                }
                schedule(id, self.grants, self.claims, self.stores, self.terms);
            }
            _ => self.lose(id, LossReason::Unrenewed),
        }
    }

    pub fn dropped(&mut self, claim: ClaimId) {
        let claims = self.claims;
        for id in claims.get(claim).into_iter().flat_map(|claim| claim.grants()) {
            self.lose(id, LossReason::Dropped);
            // A ticket is the client's own word until the store confirms it.
            if !claims[claim].is_confirmed() {
                self.void_keep(id);
            }
        }
    }

    /// Tells the holder. Its keys stay taken while it stops: until it releases, or its grace ends.
    fn lose(&mut self, id: GrantId, reason: LossReason) {
        let grant = &self.grants[id];
        let connection = grant.origin().connection;
        match (grant.phase(), self.grants.pending(id)) {
            (Phase::Lost(_) | Phase::Kept, _) => return,
            (Phase::Confirming, _) => {
                let problem = format!("the keys were lost before they could be granted: {reason}");
                return self.agenda.push(Task::Refuse(id, ErrorKind::Unavailable.because(problem)));
            }
            (_, Some(resume)) => {
                let refusal = ErrorKind::Lost.because(format!("the grant was lost: {reason}"));
                self.outbox.reply(connection, resume.request, Answer::Refused(refusal));
            }
            (_, None) => self.outbox.push(Output::Lost { connection, grant: id, reason }),
        }
        let (key, client) = (first_key(grant, self.claims), grant.origin().client.clone());
        self.outbox.observe(Observation::Lost { key, client, reason });
        note_end(
            grant,
            Outcome::Lost(reason),
            self.terms.now(),
            self.claims,
            self.owners,
            self.outbox,
        );
        stop_holding(id, grant, self.claims, self.owners, self.agenda);
        let grace = match reason {
            LossReason::Expired => Duration::ZERO,
            LossReason::MaxHold => self.terms.max_hold_notice() + self.terms.grace(),
            _ => self.terms.grace(),
        };
        self.grants.set_phase(id, Phase::Lost(reason));
        self.grants.wake_at(id, self.terms.now() + grace);
    }

    pub fn force(
        &mut self,
        connection: ConnectionId,
        request: RequestId,
        lock: LockName,
        tokens: &BTreeSet<Token>,
    ) {
        let (claims, queue) = (self.claims, self.queues.get(&lock));
        let holders = queue.into_iter().flat_map(|queue| queue.holders());
        let holders = Vec::from_iter(holders.filter(|&id| tokens.contains(&claims[id].token())));
        if holders.is_empty() {
            self.outbox.reply(connection, request, Answer::Forced);
        } else {
            self.receipts.add(connection, request, Answer::Forced, &holders);
        }
        for id in holders.into_iter().flat_map(|claim| claims[claim].grants()) {
            self.lose(id, LossReason::Forced);
            if self.grants[id].phase() != Phase::Confirming {
                self.void_keep(id);
            }
        }
    }

    fn void_keep(&mut self, id: GrantId) {
        self.grants[id].set_keep(Moment::BOOT);
        schedule(id, self.grants, self.claims, self.stores, self.terms);
    }

    /// The daemon is stopping.
    pub fn lose_what_ends_with_daemon(&mut self) {
        let doomed = self
            .grants
            .all()
            .filter(|(_, grant)| ends_with_daemon(grant, self.claims, self.stores));
        for id in doomed.map(|(id, _)| id).collect::<Vec<_>>() {
            self.lose(id, LossReason::Stopping);
        }
    }
}

/// Whether exiting now would free a key whose holder may still run.
pub fn ends_with_daemon(grant: &Grant, claims: &Claims, stores: &Stores) -> bool {
    grant.phase() != Phase::Kept && stores.ends_with_daemon(claims[grant.claims()[0]].store())
}

pub fn first_key(grant: &Grant, claims: &Claims) -> Key {
    claims[grant.claims()[0]].key().clone()
}

/// One for each of its keys.
pub fn entries<'a>(
    grant: &'a Grant,
    outcome: Outcome,
    lasted: Duration,
    claims: &'a Claims,
    owners: &'a Owners,
) -> impl Iterator<Item = Entry<'a>> {
    grant.claims().iter().map(move |&claim| {
        let (claim, origin) = (&claims[claim], grant.origin());
        let owner = origin.owner.map(|owner| owners.name(owner));
        let (lock, mode, token) = (claim.lock(), claim.mode(), Some(claim.token()));
        Entry { lock, client: &origin.client, owner, mode, token, lasted, outcome }
    })
}

/// Counts and remembers a grant whose holder has had it until now.
pub fn note_end(
    grant: &Grant,
    outcome: Outcome,
    now: Moment,
    claims: &Claims,
    owners: &Owners,
    outbox: &mut Outbox,
) {
    let held = now.since(grant.granted());
    if grant.phase() == Phase::Held {
        outbox.observe(Observation::Ended { key: first_key(grant, claims), held });
    }
    entries(grant, outcome, held, claims, owners).for_each(|entry| outbox.remember(now, entry));
}

/// Takes a grant out of its present phase. The caller gives it the next one.
pub fn stop_holding(
    id: GrantId,
    grant: &Grant,
    claims: &Claims,
    owners: &mut Owners,
    agenda: &mut Agenda,
) {
    if let Some(owner) = grant.origin().owner.filter(|_| grant.phase() == Phase::Held) {
        for &claim in grant.claims() {
            let lock = &claims[claim].lock();
            if owners.unhold(owner, lock, claim) {
                owners.requests_for(owner, lock).for_each(|id| agenda.push(Task::Replan(id)));
            }
        }
    }
    agenda.news_of(id);
}
