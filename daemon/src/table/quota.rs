//! Held and awaited keys, counted by user id so that more connections gain nothing.

use sidelock_protocol::{ErrorKind, Refusal};

use super::Table;

impl Table {
    /// Counts keys against their user's limit, until `refund`.
    pub(super) fn charge(&mut self, uid: u32, keys: usize) -> Result<(), Refusal> {
        let limit = self.limits.keys_per_user;
        if self.usage.get(&uid).unwrap_or(&0) + keys > limit {
            return Err(ErrorKind::Limit.because(format!(
                "user {uid} would be over the limit of {limit} held or awaited keys"
            )));
        }
        *self.usage.entry(uid).or_default() += keys;
        Ok(())
    }

    pub(super) fn refund(&mut self, uid: u32, keys: usize) {
        if let Some(used) = self.usage.get_mut(&uid) {
            *used -= keys;
            if *used == 0 {
                self.usage.remove(&uid);
            }
        }
    }
}
