//! What this host holds in a store, or has asked it for.

use std::{
    ops::{Index, IndexMut},
    time::Duration,
};

use sidelock_protocol::{GrantId, Mode, Moment, Token};

use super::{claim::Claim, proofs::Proofs, stores::Stores};
use crate::{
    by_id::ById,
    claim::{ClaimId, ClientId, Command, HAND_OFF_BITS, Proof},
    table::{ConnectionId, LockName, ticket::KeyEntry},
};

/// How long after winning a key this host may pass it around, while other hosts may be waiting.
/// Some twenty round trips to a nearby store, so that going back to it costs little.
pub const HAND_OFF_TIME: Duration = Duration::from_millis(20);

/// Hand-offs of one claim. They are counted in the low bits of its token.
pub const MAX_HAND_OFFS: i64 = (1 << HAND_OFF_BITS) - 1;

/// How a request wants a key.
#[derive(Clone, Copy)]
pub struct Want {
    pub request: GrantId,
    pub connection: ConnectionId,
    pub mode: Mode,
    pub fair: bool,
    pub wait: bool,
}

fn client_of(connection: ConnectionId) -> ClientId {
    ClientId(connection.0 as u32)
}

#[derive(Default)]
pub struct Claims {
    claims: ById<ClaimId, Claim>,
    proofs: Proofs,
    /// Those that may be handed off, and before when.
    passable: ById<ClaimId, Moment>,
    next_tidying: Option<Moment>,
    /// Numbers claims and the commands about them.
    last_number: u64,
}

impl Claims {
    pub fn get(&self, id: ClaimId) -> Option<&Claim> {
        self.claims.get(id)
    }

    pub fn get_mut(&mut self, id: ClaimId) -> Option<&mut Claim> {
        self.claims.get_mut(id)
    }

    pub fn ask(&mut self, lock: &LockName, want: Want, stores: &mut Stores) -> ClaimId {
        let Want { request, connection, mode, fair, wait } = want;
        let (id, client) = (ClaimId(self.next_number()), client_of(connection));
        let command = Command::Claim { claim: id, key: lock.1.clone(), mode, fair, wait, client };
        stores.backlog(lock.0).push(connection, &lock.1, id.0, command);
        self.claims.insert(id, Claim::asked(lock.clone(), mode, request));
        id
    }

    pub fn ask_to_resume(
        &mut self,
        lock: LockName,
        entry: &KeyEntry,
        safe_until: Moment,
        connection: ConnectionId,
        stores: &mut Stores,
    ) -> ClaimId {
        let id = ClaimId(self.next_number());
        let command = Command::Resume {
            claim: id,
            key: lock.1.clone(),
            mode: entry.mode(),
            proof: entry.proof(),
            stamp: entry.token.0.unsigned_abs() >> HAND_OFF_BITS,
            safe_until,
            client: client_of(connection),
        };
        stores.backlog(lock.0).push(connection, &lock.1, id.0, command);
        let claim = Claim::resumed(lock, entry);
        self.proofs.add(id, &claim);
        self.claims.insert(id, claim);
        id
    }

    /// The store has given the key. `passable_from` is now, if the claim may be handed off.
    pub fn confirm(
        &mut self,
        id: ClaimId,
        token: Token,
        proof: Proof,
        expires: Moment,
        passable_from: Option<Moment>,
    ) {
        let claim = &mut self.claims[id];
        claim.confirm(token, proof, expires);
        self.proofs.add(id, claim);
        if let Some(now) = passable_from {
            self.passable.insert(id, now + HAND_OFF_TIME);
        }
    }

    pub fn may_be_handed_off(&self, id: ClaimId, now: Moment) -> bool {
        self.passable.get(id).is_some_and(|&until| now < until)
            && self.claims[id].token().0 & MAX_HAND_OFFS < MAX_HAND_OFFS
    }

    pub fn forbid_hand_off(&mut self, id: ClaimId) {
        self.passable.remove(id);
    }

    pub fn with_proof(&mut self, lock: &LockName, proof: &Proof, now: Moment) -> Option<ClaimId> {
        self.proofs.find(lock, proof, &self.claims, now)
    }

    /// The `Release` takes its turn among the commands of `connection`.
    pub fn give_back(&mut self, id: ClaimId, connection: ConnectionId, stores: &mut Stores) {
        let claim = self.claims.take(id);
        self.proofs.remove(&claim);
        self.passable.remove(id);
        let (backlog, key) = (stores.backlog(claim.store()), claim.key());
        if !backlog.call_off(key, id) {
            backlog.push(connection, key, self.next_number(), Command::Release { claim: id });
        }
    }

    pub fn extend(&mut self, ids: &[ClaimId], expires: Moment) {
        for &id in ids {
            self.claims.get_mut(id).into_iter().for_each(|claim| claim.extend(expires));
        }
    }

    /// Drops what time has made useless. No rule depends on when it is called.
    pub fn tidy(&mut self, now: Moment) {
        if self.next_tidying.is_none_or(|due| due <= now) {
            self.next_tidying = Some(now + HAND_OFF_TIME);
            for id in self.passable.ids_where(|&until| until <= now) {
                self.passable.remove(id);
            }
            self.proofs.drop_if_unused(now);
        }
    }

    /// The first moment at which the store could drop one of them.
    pub fn first_expiry(&self, ids: &[ClaimId]) -> Moment {
        ids.iter().map(|&id| self.claims[id].expires()).min().unwrap_or(Moment::BOOT)
    }

    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.claims.is_empty() && self.proofs.is_empty() && self.passable.is_empty()
    }
}

impl Index<ClaimId> for Claims {
    type Output = Claim;

    #[track_caller]
    fn index(&self, id: ClaimId) -> &Claim {
        &self.claims[id]
    }
}

impl IndexMut<ClaimId> for Claims {
    #[track_caller]
    fn index_mut(&mut self, id: ClaimId) -> &mut Claim {
        &mut self.claims[id]
    }
}
