//! What the lock table and a store say to each other, about this host's claims on keys.
//!
//! The store is the only judge of who has a key. It may get several claims on one key from one
//! host, and treats them as it would claims from different hosts. How to wait and how to renew is
//! its own business.

use std::time::Duration;

use sidelock_protocol::{ErrorKind, Key, Mode, Moment, Refusal};
use tinyvec::ArrayVec;

use crate::mail::News;

/// Names a claim within one run of the daemon. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClaimId(pub u64);

/// The connection that a claim was made for, so that a store can share its time among them.
/// The numbers come round again, and two connections with the same one only share their turns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(pub u32);

/// What a later daemon needs in order to take a claim over: unguessable, the same for the whole
/// life of the claim. Empty if the store cannot resume.
pub type Proof = ArrayVec<[u8; MAX_PROOF_BYTES]>;

pub const MAX_PROOF_BYTES: usize = 16;

/// The low bits of a token count hand-offs, so a stamp must stay below 2^53.
pub const HAND_OFF_BITS: u32 = 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Take the key. Within its timeout the store answers `Claimed`, `Blocked` or `Failed`; or,
    /// to a claim with `wait`, `Doubted`.
    ///
    /// After `Blocked`, a claim with `wait` queues in arrival order across hosts, and `Claimed` or
    /// `Failed` follows. One without `wait` is over, and leaves nothing in the store.
    Claim { claim: ClaimId, key: Key, mode: Mode, fair: bool, wait: bool, client: ClientId },
    /// Take over a claim of an earlier daemon, so that a late release from that one does nothing.
    /// The answer is `Claimed`, whose stamp is ignored, or `Lost`. While the store is unreachable
    /// it keeps trying, for one lease at most.
    ///
    /// A store that has lost its data may put the claim back, but only before `safe_until`, up to
    /// which the holder is known to have had the key. `stamp` is the one in its token.
    Resume {
        claim: ClaimId,
        key: Key,
        mode: Mode,
        proof: Proof,
        stamp: u64,
        safe_until: Moment,
        client: ClientId,
    },
    /// Make a held claim outlast this daemon until then, where the store can. Each is answered by
    /// a `Kept` once that is stored, unless the claim ends first. An outage delays the answer.
    Keep { claim: ClaimId, until: Moment },
    /// A held claim has no holder any more, and never will. Have it end in the store at that
    /// moment and no sooner, even if this daemon is gone. No answer; a `Release` still follows.
    Expire { claim: ClaimId, at: Moment },
    /// End the claim, whatever state it is in, and stop renewing it. The answer is one `Released`
    /// within the store's timeout, also for a claim that is over already. A claim on the same key
    /// that is sent after this is not blocked by it.
    Release { claim: ClaimId },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The key is ours, and is renewed from now on. `stamp` is above that of every earlier claim on
    /// the key. `expires` is the earliest moment at which the store could drop the claim, counted
    /// from when the command was *sent*; the table takes off its own margin.
    Claimed {
        claim: ClaimId,
        stamp: u64,
        proof: Proof,
        expires: Moment,
    },
    /// `holder` completes "held by …", such as "host web-2". It never shows a proof.
    Blocked {
        claim: ClaimId,
        holder: String,
    },
    /// The claim waits on, but its part of the store does not answer or is recovering. Until the
    /// next `Blocked`, nobody knows whether the key is held.
    Doubted {
        claim: ClaimId,
        why: String,
    },
    /// The claim is over. Whatever it may have left in the store, the store undoes by itself.
    Failed {
        claim: ClaimId,
        refusal: Refusal,
    },
    Extended {
        claims: Vec<ClaimId>,
        expires: Moment,
    },
    /// The store has the claim until then, whatever becomes of this daemon. One answer may serve
    /// several `Keep`s: all those up to `until`.
    Kept {
        claim: ClaimId,
        until: Moment,
    },
    /// The store no longer has the claim, which is over.
    Lost {
        claim: ClaimId,
    },
    /// `was_lost` if the claim was held and the store turned out not to have it. If the store
    /// cannot be reached it is false, and the store keeps trying until the lease has ended.
    Released {
        claim: ClaimId,
        was_lost: bool,
    },
    /// No lock can be taken, renewed and released in any part of the store: the cause, and the
    /// remedy if there is one. It keeps trying by itself; until `Up`, the table sends no `Claim`.
    Down(String),
    Up,
    /// Replaces the earlier warnings about how the store is set up.
    Warnings(Vec<String>),
    /// A server has lost data, and grants nothing new until the hosts have put their claims back.
    /// Sent again when those that it waits for change. The store stays up meanwhile.
    Recovering {
        /// Its address. On a Cluster several can be recovering at once.
        server: String,
        /// Completes "because …".
        cause: String,
        /// The first of the hosts that have yet to check in, and how many they are in all.
        awaited: Vec<String>,
        awaited_count: usize,
    },
    /// Follows a `Recovering` for the same server.
    Recovered {
        server: String,
        took: Duration,
    },
    /// Not for the table.
    Mail(News),
}

/// The refusal for a counted claim whose number of permits is not that of the key's holders.
pub fn permits_differ(key: &Key, held: u32, asked: u32) -> Refusal {
    ErrorKind::Invalid.because(format!(
        "{key} is in use with {held} permits, not {asked}; all its callers must give the same number"
    ))
}
