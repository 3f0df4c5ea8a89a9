//! One key that this host holds in a store, or has asked it for.

use std::{collections::BTreeSet, mem};

use sidelock_protocol::{GrantId, Key, Mode, Moment, Token};

use crate::{
    claim::Proof,
    rare::{Rare, Usual},
    table::{LockName, StoreId, ticket::KeyEntry},
};

/// No request has this id.
const NOBODY: GrantId = GrantId(0);

/// What an exclusive claim with one holder has no need of.
#[derive(Clone, PartialEq)]
struct Particulars {
    mode: Mode,
    /// The grants besides the first, when an owner re-enters.
    later: BTreeSet<GrantId>,
    /// How many of its grants have lost their holder, and are only kept.
    kept: usize,
}

impl Usual for Particulars {
    const USUAL: &Self = &Self { mode: Mode::Exclusive, later: BTreeSet::new(), kept: 0 };
}

pub struct Claim {
    store: u32,
    key: Key,
    /// The request that wants it, or else the first grant that uses it. Nobody while it is spare.
    user: GrantId,
    is_granted: bool,
    confirmed: bool,
    token: Token,
    proof: Proof,
    expires: Moment,
    rare: Rare<Particulars>,
}

const _: () = assert!(size_of::<Claim>() <= 64, "each held key takes one");

impl Claim {
    pub fn asked((store, key): LockName, mode: Mode, request: GrantId) -> Self {
        Self {
            store: store.0.try_into().expect("memory runs out first"),
            key,
            user: request,
            is_granted: false,
            confirmed: false,
            token: Token(0),
            proof: Proof::new(),
            expires: Moment::BOOT,
            rare: Rare::new(Particulars { mode, ..Particulars::USUAL.clone() }),
        }
    }

    pub fn resumed(lock: LockName, entry: &KeyEntry) -> Self {
        Self { token: entry.token, proof: entry.proof(), ..Self::asked(lock, entry.mode(), NOBODY) }
    }

    pub fn store(&self) -> StoreId {
        StoreId(self.store as usize)
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    pub fn lock(&self) -> LockName {
        (self.store(), self.key.clone())
    }

    pub fn mode(&self) -> Mode {
        self.rare.mode
    }

    pub fn token(&self) -> Token {
        self.token
    }

    /// `None` if the store cannot resume it.
    pub fn proof(&self) -> Option<&Proof> {
        Some(&self.proof).filter(|proof| !proof.is_empty())
    }

    pub fn ticket_entry(&self) -> Option<KeyEntry<'_>> {
        Some(KeyEntry::new(self.mode(), self.token, self.proof()?))
    }

    pub fn is_confirmed(&self) -> bool {
        self.confirmed
    }

    pub fn expires(&self) -> Moment {
        self.expires
    }

    pub fn confirm(&mut self, token: Token, proof: Proof, expires: Moment) {
        (self.confirmed, self.token, self.proof, self.expires) = (true, token, proof, expires);
    }

    pub fn confirm_resume(&mut self, expires: Moment) {
        (self.confirmed, self.expires) = (true, expires);
    }

    pub fn extend(&mut self, expires: Moment) {
        self.expires = self.expires.max(expires);
    }

    pub fn mark_dropped(&mut self) {
        self.expires = Moment::BOOT;
    }

    pub fn request(&self) -> Option<GrantId> {
        Some(self.user).filter(|&user| user != NOBODY && !self.is_granted)
    }

    /// In the order of their ids.
    pub fn grants(&self) -> impl Iterator<Item = GrantId> {
        let first = self.is_granted.then_some(self.user);
        first.into_iter().chain(self.rare.later.iter().copied())
    }

    /// A request keeps its id when it becomes a grant.
    pub fn join(&mut self, grant: GrantId) {
        if mem::replace(&mut self.is_granted, true) {
            self.rare.change(|it| it.later.insert(grant.max(self.user)));
            self.user = grant.min(self.user);
        } else {
            self.user = grant;
        }
    }

    pub fn has_holder(&self) -> bool {
        usize::from(self.is_granted) + self.rare.later.len() > self.rare.kept
    }

    /// One of its grants has lost its holder, and lasts for now.
    pub fn keep_grant(&mut self) {
        self.rare.change(|it| it.kept += 1);
    }

    /// Says whether that was the last grant.
    pub fn part_from(&mut self, grant: GrantId, was_kept: bool) -> bool {
        self.rare.change(|it| {
            it.kept -= usize::from(was_kept);
            if grant == self.user {
                self.user = it.later.pop_first().unwrap_or(NOBODY);
            } else {
                it.later.remove(&grant);
            }
        });
        self.is_granted = self.user != NOBODY;
        !self.is_granted
    }

    /// The claim is spare.
    pub fn hand_off(&mut self, request: GrantId) {
        self.user = request;
        self.token.0 += 1;
    }
}
