//! `sidelock status`

use std::path::Path;

use clap::Args;
use sidelock_protocol::{Scope, Status, StoreStatus};

use super::{
    Failure,
    columns::{age_cell, aligned},
    connection::Connection,
    print, print_json,
};

/// Show the daemon's state and the health of its stores
#[derive(Args)]
pub struct ShowStatus {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl ShowStatus {
    pub fn run(self, socket: &Path) -> Result<(), Failure> {
        let status = Connection::open(socket)?.status()?;
        if self.json {
            return print_json(&status);
        }
        let mut facts = vec![
            ("daemon", identity(&status)),
            ("socket", socket.display().to_string()),
            ("scope", scope(status.scope).into()),
            ("lease", age_cell(status.lease_ms)),
            ("now", load(&status)),
        ];
        for store in &status.stores {
            facts.push(("store", health(store)));
            facts.extend(store.warnings.iter().map(|warning| ("warning", warning.clone())));
        }
        print(aligned(facts.into_iter().map(|(name, fact)| vec![name.into(), fact])))
    }
}

pub fn identity(status: &Status) -> String {
    let Status { version, host, pid, uptime_ms, .. } = status;
    format!("sidelock {version} on {host}, pid {pid}, up {}", age_cell(*uptime_ms))
}

pub fn load(status: &Status) -> String {
    let Status { connections, grants, keys, waiting, .. } = status;
    format!("connections {connections}, grants {grants}, keys {keys}, waiting {waiting}")
}

pub fn health(store: &StoreStatus) -> String {
    let StoreStatus { name, url, problem, .. } = store;
    match problem {
        Some(problem) => format!("{name} ({url}) is down: {problem}"),
        None if store.scope == Scope::Host => format!("{name} ({url}) is up, for this host only"),
        None => format!("{name} ({url}) is up"),
    }
}

fn scope(scope: Scope) -> &'static str {
    match scope {
        Scope::Host => "host: locks cover this host only",
        Scope::Cluster => "cluster: locks cover every host that uses the store",
    }
}
