//! What a client carries from one daemon to the next.
//!
//! Daemons of every later version must read this: add a format, and never change one. Format 1 is
//! the byte 1, then a MessagePack array of the fields of [`Ticket`] in their order.

use bytes::{BufMut, Bytes, BytesMut};
use serde::{Deserialize, Serialize};
use sidelock_protocol::{Mode, Moment, Token};

use crate::claim::{MAX_PROOF_BYTES, Proof};

const FORMAT: u8 = 1;

/// Moments are of this boot of the host, which a client cannot outlive.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket<'a> {
    pub store: &'a str,
    pub granted: Moment,
    pub lease_end: Option<Moment>,
    pub keep_until: Moment,
    /// In byte order of their keys.
    #[serde(borrow)]
    pub entries: Vec<KeyEntry<'a>>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyEntry<'a> {
    /// 0 for exclusive, -1 for shared, else the number of permits.
    mode: i64,
    pub token: Token,
    #[serde(serialize_with = "as_bin")]
    proof: &'a [u8],
}

fn as_bin<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

impl<'a> KeyEntry<'a> {
    pub fn new(mode: Mode, token: Token, proof: &'a [u8]) -> Self {
        let mode = match mode {
            Mode::Exclusive => 0,
            Mode::Shared => -1,
            Mode::Counted(permits) => permits.into(),
        };
        Self { mode, token, proof }
    }

    pub fn mode(&self) -> Mode {
        match u32::try_from(self.mode) {
            Ok(0) => Mode::Exclusive,
            Ok(permits) => Mode::Counted(permits),
            Err(_) => Mode::Shared,
        }
    }

    pub fn proof(&self) -> Proof {
        self.proof.iter().copied().collect()
    }
}

impl<'a> Ticket<'a> {
    pub fn encode(&self) -> Bytes {
        let mut bytes = BytesMut::with_capacity(48 + 32 * self.entries.len());
        bytes.put_u8(FORMAT);
        rmp_serde::encode::write(&mut (&mut bytes).writer(), self).expect("memory takes any write");
        bytes.freeze()
    }

    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let ticket: Self = rmp_serde::from_slice(bytes.strip_prefix(&[FORMAT])?).ok()?;
        let sound = |entry: &KeyEntry| (1..=MAX_PROOF_BYTES).contains(&entry.proof.len());
        ticket.entries.iter().all(sound).then_some(ticket)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn format_1_never_changes() {
        let nanos = |nanos| Moment::BOOT + Duration::from_nanos(nanos);
        let ticket = Ticket {
            store: "default",
            granted: nanos(5),
            lease_end: None,
            keep_until: nanos(6),
            entries: vec![
                KeyEntry::new(Mode::Exclusive, Token(1024), &[0xaa]),
                KeyEntry::new(Mode::Shared, Token(7), &[0xbb]),
                KeyEntry::new(Mode::Counted(3), Token(8), &[0xcc]),
            ],
        };
        let bytes = "0195a764656661756c7405c006939300cd0400c401aa93ff07c401bb930308c401cc";

        assert_eq!(hex::encode(ticket.encode()), bytes);
        assert_eq!(Ticket::decode(&hex::decode(bytes).unwrap()), Some(ticket));
    }
}
