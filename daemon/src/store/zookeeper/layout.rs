//! The paths and data in ZooKeeper. Daemons of every version must agree on them.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sidelock_protocol::{HolderKind, Key, StoreHolder, limits::RESERVED_PREFIX};

use crate::store::{
    StoreError,
    queued::{Mark, Secret},
};

/// What comes before the number in a lock node's name.
const LOCK: &str = "lock-";

/// Each level is a node to make, so a key's further slashes are escaped.
const MAX_LEVELS: usize = 16;

#[derive(Clone)]
pub struct Layout {
    root: String,
    /// `sidelock:<host>`
    pub data: String,
}

/// The server checks UTF-16 units, so it also refuses everything beyond the basic plane.
fn is_forbidden(character: char) -> bool {
    character.is_control() || matches!(character, '\u{e000}'..='\u{f8ff}' | '\u{fff0}'..)
}

impl Layout {
    pub fn new(root: String, host: &str) -> Result<Self, StoreError> {
        let is_bad = |level: &str| matches!(level, "" | "." | "..") || level.contains(is_forbidden);
        if root.split('/').skip(1).any(is_bad) {
            return Err(StoreError("the root in the URL is not a valid ZooKeeper path".into()));
        }
        Ok(Self { root, data: format!("{RESERVED_PREFIX}{host}") })
    }

    pub fn root(&self) -> &str {
        if self.root.is_empty() { "/" } else { &self.root }
    }

    /// The key's folder. A slash leads to a deeper one, as it does for Curator.
    pub fn folder(&self, key: &Key) -> String {
        let levels: Vec<_> = key.as_str().splitn(MAX_LEVELS, '/').map(escape).collect();
        format!("{}/{}", self.root, levels.join("/"))
    }

    /// The folders from below the root down to this one.
    pub fn descent<'a>(&self, folder: &'a str) -> Vec<&'a str> {
        let ends = folder.match_indices('/').map(|(end, _)| end).chain([folder.len()]);
        ends.filter(|&end| end > self.root.len()).map(|end| &folder[..end]).collect()
    }
}

/// One level of a key as a name that ZooKeeper takes, and that no lock node has.
fn escape(level: &str) -> String {
    let mut name = String::new();
    for character in level.chars() {
        if is_forbidden(character) || matches!(character, '%' | '/') {
            name.extend(utf8_percent_encode(character.encode_utf8(&mut [0; 4]), NON_ALPHANUMERIC));
        } else {
            name.push(character);
        }
    }
    match level {
        "" => "%".into(),
        "." | ".." => name.replace('.', "%2E"),
        _ if number(&name).is_some() => name.replace(LOCK, "lock%2D"),
        _ => name,
    }
}

/// A node's name up to its number: `_c_<uuid>-lock-`.
pub fn stem(Mark { secret, owner }: Mark) -> String {
    let mut uuid = hex::encode([&secret[..], &owner].concat());
    for place in [8, 13, 18, 23] {
        uuid.insert(place, '-');
    }
    format!("_c_{uuid}-{LOCK}")
}

pub fn secret_in(path: &str) -> Option<Secret> {
    let digits = path.rsplit('/').next()?.strip_prefix("_c_")?.replace('-', "");
    hex::decode(digits.get(..2 * size_of::<Secret>())?).ok()?.try_into().ok()
}

/// `None` if the name is not that of a lock node.
pub fn number(name: &str) -> Option<&str> {
    let (_, number) = name.rsplit_once(LOCK)?;
    (number.len() == 10 && number.bytes().all(|byte| byte.is_ascii_digit())).then_some(number)
}

/// The lock nodes among a folder's children, holder first. The others are deeper keys' folders.
pub fn line(mut children: Vec<String>) -> Vec<String> {
    children.retain(|name| number(name).is_some());
    children.sort_by(|one, other| number(one).cmp(&number(other)));
    children
}

pub fn holder(path: &str, data: &[u8]) -> StoreHolder {
    let data = String::from_utf8_lossy(data);
    let (kind, name) = match data.strip_prefix(RESERVED_PREFIX) {
        Some(host) => (HolderKind::Sidelock, host),
        // Curator writes its address there, unless it is given other data.
        None if data.parse::<std::net::IpAddr>().is_ok() => (HolderKind::Foreign, &*data),
        None => (HolderKind::Foreign, path),
    };
    StoreHolder { kind, name: name.into(), ttl_ms: None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_never_change() {
        let layout = Layout::new("/locks".into(), "web-1").unwrap();
        for (key, folder) in [
            ("order:1 调拨单", "/locks/order:1 调拨单"),
            ("order/1", "/locks/order/1"),
            ("/a//../", "/locks/%/a/%/%2E%2E/%"),
            ("5%\n🔒", "/locks/5%25%0A%F0%9F%94%92"),
            ("lock-1/lock-0000000001", "/locks/lock-1/lock%2D0000000001"),
        ] {
            assert_eq!(layout.folder(&Key::new(key).unwrap()), folder);
        }
        let stem = stem(Mark { secret: [0xab; 12], owner: [1; 4] });
        assert_eq!(stem, "_c_abababab-abab-abab-abab-abab01010101-lock-");
        assert_eq!(secret_in(&format!("/locks/a/{stem}0000000001")), Some([0xab; 12]));
    }
}
