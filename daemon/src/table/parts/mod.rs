//! The table's state. Each part keeps its fields to itself, and refers to the others by id.

pub mod agenda;
pub mod attempt;
pub mod backlog;
pub mod claim;
pub mod claims;
pub mod connections;
pub mod grants;
pub mod history;
pub mod outbox;
pub mod owners;
mod proofs;
pub mod queues;
pub mod quota;
pub mod receipts;
pub mod requests;
pub mod stores;
pub mod terms;

/// What the steps borrow from.
pub struct Parts {
    pub terms: terms::Terms,
    pub connections: connections::Connections,
    pub quota: quota::Quota,
    pub owners: owners::Owners,
    pub queues: queues::Queues,
    pub requests: requests::Requests,
    pub claims: claims::Claims,
    pub grants: grants::Grants,
    pub receipts: receipts::Receipts,
    pub stores: stores::Stores,
    pub agenda: agenda::Agenda,
    pub outbox: outbox::Outbox,
}

impl Parts {
    pub fn new(terms: terms::Terms, stores: stores::Stores) -> Self {
        Self {
            terms,
            connections: Default::default(),
            quota: Default::default(),
            owners: Default::default(),
            queues: queues::Queues::new(stores.count()),
            requests: Default::default(),
            claims: Default::default(),
            grants: Default::default(),
            receipts: Default::default(),
            stores,
            agenda: Default::default(),
            outbox: Default::default(),
        }
    }

    /// Nothing is remembered of past keys.
    #[cfg(test)]
    #[track_caller]
    pub fn assert_empty(&self) {
        let parts = [
            ("quota", self.quota.is_empty()),
            ("owners", self.owners.is_empty()),
            ("queues", self.queues.is_empty()),
            ("requests", self.requests.count() == 0 && self.requests.next_timer().is_none()),
            ("claims", self.claims.is_empty()),
            ("grants", self.grants.is_empty()),
            ("receipts", self.receipts.is_empty()),
            ("agenda", self.agenda.is_empty()),
            ("backlogs", self.stores.have_no_backlog()),
            ("departures", !self.connections.are_departing()),
        ];
        assert!(parts.iter().all(|&(_, empty)| empty), "the table is not empty: {parts:?}");
    }
}
