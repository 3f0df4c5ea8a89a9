//! Connections, and finding the servers. Each runs as a task and reports to the keeper.
//!
//! The `redis` crate packs commands and parses replies. Its connections are not used: they resend
//! commands, outlive a black hole, and cannot leave a sharded channel.

pub mod cluster;
mod connection;
mod connector;
mod link;
pub mod sentinel;

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

pub use connection::{error_text, info_field};
pub use connector::Connector;
pub use link::{Link, LinkEvent, LinkId, NodeId, Role};
use tokio::{
    sync::{mpsc, watch},
    task::AbortHandle,
};

use super::url::Address;

/// How long a server may take over a connection or a reply.
pub const PATIENCE: Duration = Duration::from_secs(2);

/// The master of each range of slots.
pub type Masters = Vec<(RangeInclusive<u16>, Address)>;

pub enum Report {
    Link(LinkId, LinkEvent),
    Masters(Result<Masters, String>),
}

/// What each task is given.
#[derive(Clone)]
pub struct Network {
    pub connector: watch::Receiver<Arc<Connector>>,
    pub reports: mpsc::UnboundedSender<Report>,
}

impl Network {
    fn connector(&self) -> Arc<Connector> {
        self.connector.borrow().clone()
    }

    fn report(&self, report: Report) {
        // The keeper has ended, and this task is about to.
        let _ = self.reports.send(report);
    }
}

/// Ends on drop.
pub struct Task(AbortHandle);

impl Task {
    pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(work).abort_handle())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub fn sole_master(address: Address) -> Masters {
    vec![(0..=u16::MAX, address)]
}

async fn within<T>(
    patience: Duration,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, String> {
    tokio::time::timeout(patience, work).await.unwrap_or_else(|_| Err(silence(patience)))
}

pub fn silence(time: Duration) -> String {
    format!("no answer within {}", crate::text::age(time))
}
