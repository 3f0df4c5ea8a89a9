//! What clients hold, and each grant's timer.

use std::{
    collections::BTreeSet,
    mem,
    ops::{Index, IndexMut},
    slice,
    sync::Arc,
};

use sidelock_protocol::{GrantId, LossReason, Moment, RequestId};

use super::connections::Origin;
use crate::{
    by_id::ById,
    claim::ClaimId,
    rare::{Rare, Usual},
    table::collections::Timers,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    /// New, and its client not told yet: the store has to confirm its `keep_ms` first.
    Confirming,
    /// Its client holds it by a ticket, which the store has to confirm.
    Resuming,
    Held,
    /// Its holder has been told, and has until the grant's timer to stop.
    Lost(LossReason),
    /// Its holder is done, and `keep_ms` is not over.
    Kept,
}

/// The reply that a confirming or resuming grant owes.
#[derive(Clone, Copy)]
pub struct Pending {
    pub request: RequestId,
    pub asked: Moment,
    /// A client that waits this long is not refused sooner for the store's silence.
    pub deadline: Moment,
    pub handed_off: bool,
}

/// What few grants have.
#[derive(Clone, PartialEq)]
struct Particulars {
    /// All its claims, if it has several.
    batch: Vec<ClaimId>,
    end: Option<(Moment, LossReason)>,
    keep_until: Moment,
    wake_at: Moment,
}

impl Usual for Particulars {
    const USUAL: &Self =
        &Self { batch: Vec::new(), end: None, keep_until: Moment::BOOT, wake_at: Moment::NEVER };
}

pub struct Grant {
    origin: Arc<Origin>,
    first_claim: ClaimId,
    granted: Moment,
    phase: Phase,
    warned: bool,
    rare: Rare<Particulars>,
}

const _: () = assert!(size_of::<Grant>() <= 40, "each held key may take one");

