//! Where the daemon's counts go.

use sidelock_protocol::Activity;

pub use crate::table::Observation;

/// Called on the lock path, so it must be quick and its memory bounded.
pub trait Observer: Send {
    fn observe(&mut self, observation: &Observation);

    /// For the reply to `status`.
    fn activity(&self) -> Option<Activity>;
}
