//! The keys and values in etcd. Daemons of every version must agree on them.

use etcd_client::KeyValue;
use sidelock_protocol::{HolderKind, Key, StoreHolder, limits::RESERVED_PREFIX};

use crate::store::queued::{Mark, Occupant, Secret};

#[derive(Clone)]
pub struct Layout {
    /// Empty, or ends with a slash.
    prefix: String,
    host: String,
}

pub struct Seat {
    /// The start of the path of every entry in the line.
    pub line: String,
    pub path: String,
    /// `sidelock:<owner>:<host>`
    pub value: String,
}

impl Layout {
    pub fn new(root: &str, host: String) -> Self {
        Self { prefix: if root.is_empty() { String::new() } else { format!("{root}/") }, host }
    }

    /// A key that is no lock's.
    pub fn probe(&self) -> String {
        format!("{}{RESERVED_PREFIX}", self.prefix)
    }

    pub fn line(&self, key: &Key) -> String {
        format!("{}{key}/", self.prefix)
    }

    pub fn seat(&self, key: &Key, Mark { secret, owner }: Mark) -> Seat {
        let line = self.line(key);
        let value = format!("{RESERVED_PREFIX}{}:{}", hex::encode(owner), self.host);
        Seat { path: format!("{line}{}", hex::encode(secret)), line, value }
    }
}

/// The path and create revision of each entry in the line, oldest first. What lies deeper belongs
/// to other locks: `a/b/1` is in the line of `a/b`, not that of `a`.
pub fn entries<'a>(line: &str, keys: &'a [KeyValue]) -> Vec<(&'a str, i64)> {
    let entry = |key: &'a KeyValue| {
        let path = key.key_str().ok()?;
        (!path.strip_prefix(line)?.contains('/')).then_some((path, key.create_revision()))
    };
    let mut entries: Vec<_> = keys.iter().filter_map(entry).collect();
    entries.sort_by_key(|&(_, revision)| revision);
    entries
}

pub fn secret_in(path: &[u8]) -> Option<Secret> {
    hex::decode(path.rsplit(|&byte| byte == b'/').next()?).ok()?.try_into().ok()
}

pub fn occupant(entry: &KeyValue) -> Occupant {
    let ours = entry.value_str().ok().and_then(|value| value.strip_prefix(RESERVED_PREFIX));
    let (kind, name) = match ours.and_then(|rest| rest.split_once(':')) {
        Some((_, host)) => (HolderKind::Sidelock, host.to_owned()),
        None => (HolderKind::Foreign, String::from_utf8_lossy(entry.key()).into_owned()),
    };
    Occupant { holder: StoreHolder { kind, name, ttl_ms: None }, is_lock: entry.lease() != 0 }
}
