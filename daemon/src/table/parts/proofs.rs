//! Finds the claim that a ticket names.
//!
//! Only a resume asks, so the index is made for the first and dropped some time after the last.

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use sidelock_protocol::{Key, Moment};

use super::claim::Claim;
use crate::{
    by_id::ById,
    claim::{ClaimId, Proof},
    table::{LockName, StoreId},
};

/// Making the index takes some milliseconds for 100,000 claims.
const KEPT_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Proofs {
    /// With the time of its last use. By a keyed hash, which is a third of the size of what it hashes.
    index: Option<(ById<u64, ClaimId>, Moment)>,
    hasher: RandomState,
}

fn hash(hasher: &RandomState, store: StoreId, key: &Key, proof: &Proof) -> u64 {
    hasher.hash_one((store, key, proof))
}

fn hash_of(hasher: &RandomState, claim: &Claim) -> Option<u64> {
    Some(hash(hasher, claim.store(), claim.key(), claim.proof()?))
}

impl Proofs {
    pub fn find(
        &mut self,
        lock: &LockName,
        proof: &Proof,
        claims: &ById<ClaimId, Claim>,
        now: Moment,
    ) -> Option<ClaimId> {
        if self.index.is_none() {
            self.index = Some((ById::default(), now));
            claims.iter().for_each(|(id, claim)| self.add(id, claim));
        }
        let (index, used) = self.index.as_mut()?;
        *used = now;
        let &id = index.get(hash(&self.hasher, lock.0, &lock.1, proof))?;
        (claims[id].lock() == *lock && claims[id].proof() == Some(proof)).then_some(id)
    }

    /// The claim has just got its proof.
    pub fn add(&mut self, id: ClaimId, claim: &Claim) {
        if let Some((index, _)) = &mut self.index
            && let Some(hash) = hash_of(&self.hasher, claim)
        {
            index.insert(hash, id);
        }
    }

    pub fn remove(&mut self, claim: &Claim) {
        if let Some((index, _)) = &mut self.index
            && let Some(hash) = hash_of(&self.hasher, claim)
        {
            index.remove(hash);
        }
    }

    pub fn drop_if_unused(&mut self, now: Moment) {
        self.index.take_if(|(_, used)| *used + KEPT_FOR <= now);
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.index.as_ref().is_none_or(|(index, _)| index.is_empty())
    }
}
