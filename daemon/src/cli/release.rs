//! `sidelock release --force`

use std::path::Path;

use clap::Args;
use sidelock_protocol::{Forced, Key, Request, Target};

use super::{Exit, Failure, connection::Connection, print};
use crate::text::escaped;

/// Take a lock from its holder, on any host
///
/// Only root and the daemon's own user may. A holder on this host is told, and has its grace to
/// stop. A holder on another host learns of it at its next renewal, and may work on until then.
/// Nothing that is not a lock is ever deleted.
#[derive(Args)]
pub struct Release {
    /// The key, such as shipment:1
    key: Key,
    /// Required: the holder may be in the middle of its work
    #[arg(long)]
    force: bool,
    /// A store of the daemon's config, in place of the default one
    #[arg(long, value_name = "NAME")]
    store: Option<String>,
}

impl Release {
    pub fn run(self, socket: &Path) -> Result<(), Failure> {
        let Self { key, force, store } = self;
        if !force {
            return Err(Exit::Usage.because(format!(
                "the holder of {key} may still be working; see it with `sidelock who`, and add \
                 --force to take its lock"
            )));
        }
        let request = Request::Force(Target { key: key.clone(), store });
        let Forced { released } = Connection::open(socket)?.ask_store(&request)?;
        let outcome = if released { "released" } else { "nobody held" };
        print(format!("{outcome} {}\n", escaped(key.as_str())))
    }
}
