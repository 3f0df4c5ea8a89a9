//! The records that the table keeps.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fmt,
    hash::Hash,
    ops::{Deref, DerefMut, Index, IndexMut},
    sync::Arc,
    time::Duration,
};

use rustc_hash::FxHashMap;
use sidelock_protocol::{GrantId, Key, LossReason, Mode, Moment, RequestId, Scope, Token};
use smallvec::SmallVec;

use super::owners::OwnerName;
use crate::claim::{ClaimId, Proof};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(pub u64);

/// A store's place among the daemon's stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StoreId(pub usize);

/// The same key in two stores is two locks.
pub type LockName = (StoreId, Key);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Client {
    pub name: String,
    pub pid: i32,
    pub uid: u32,
}

impl fmt::Display for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} (pid {})", self.name, self.pid)
    }
}

pub struct StoreState {
    pub name: String,
    pub scope: Scope,
    pub down: Option<String>,
}

#[derive(Default)]
pub struct Connection {
    pub client: Arc<Client>,
    pub wants_tickets: bool,
    pub waiting: BTreeMap<RequestId, GrantId>,
    pub grants: BTreeSet<GrantId>,
    /// The latest grants that were lost and are gone, so that a late release learns why.
    pub lost: VecDeque<(GrantId, LossReason)>,
}

/// Who asked.
#[derive(Clone)]
pub struct Origin {
    pub connection: ConnectionId,
    pub client: Arc<Client>,
    pub owner: Option<OwnerName>,
}

/// A request that is not granted yet.
pub struct Waiter {
    pub origin: Origin,
    pub request: RequestId,
    pub store: StoreId,
    /// In byte order of their keys.
    pub parts: SmallVec<[Part; 1]>,
    pub mode: Mode,
    pub fair: bool,
    pub lease: Option<Duration>,
    pub keep: Duration,
    pub arrived: Moment,
    pub deadline: Moment,
    /// It may pass earlier requests, because they wait for its owner.
    pub overtakes: bool,
    pub stage: Stage,
}

pub struct Part {
    pub key: Key,
    /// The owner holds the key already, so the request neither queues for it nor claims it.
    pub reenters: bool,
    pub claim: Option<ClaimId>,
}

pub enum Stage {
    /// On no line: just arrived, or about to leave.
    Outside,
    /// `obstacle` is the part that held it back last time, and so the first to look at.
    Queued {
        obstacle: usize,
    },
    Claiming(Progress),
}

pub struct Progress {
    /// Claims that the store has not answered yet.
    pub unanswered: usize,
    /// The one part that waits in the store, and who has its key or why the store cannot tell.
    pub blocked: Option<(usize, Result<String, String>)>,
    /// No part from here on has a claim.
    pub reach: usize,
    pub patience: Duration,
    pub patient_until: Option<Moment>,
    pub handed_off: bool,
}

impl Waiter {
    pub fn lock(&self, part: usize) -> LockName {
        (self.store, self.parts[part].key.clone())
    }

    /// The locks on whose lines it stands.
    pub fn locks(&self) -> impl Iterator<Item = LockName> {
        let parts = self.parts.iter().filter(|part| !part.reenters);
        parts.map(|part| (self.store, part.key.clone()))
    }

    pub fn claim_on(&self, key: &Key) -> Option<ClaimId> {
        self.parts[self.parts.binary_search_by(|part| part.key.cmp(key)).ok()?].claim
    }

    pub fn progress(&mut self) -> &mut Progress {
        match &mut self.stage {
            Stage::Claiming(progress) => progress,
            _ => unreachable!("only a request that claims has claims"),
        }
    }
}

pub struct Grant {
    pub origin: Origin,
    pub store: StoreId,
    /// In byte order of their keys.
    pub claims: SmallVec<[ClaimId; 1]>,
    pub granted: Moment,
    /// When it is lost even though renewal works.
    pub end: Option<(Moment, LossReason)>,
    pub keep_until: Moment,
    pub warn_at: Moment,
    /// Its entry among the timers.
    pub wake_at: Moment,
    pub phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Resuming {
        request: RequestId,
        asked: Moment,
        unconfirmed: usize,
    },
    Held,
    /// Its holder has been told, and has until then to stop.
    Lost {
        reason: LossReason,
        until: Moment,
    },
    /// Its holder is done, and `keep_ms` is not over.
    Kept,
}

impl Grant {
    pub fn is_live(&self) -> bool {
        matches!(self.phase, Phase::Held | Phase::Resuming { .. })
    }

    pub fn is_in_use(&self) -> bool {
        self.phase != Phase::Kept
    }

    pub fn has_fixed_lease(&self) -> bool {
        matches!(self.end, Some((_, LossReason::Expired)))
    }
}

pub struct Claim {
    pub lock: LockName,
    pub mode: Mode,
    pub user: User,
    pub confirmed: bool,
    pub token: Token,
    pub proof: Proof,
    pub expires: Moment,
    /// It may be handed off before this.
    pub passable_until: Moment,
}

pub enum User {
    Waiter {
        id: GrantId,
        part: usize,
    },
    /// Several when an owner re-enters; none while the claim is spare.
    Grants(SmallVec<[GrantId; 2]>),
}

impl Claim {
    pub fn new(lock: LockName, mode: Mode, user: User) -> Self {
        Self {
            lock,
            mode,
            user,
            confirmed: false,
            token: Token(0),
            proof: Proof::new(),
            expires: Moment::BOOT,
            passable_until: Moment::BOOT,
        }
    }

    pub fn grants(&self) -> &[GrantId] {
        match &self.user {
            User::Grants(grants) => grants,
            User::Waiter { .. } => &[],
        }
    }

    pub fn join(&mut self, grant: GrantId) {
        match &mut self.user {
            User::Grants(grants) => grants.push(grant),
            User::Waiter { .. } => self.user = User::Grants(smallvec::smallvec![grant]),
        }
    }

    pub fn part_from(&mut self, grant: GrantId) {
        // From the back, because inner grants end first.
        if let User::Grants(grants) = &mut self.user
            && let Some(index) = grants.iter().rposition(|&other| other == grant)
        {
            grants.remove(index);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    Deadline(GrantId),
    Patience(GrantId),
    Grant(GrantId),
}

/// A map on ids of the daemon's own making. Index it only with ids that the table itself stored.
pub struct ById<Id, T>(FxHashMap<Id, T>);

impl<Id, T> Default for ById<Id, T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<Id, T> Deref for ById<Id, T> {
    type Target = FxHashMap<Id, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<Id, T> DerefMut for ById<Id, T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<Id: Eq + Hash, T> Index<Id> for ById<Id, T> {
    type Output = T;

    #[track_caller]
    fn index(&self, id: Id) -> &T {
        self.0.get(&id).expect("the table's records refer to each other")
    }
}

impl<Id: Eq + Hash, T> IndexMut<Id> for ById<Id, T> {
    #[track_caller]
    fn index_mut(&mut self, id: Id) -> &mut T {
        self.0.get_mut(&id).expect("the table's records refer to each other")
    }
}

impl<Id: Eq + Hash, T> ById<Id, T> {
    #[track_caller]
    pub fn take(&mut self, id: Id) -> T {
        self.0.remove(&id).expect("the table's records refer to each other")
    }
}
