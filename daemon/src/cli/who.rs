//! `sidelock who`

use std::{iter, path::Path};

use clap::Args;
use sidelock_protocol::{HolderKind, Key, Request, StoreHolder, Target, Whereabouts};

use super::{
    Failure,
    columns::{age_cell, aligned},
    connection::Connection,
    ls, print, print_json,
};
use crate::text::escaped;

/// Ask the store who holds a key, on any host
#[derive(Args)]
pub struct Who {
    /// The key, such as shipment:1
    key: Key,
    /// A store of the daemon's config, in place of the default one
    #[arg(long, value_name = "NAME")]
    store: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Who {
    pub fn run(self, socket: &Path) -> Result<(), Failure> {
        let request = Request::Who(Target { key: self.key, store: self.store });
        let found: Whereabouts = Connection::open(socket)?.ask_store(&request)?;
        if self.json {
            return print_json(&found);
        }
        let Whereabouts { local, holders } = found;
        let mut facts: Vec<_> = holders.iter().map(describe).collect();
        if facts.is_empty() {
            facts.push("is free in the store".into());
        }
        for fact in facts {
            print(format!("{} {}\n", escaped(local.key.as_str()), escaped(&fact)))?;
        }
        if local.waiters > 0 || !local.holders.is_empty() {
            print("\nOn this host:\n")?;
            print(aligned(iter::once(ls::heading()).chain(ls::rows(&local))))?;
        }
        Ok(())
    }
}

fn describe(holder: &StoreHolder) -> String {
    let name = &holder.name;
    let who = match holder.kind {
        HolderKind::Sidelock => format!("is held by sidelock on host {name}"),
        HolderKind::Redisson => format!("is held by Redisson client {name}"),
        HolderKind::Foreign => format!("is taken by something else: {name}"),
    };
    match holder.ttl_ms {
        Some(left) => format!("{who}, with {} of its lease left", age_cell(left)),
        None => who,
    }
}
