//! The end of a connection, and of the daemon.

use sidelock_protocol::{GrantId, LossReason, Scope};

use super::{ConnectionId, Table, state::Grant};

impl Table {
    pub(super) fn detach(&mut self, connection: ConnectionId) {
        for id in self.drop_waits(connection) {
            // No validity that the client was told reaches further than this.
            self.end_by(id, self.now + self.lease, LossReason::Unrenewed);
        }
    }

    pub(super) fn close(&mut self, connection: ConnectionId) {
        // Inner grants first, or each of many re-entries would search through the others.
        for id in self.drop_waits(connection).into_iter().rev() {
            self.end_grant(id, false);
        }
        self.connections.remove(&connection);
    }

    /// Ends the connection's waits without an answer, and returns its grants.
    fn drop_waits(&mut self, connection: ConnectionId) -> Vec<GrantId> {
        let Some(known) = self.connections.get(&connection) else {
            return Vec::new();
        };
        let grants = known.grants.iter().copied().collect();
        for id in known.waiting.values().copied().collect::<Vec<_>>() {
            self.remove_waiter(id);
        }
        grants
    }

    pub(super) fn stop(&mut self) {
        self.stopping = true;
        for connection in self.connections.keys().copied().collect::<Vec<_>>() {
            for id in self.drop_waits(connection) {
                if self.ends_with_daemon(&self.grants[id]) {
                    self.lose(id, LossReason::Stopping);
                }
            }
        }
    }

    fn ends_with_daemon(&self, grant: &Grant) -> bool {
        self.stores[grant.store.0].scope == Scope::Host
    }

    /// After `Input::Stop`: whether exiting now would free a key whose holder may still run.
    pub fn holds_up_stop(&self) -> bool {
        self.grants.values().any(|grant| grant.is_in_use() && self.ends_with_daemon(grant))
    }
}
