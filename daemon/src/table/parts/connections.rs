//! What each connection waits for and holds.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::{Index, IndexMut},
    sync::Arc,
};

use sidelock_protocol::{GrantId, LossReason, Moment, RequestId};

use super::owners::OwnerId;
use crate::{
    by_id::ById,
    table::{Client, ConnectionId, collections::BitSet},
};

/// Lost grants that a connection remembers. A client may leave every fixed lease to run out.
const REMEMBERED_LOSSES: usize = 256;

/// Who asked.
pub struct Origin {
    pub connection: ConnectionId,
    pub client: Arc<Client>,
    pub owner: Option<OwnerId>,
}

/// How a connection is ending, and how far the table has got with that.
#[derive(Clone, Copy)]
pub enum Departure {
    /// Its grants last `until` at most. Those from `next` on have yet to learn that.
    Detached {
        until: Moment,
        next: GrantId,
    },
    Closed,
}

#[derive(Default)]
pub struct Connection {
    client: Arc<Client>,
    wants_tickets: bool,
    waiting: BTreeMap<RequestId, GrantId>,
    grants: BitSet,
    /// That of its latest request, which the next shares if it has the same owner.
    origin: Option<Arc<Origin>>,
    /// The latest grants that were lost and are gone, so that a late release learns why.
    losses: VecDeque<(GrantId, LossReason)>,
    departure: Option<Departure>,
}

impl Connection {
    pub fn client(&self) -> &Arc<Client> {
        &self.client
    }

    pub fn wants_tickets(&self) -> bool {
        self.wants_tickets
    }

    pub fn departure(&self) -> Option<Departure> {
        self.departure
    }

    pub fn waiting(&self, request: RequestId) -> Option<GrantId> {
        self.waiting.get(&request).copied()
    }

    pub fn waits(&self) -> impl DoubleEndedIterator<Item = GrantId> {
        self.waiting.values().copied()
    }

    pub fn add_wait(&mut self, request: RequestId, id: GrantId) {
        self.waiting.insert(request, id);
    }

    pub fn remove_wait(&mut self, request: RequestId) {
        self.waiting.remove(&request);
    }

    pub fn holds(&self, grant: GrantId) -> bool {
        self.grants.contains(grant.0)
    }

    pub fn holds_any(&self) -> bool {
        !self.grants.is_empty()
    }

    pub fn grants_from(&self, first: GrantId) -> impl Iterator<Item = GrantId> {
        self.grants.starting_at(first.0).map(GrantId)
    }

    pub fn add_grant(&mut self, grant: GrantId) {
        self.grants.insert(grant.0);
    }

    pub fn remove_grant(&mut self, grant: GrantId, loss: Option<LossReason>) {
        self.grants.remove(grant.0);
        if let Some(reason) = loss {
            self.losses.truncate(REMEMBERED_LOSSES - 1);
            self.losses.push_front((grant, reason));
        }
    }

    pub fn loss(&self, grant: GrantId) -> Option<LossReason> {
        self.losses.iter().find(|(other, _)| *other == grant).map(|&(_, reason)| reason)
    }
}

#[derive(Default)]
pub struct Connections {
    connections: ById<ConnectionId, Connection>,
    /// Those whose departure has work left, in the order of their turns.
    departing: VecDeque<ConnectionId>,
}

impl Connections {
    pub fn introduce(&mut self, id: ConnectionId, client: Client, wants_tickets: bool) {
        let connection = self.connections.or_default(id);
        (connection.client, connection.wants_tickets) = (Arc::new(client), wants_tickets);
        connection.origin = None;
    }

    pub fn get(&self, id: ConnectionId) -> Option<&Connection> {
        self.connections.get(id)
    }

    pub fn get_mut(&mut self, id: ConnectionId) -> Option<&mut Connection> {
        self.connections.get_mut(id)
    }

    pub fn is_open(&self, id: ConnectionId) -> bool {
        self.get(id).is_some_and(|connection| connection.departure.is_none())
    }

    pub fn all(&self) -> impl Iterator<Item = &Connection> {
        self.connections.iter().map(|(_, connection)| connection)
    }

    pub fn origin(&mut self, connection: ConnectionId, owner: Option<OwnerId>) -> Arc<Origin> {
        let Connection { client, origin, .. } = &mut self[connection];
        origin.take_if(|latest| latest.owner != owner);
        let new = || Arc::new(Origin { connection, client: client.clone(), owner });
        origin.get_or_insert_with(new).clone()
    }

    /// Starts a departure, whose turn is next. Nothing follows a close.
    pub fn depart(&mut self, id: ConnectionId, departure: Departure) {
        if let Some(connection) = self.connections.get_mut(id)
            && !matches!(connection.departure, Some(Departure::Closed))
        {
            connection.departure = Some(departure);
            self.departing.push_front(id);
        }
    }

    pub fn are_departing(&self) -> bool {
        !self.departing.is_empty()
    }

    pub fn next_departing(&mut self) -> Option<ConnectionId> {
        self.departing.pop_front()
    }

    pub fn depart_later(&mut self, id: ConnectionId, departure: Departure) {
        self.connections[id].departure = Some(departure);
        self.departing.push_back(id);
    }

    pub fn remove(&mut self, id: ConnectionId) {
        self.connections.remove(id);
    }
}

impl Index<ConnectionId> for Connections {
    type Output = Connection;

    #[track_caller]
    fn index(&self, id: ConnectionId) -> &Connection {
        &self.connections[id]
    }
}

impl IndexMut<ConnectionId> for Connections {
    #[track_caller]
    fn index_mut(&mut self, id: ConnectionId) -> &mut Connection {
        &mut self.connections[id]
    }
}
