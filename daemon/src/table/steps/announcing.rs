//! A client is told of its new or resumed grant, and holds it from then on.

use bytes::Bytes;
use sidelock_protocol::{ErrorKind, GrantId, Granted, Moment, Refusal};

use super::{
    granting::send_keeps,
    holding::entries,
    reply_fits,
    validity::{millis, renewed_until, schedule, valid_until},
};
use crate::table::{
    Answer, Observation,
    parts::{
        Parts,
        agenda::{Agenda, Task},
        claims::Claims,
        connections::Connections,
        grants::{Grant, Grants, Pending, Phase},
        history::Outcome,
        outbox::Outbox,
        owners::Owners,
        stores::Stores,
        terms::Terms,
    },
    ticket::Ticket,
};

pub struct Announcing<'a> {
    terms: &'a Terms,
    connections: &'a mut Connections,
    owners: &'a mut Owners,
    claims: &'a mut Claims,
    grants: &'a mut Grants,
    stores: &'a mut Stores,
    agenda: &'a mut Agenda,
    outbox: &'a mut Outbox,
}

impl<'a> Announcing<'a> {
    pub fn new(parts: &'a mut Parts) -> Self {
        let Parts { terms, connections, owners, claims, grants, stores, agenda, outbox, .. } =
            parts;
        Self { terms, connections, owners, claims, grants, stores, agenda, outbox }
    }

    pub fn announce(&mut self, id: GrantId) {
        let Some(pending) = self.grants.pending(id) else {
            return;
        };
        let (granted, outcome) = match self.grants[id].phase() {
            Phase::Resuming => (self.resumed(id, pending), Outcome::Resumed),
            _ => (self.new_grant(id, pending), Outcome::Granted),
        };
        match granted {
            Ok(granted) => {
                let (grant, waited) = (&self.grants[id], self.terms.now().since(pending.asked));
                self.outbox.audit(entries(grant, outcome, waited, self.claims, self.owners));
                let connection = grant.origin().connection;
                self.outbox.reply(connection, pending.request, Answer::Granted(granted));
                self.start_holding(id);
            }
            Err(task) => self.agenda.push(task),
        }
    }

    fn new_grant(&mut self, id: GrantId, pending: Pending) -> Result<Granted, Task> {
        let now = self.terms.now();
        self.grants[id].restart(now);
        let grant = &self.grants[id];
        if !self.connections.is_open(grant.origin().connection) {
            return Err(Task::Abandon(id));
        }
        if renewed_until(grant, self.claims, self.terms) <= now {
            let problem = "the store's lease was about to end before the keys could be granted";
            return Err(Task::Refuse(id, ErrorKind::Unavailable.because(problem)));
        }
        let granted = self.describe(id, pending.asked).map_err(|why| Task::Refuse(id, why))?;
        let connection = &mut self.connections[grant.origin().connection];
        connection.remove_wait(pending.request);
        connection.add_grant(id);
        self.outbox.observe(Observation::Granted {
            key: self.claims[grant.claims()[0]].key().clone(),
            waited: now.since(pending.asked),
            handed_off: pending.handed_off,
        });
        Ok(granted)
    }

    fn resumed(&mut self, id: GrantId, pending: Pending) -> Result<Granted, Task> {
        let (grant, now) = (&self.grants[id], self.terms.now());
        let is_valid = renewed_until(grant, self.claims, self.terms) > now
            && grant.end().is_none_or(|(end, _)| end > now);
        let granted = self.describe(id, pending.asked).ok().filter(|_| is_valid);
        // Waking it loses it, for the reason that applies.
        let granted = granted.ok_or(Task::Wake(id))?;
        if grant.keep_until() > now {
            send_keeps(grant, self.claims, self.stores);
        }
        Ok(granted)
    }

    fn describe(&self, id: GrantId, asked: Moment) -> Result<Granted, Refusal> {
        let grant = &self.grants[id];
        let claims = grant.claims().iter().map(|&claim| &self.claims[claim]);
        let ticket = self.ticket_for(grant);
        reply_fits(claims.clone().map(|claim| claim.key()), ticket.as_ref().map_or(0, Bytes::len))?;
        Ok(Granted {
            grant: id,
            tokens: claims.map(|claim| (claim.key().clone(), claim.token())).collect(),
            valid_ms: millis(valid_until(grant, self.claims, self.terms).since(asked)),
            grace_ms: grant.fixed_lease_end().map_or(millis(self.terms.grace()), |_| 0),
            ticket,
        })
    }

    fn ticket_for(&self, grant: &Grant) -> Option<Bytes> {
        self.connections.get(grant.origin().connection).filter(|known| known.wants_tickets())?;
        let entries = grant.claims().iter().map(|&claim| self.claims[claim].ticket_entry());
        let ticket = Ticket {
            store: self.stores.name(self.claims[grant.claims()[0]].store()),
            granted: grant.granted(),
            lease_end: grant.fixed_lease_end(),
            keep_until: grant.keep_until(),
            entries: entries.collect::<Option<_>>()?,
        };
        Some(ticket.encode())
    }

    fn start_holding(&mut self, id: GrantId) {
        self.grants.set_phase(id, Phase::Held);
        let grant = &self.grants[id];
        if let Some(owner) = grant.origin().owner {
            for &claim in grant.claims() {
                let lock = &self.claims[claim].lock();
                if self.owners.hold(owner, lock, claim) {
                    let requests = self.owners.requests_for(owner, lock);
                    requests.for_each(|request| self.agenda.push(Task::Replan(request)));
                }
            }
        }
        self.agenda.news_of(id);
        schedule(id, self.grants, self.claims, self.stores, self.terms);
    }
}
