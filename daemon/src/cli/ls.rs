//! `sidelock ls`

use std::path::Path;

use clap::Args;
use serde::Serialize;
use sidelock_protocol::{Holder, HolderState, Lock};

use super::{
    Failure,
    columns::{age_cell, aligned},
    connection::Connection,
    print, print_json,
};

/// List the keys that are held or awaited on this host
#[derive(Args)]
pub struct Ls {
    /// Only keys that start with this
    prefix: Option<String>,
    /// Only this store of the daemon's config
    #[arg(long, value_name = "NAME")]
    store: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listed<'a> {
    store: &'a str,
    #[serde(flatten)]
    lock: Lock,
}

impl Ls {
    pub fn run(self, socket: &Path) -> Result<(), Failure> {
        let mut daemon = Connection::open(socket)?;
        let stores = match self.store {
            Some(store) => vec![store],
            None => daemon.status()?.stores.into_iter().map(|store| store.name).collect(),
        };
        let mut listed = Vec::new();
        for store in &stores {
            let locks = daemon.list(store, self.prefix.as_deref(), usize::MAX)?.locks;
            listed.extend(locks.into_iter().map(|lock| Listed { store, lock }));
        }
        if self.json {
            return print_json(&listed);
        }
        let mut table = vec![(heading(), "STORE")];
        for Listed { store, lock } in &listed {
            table.extend(rows(lock).into_iter().map(|row| (row, *store)));
        }
        print(aligned(table.into_iter().map(|(mut row, store)| {
            row.extend((stores.len() > 1).then(|| store.into()));
            row
        })))
    }
}

pub fn heading() -> Vec<String> {
    ["KEY", "STATE", "CLIENT", "PID", "OWNER", "AGE", "TOKEN", "WAITERS"].map(Into::into).into()
}

/// A row for each holder, or one for a key that this host only waits for.
pub fn rows(lock: &Lock) -> Vec<Vec<String>> {
    let row = |middle: [String; 6]| {
        [lock.key.to_string()].into_iter().chain(middle).chain([lock.waiters.to_string()]).collect()
    };
    if lock.holders.is_empty() {
        return vec![row(["awaited", "-", "-", "-", "-", "-"].map(Into::into))];
    }
    lock.holders.iter().map(holder_cells).map(row).collect()
}

fn holder_cells(holder: &Holder) -> [String; 6] {
    let state = match holder.state {
        HolderState::Held if holder.mode == "exclusive" => "held",
        HolderState::Held => &holder.mode,
        HolderState::Kept => "kept",
        HolderState::Lost => "lost",
    };
    let or_dash = |text: &str| if text.is_empty() { "-" } else { text }.to_owned();
    [
        state.into(),
        or_dash(&holder.client),
        holder.pid.to_string(),
        or_dash(holder.owner.as_deref().unwrap_or_default()),
        age_cell(holder.age_ms),
        holder.token.to_string(),
    ]
}
