//! What a store with lines and sessions must supply.

use std::{collections::HashSet, future::ready, time::Duration};

use sidelock_protocol::{Key, Moment, StoreHolder};

use super::{Address, Dialect};
use crate::store::StoreError;

/// Keeps a review short. The next one removes more.
pub const STRAYS_PER_REVIEW: usize = 64;

/// A claim's proof.
pub type Secret = [u8; 12];

/// Tells one claim's entry from every other.
#[derive(Clone, Copy)]
pub struct Mark {
    pub secret: Secret,
    /// Changes when the claim is resumed, so that its earlier owner can no longer remove it.
    pub owner: [u8; 4],
}

#[derive(Clone, Debug)]
pub enum Trouble {
    /// Worth another attempt. This one may have taken effect, or may still.
    Unreachable(String),
    /// Another attempt would get the same answer.
    Refused(String),
    /// The session is over, and its entries with it. Only [`Session::renew`] may say so.
    Ended,
}

pub enum Standing {
    First {
        stamp: u64,
    },
    /// The paths of the holder's entry, and of the one just before ours.
    Behind {
        first: String,
        previous: String,
    },
    Gone,
}

pub struct Occupant {
    pub holder: StoreHolder,
    /// False for data that no session or lease would ever remove.
    pub is_lock: bool,
}

pub trait Attempt<T>: Future<Output = Result<T, Trouble>> + Send {}

impl<T, F: Future<Output = Result<T, Trouble>> + Send> Attempt<T> for F {}

pub trait Backend: Sized + Send + Sync + 'static {
    type Session: Session;

    const DIALECT: Dialect;

    fn new(address: Address, host: String, lease: Duration) -> Result<Self, StoreError>;

    /// Takes the address's credentials for new connections.
    fn reload(&self, address: Address) -> Result<(), StoreError>;

    /// Tries each endpoint once.
    fn connect(&self) -> impl Attempt<Self::Session>;

    /// Called after a failed renewal, for a client that does not change servers by itself.
    fn reconnect(&self, _: &Self::Session) -> impl Attempt<()> {
        ready(Ok(()))
    }
}

/// Every attempt may be dropped half-way and made again.
pub trait Session: Send + Sync + 'static {
    /// One claim's entry, and what is remembered about it between attempts.
    type Seat: Send + Sync;

    /// The most that the [`Self::size`]s of a session's entries may add up to.
    const ROOM: usize;
    const RENEWALS_PER_LIFE: u32;
    const CAN_KEEP: bool = false;

    /// How long the server lets the session go without renewal.
    fn life(&self) -> Duration;

    /// Returns the earliest moment at which the session could end.
    fn renew(&self) -> impl Attempt<Moment>;

    /// Lists the session's entries, *then* calls `wanted` and removes those that it does not name.
    fn review(
        &self,
        wanted: impl FnOnce() -> HashSet<Secret> + Send,
    ) -> impl Attempt<HashSet<Secret>>;

    fn seat(&self, key: &Key, mark: Mark) -> Self::Seat;

    fn size(seat: &Self::Seat) -> usize;

    /// Joins the end of the line, unless an earlier attempt has.
    fn enter(&self, seat: &Self::Seat) -> impl Attempt<Standing>;

    fn standing(&self, seat: &Self::Seat) -> impl Attempt<Standing>;

    /// Moves the entry with the seat's secret to this session and owner, in its place. False if
    /// there is none.
    fn take_over(&self, seat: &Self::Seat) -> impl Attempt<bool>;

    /// Makes the entry last this long without the session, or with `None` puts it back. False if it
    /// has gone.
    fn keep(&self, _: &Self::Seat, _: Option<Duration>) -> impl Attempt<bool> {
        ready(Ok(true))
    }

    /// Says whether the entry was there.
    fn leave(&self, seat: &Self::Seat) -> impl Attempt<bool>;

    /// Ends when the entry may have gone.
    fn watch(&self, path: &str) -> impl Attempt<()>;

    /// The path of the holder's entry, after every change that was complete before the call.
    fn first(&self, key: &Key) -> impl Attempt<Option<String>>;

    fn occupant(&self, path: &str) -> impl Attempt<Option<Occupant>>;

    /// The holder's entry, with its path.
    fn holder(&self, key: &Key) -> impl Attempt<Option<(String, Occupant)>> {
        async move {
            while let Some(path) = self.first(key).await? {
                if let Some(occupant) = self.occupant(&path).await? {
                    return Ok(Some((path, occupant)));
                }
            }
            Ok(None)
        }
    }

    fn time_left(&self, _path: &str) -> impl Attempt<Option<Duration>> {
        ready(Ok(None))
    }

    fn remove(&self, path: &str) -> impl Attempt<()>;
}