impl Grant {
    /// `claims` are in byte order of their keys.
    pub fn new(origin: Arc<Origin>, claims: &[ClaimId], granted: Moment, phase: Phase) -> Self {
        let batch = if claims.len() > 1 { claims.into() } else { Vec::new() };
        let rare = Rare::new(Particulars { batch, ..*Particulars::USUAL });
        Self { origin, first_claim: claims[0], granted, phase, warned: false, rare }
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn claims(&self) -> &[ClaimId] {
        if self.rare.batch.is_empty() {
            slice::from_ref(&self.first_claim)
        } else {
            &self.rare.batch
        }
    }

    pub fn granted(&self) -> Moment {
        self.granted
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn is_live(&self) -> bool {
        matches!(self.phase, Phase::Confirming | Phase::Resuming | Phase::Held)
    }

    /// When it is lost even though renewal works.
    pub fn end(&self) -> Option<(Moment, LossReason)> {
        self.rare.end
    }

    pub fn fixed_lease_end(&self) -> Option<Moment> {
        self.end().filter(|&(_, reason)| reason == LossReason::Expired).map(|(end, _)| end)
    }

    /// Keeps the earlier of two ends.
    pub fn end_by(&mut self, moment: Moment, reason: LossReason) {
        if self.end().is_none_or(|(end, _)| moment < end) {
            self.rare.change(|it| it.end = Some((moment, reason)));
        }
    }

    /// Counts its times from now, since its client could not use it any sooner.
    pub fn restart(&mut self, now: Moment) {
        let delay = now.since(mem::replace(&mut self.granted, now));
        self.rare.change(|it| {
            it.end = it.end.map(|(end, reason)| (end + delay, reason));
            if it.keep_until != Moment::BOOT {
                it.keep_until = it.keep_until + delay;
            }
        });
    }

    pub fn keep_until(&self) -> Moment {
        self.rare.keep_until
    }

    pub fn set_keep(&mut self, until: Moment) {
        self.rare.change(|it| it.keep_until = until);
    }

    /// Whether it has been logged as held for long.
    pub fn was_warned_of(&self) -> bool {
        self.warned
    }

    pub fn mark_warned_of(&mut self) {
        self.warned = true;
    }
}

#[derive(Default)]
pub struct Grants {
    grants: ById<GrantId, Grant>,
    /// Each with the number of answers that it lacks from the store.
    pending: ById<GrantId, (Pending, usize)>,
    /// Each `Keep` that a confirming grant waits to have confirmed.
    keeps: BTreeSet<(ClaimId, Moment, GrantId)>,
    timers: Timers<GrantId>,
    /// One timer for all the held grants that need nothing soon, which is nearly all.
    sweep: Option<Moment>,
}

impl Grants {
    /// It is pending until the store has given it `answers`.
    pub fn insert(&mut self, id: GrantId, grant: Grant, pending: Pending, answers: usize) {
        if grant.phase == Phase::Confirming && answers > 0 {
            self.keeps.extend(grant.claims().iter().map(|&claim| (claim, grant.keep_until(), id)));
        }
        self.pending.insert(id, (pending, answers));
        self.grants.insert(id, grant);
    }

    pub fn get(&self, id: GrantId) -> Option<&Grant> {
        self.grants.get(id)
    }

    pub fn all(&self) -> impl Iterator<Item = (GrantId, &Grant)> {
        self.grants.iter()
    }

    pub fn count(&self) -> usize {
        self.grants.len()
    }

    pub fn pending(&self, id: GrantId) -> Option<Pending> {
        self.pending.get(id).map(|&(pending, _)| pending)
    }

    pub fn confirming(&self) -> impl Iterator<Item = GrantId> {
        self.pending.iter().map(|(id, _)| id).filter(|&id| self[id].phase == Phase::Confirming)
    }

    /// Counts an answer of the store, and says whether the grant lacks no other.
    pub fn answered(&mut self, id: GrantId) -> bool {
        self.pending.get_mut(id).is_some_and(|(_, lacking)| {
            *lacking -= 1;
            *lacking == 0
        })
    }

    /// Counts a `Kept`, and returns the grants that lack no other answer.
    pub fn kept(&mut self, claim: ClaimId, until: Moment) -> Vec<GrantId> {
        let served = (claim, Moment::BOOT, GrantId(0))..=(claim, until, GrantId(u64::MAX));
        let served: Vec<_> = self.keeps.range(served).copied().collect();
        let mut complete = Vec::new();
        for keep @ (_, _, id) in served {
            self.keeps.remove(&keep);
            complete.extend(self.answered(id).then_some(id));
        }
        complete
    }

    /// No grant goes back to being pending.
    pub fn set_phase(&mut self, id: GrantId, phase: Phase) {
        let grant = &mut self.grants[id];
        let before = mem::replace(&mut grant.phase, phase);
        if matches!(before, Phase::Confirming | Phase::Resuming) && self.pending.take(id).1 > 0 {
            for &claim in grant.claims() {
                self.keeps.remove(&(claim, grant.keep_until(), id));
            }
        }
    }

    /// The grant must not be pending.
    pub fn take(&mut self, id: GrantId) -> Grant {
        let grant = self.grants.take(id);
        self.timers.reset(id, grant.rare.wake_at, Moment::NEVER);
        grant
    }

    pub fn wake_at(&mut self, id: GrantId, moment: Moment) {
        let before = self.grants[id].rare.change(|it| mem::replace(&mut it.wake_at, moment));
        self.timers.reset(id, before, moment);
    }

    /// Wakes a held grant at `moment` or sooner.
    pub fn wake_by(&mut self, id: GrantId, moment: Moment) {
        self.wake_at(id, Moment::NEVER);
        self.sweep = Some(self.sweep.map_or(moment, |sweep| sweep.min(moment)));
    }

    pub fn next_timer(&self) -> Option<Moment> {
        self.timers.next().into_iter().chain(self.sweep).min()
    }

    /// The grants that have no timer of their own, if theirs is due.
    pub fn take_swept(&mut self, now: Moment) -> Vec<GrantId> {
        let is_swept =
            |grant: &Grant| grant.phase == Phase::Held && grant.rare.wake_at == Moment::NEVER;
        let due = self.sweep.take_if(|sweep| *sweep <= now);
        due.map_or_else(Vec::new, |_| self.grants.ids_where(is_swept))
    }

    pub fn pop_due(&mut self, now: Moment) -> Option<GrantId> {
        self.timers.pop_due(now)
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        let has_leftovers = self.timers.next().is_some() || !self.keeps.is_empty();
        self.grants.is_empty() && self.pending.is_empty() && !has_leftovers
    }
}

impl Index<GrantId> for Grants {
    type Output = Grant;

    #[track_caller]
    fn index(&self, id: GrantId) -> &Grant {
        &self.grants[id]
    }
}

impl IndexMut<GrantId> for Grants {
    #[track_caller]
    fn index_mut(&mut self, id: GrantId) -> &mut Grant {
        &mut self.grants[id]
    }
}
