//! The names of what is stored in Redis. The scripts in `lua/` say what is stored under them.

use std::{borrow::Cow, sync::LazyLock};

use sidelock_protocol::Mode;

pub const SLOTS: usize = 16_384;

const CHANNEL: &str = "redisson_lock__channel:";

/// The part of a claim's field that only its daemon and its holder know.
pub type Secret = [u8; 16];

/// For each slot, the first number that hashes to it.
static TAGS: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let (mut tags, mut missing) = (vec![0; SLOTS], SLOTS);
    let mut number = 0_u32;
    while missing > 0 {
        number += 1;
        let tag = &mut tags[usize::from(slot(&number.to_string()))];
        if *tag == 0 {
            *tag = number;
            missing -= 1;
        }
    }
    tags
});

pub fn slot(name: &str) -> u16 {
    let tag = name.split_once('{').and_then(|(_, rest)| rest.split_once('}')).map(|(tag, _)| tag);
    let hashed = tag.filter(|tag| !tag.is_empty()).unwrap_or(name);
    crc16::State::<crc16::XMODEM>::calculate(hashed.as_bytes()) % SLOTS as u16
}

/// The counter of one slot, or of a whole server.
pub fn stamp_counter(slot: Option<u16>) -> Cow<'static, str> {
    match slot {
        Some(slot) => format!("sidelock:stamp:{{{}}}", TAGS[usize::from(slot)]).into(),
        None => "sidelock:stamp".into(),
    }
}

/// In the key's slot, on any kind of server.
pub fn queue(key: &str) -> String {
    if key.contains('}') {
        format!("sidelock:queue:{{{}}}{key}", TAGS[usize::from(slot(key))])
    } else {
        ["sidelock:queue:{", key, "}"].concat()
    }
}

/// Redisson's channel for the key, and the one by which daemons are told from its clients.
pub fn channels(key: &str) -> [String; 2] {
    let channel =
        if key.contains('{') { format!("{CHANNEL}{key}") } else { format!("{CHANNEL}{{{key}}}") };
    let marker = format!("{channel}:sidelock");
    [channel, marker]
}

/// Two keys can share a channel, as `a` and `{a}` do.
pub fn keys_on(channel: &str) -> impl Iterator<Item = &str> {
    let braced = channel.strip_prefix(CHANNEL);
    let bare = braced.and_then(|name| name.strip_prefix('{')?.strip_suffix('}'));
    braced.into_iter().chain(bare.filter(|key| !key.contains('{')))
}

pub fn mode(mode: Mode) -> Cow<'static, str> {
    match mode {
        Mode::Exclusive => "sidelock:exclusive".into(),
        Mode::Shared => "sidelock:shared".into(),
        Mode::Counted(permits) => format!("sidelock:permits:{permits}").into(),
    }
}

/// Writes the fields of this run of the daemon: `secret:run:host`.
pub struct Fields(Vec<u8>);

impl Fields {
    const SECRET_DIGITS: usize = 2 * size_of::<Secret>();

    pub fn new(host: &str) -> Self {
        let (secret, run) = ("0".repeat(Self::SECRET_DIGITS), rand::random::<u32>());
        Self(format!("{secret}:{run:08x}:{host}").into())
    }

    pub fn of(&mut self, secret: &Secret) -> &[u8] {
        hex::encode_to_slice(secret, &mut self.0[..Self::SECRET_DIGITS])
            .expect("two digits a byte");
        &self.0
    }
}

pub fn host_in(field: &str) -> Option<&str> {
    field.splitn(3, ':').nth(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: [&str; 9] = ["a", "{a}", "a{b}c", "a{b", "a}b", "a{}b", "}{", "{{a}}", "调拨单 1"];

    #[test]
    fn slots_are_those_of_the_cluster_specification() {
        assert_eq!(slot("123456789"), 0x31c3);
        assert_eq!(slot("x{123456789}{y}"), 0x31c3);
        assert_ne!(slot("{}{123456789}"), 0x31c3);
    }

    #[test]
    fn a_key_shares_its_slot_with_its_queue_and_its_counter() {
        for key in KEYS {
            assert_eq!(slot(&queue(key)), slot(key), "{key}");
            assert_eq!(slot(&stamp_counter(Some(slot(key)))), slot(key), "{key}");
        }
    }

    #[test]
    fn a_channel_leads_back_to_its_key() {
        for key in KEYS {
            assert!(keys_on(&channels(key)[0]).any(|found| found == key), "{key}");
        }
    }
}
