//! The Lua scripts, and what they answer.

use std::sync::LazyLock;

use redis::{Cmd, Value, from_redis_value};
use sidelock_protocol::{HolderKind, StoreHolder};

use super::layout::host_in;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Script {
    Claim,
    Renew,
    Resume,
    Inspect,
}

macro_rules! lua {
    ($($name:literal),*) => { concat!($(include_str!(concat!("lua/", $name, ".lua"))),*) };
}

const SOURCES: [&str; 4] = [
    lua!("base", "quick", "common", "survey", "queue", "claim"),
    lua!("base", "common", "renew"),
    lua!("base", "common", "resume"),
    lua!("base", "common", "survey", "inspect"),
];

static HASHES: LazyLock<[String; 4]> =
    LazyLock::new(|| SOURCES.map(|source| redis::Script::new(source).get_hash().to_owned()));

/// The scripts that one connection has sent in full. `EVAL` caches a script where it is needed,
/// which `SCRIPT LOAD` through a proxy may not.
#[derive(Default)]
pub struct Loaded([bool; 4]);

impl Loaded {
    pub fn begin_call(&mut self, script: Script, command: &mut Cmd) {
        let index = script as usize;
        if std::mem::replace(&mut self.0[index], true) {
            command.arg("EVALSHA").arg(&HASHES[index]);
        } else {
            command.arg("EVAL").arg(SOURCES[index]);
        }
    }
}

/// Why a claim was not granted.
pub struct Obstacle {
    kind: String,
    name: String,
    /// Orders the places of one queue.
    pub arrival: u64,
    /// When the obstacle would run out by itself; negative for never.
    pub ends_in_ms: i64,
}

impl Obstacle {
    pub fn read(value: Value) -> Option<Self> {
        let (kind, name, arrival, ends_in_ms) = from_redis_value(value).ok()?;
        Some(Self { kind, name, arrival, ends_in_ms })
    }

    /// The holders' number of permits, if the claim gave another.
    pub fn other_permits(&self) -> Option<u32> {
        self.name.parse().ok().filter(|_| self.kind == "permits")
    }

    pub fn is_holder(&self) -> bool {
        self.kind != "queued"
    }

    /// Completes "held by …".
    pub fn describe(&self) -> String {
        match (self.kind.as_str(), host_in(&self.name)) {
            ("sidelock", Some(host)) => format!("host {host}"),
            ("queued", Some(host)) => format!("host {host} (next in line)"),
            ("queued", None) => "a Redisson client (next in line)".into(),
            ("redisson", _) => format!("Redisson client {}", self.name),
            _ => format!("another program (a Redis {})", self.name),
        }
    }
}

pub fn read_holders(value: Value) -> Option<Vec<StoreHolder>> {
    let (kind, names, ttls): (String, Vec<String>, Vec<i64>) = from_redis_value(value).ok()?;
    let holders = names.into_iter().enumerate().map(|(index, name)| {
        let (kind, name) = match kind.as_str() {
            "sidelock" => (HolderKind::Sidelock, host_in(&name).unwrap_or_default().into()),
            "redisson" => (HolderKind::Redisson, name),
            _ => (HolderKind::Foreign, format!("a Redis {name}")),
        };
        let ttl_ms = ttls.get(index).or(ttls.first()).and_then(|&ttl| ttl.try_into().ok());
        StoreHolder { kind, name, ttl_ms }
    });
    Some(holders.collect())
}
