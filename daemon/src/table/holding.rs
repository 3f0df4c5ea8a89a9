//! A grant, from when it is given until it is lost or released.

use std::time::Duration;

use rustc_hash::FxHashMap;
use sidelock_protocol::{
    ErrorKind, GrantId, Granted, Key, LossReason, Mode, Moment, Refusal, RequestId,
    limits::MAX_FRAME_BYTES,
};
use smallvec::SmallVec;

use super::{
    Answer, ConnectionId, Observation, Output, Table,
    state::{Grant, Phase, Timer},
};
use crate::claim::{ClaimId, Command};

/// Refuses keys whose tokens would not fit in a reply.
pub(super) fn reply_fits<'a>(
    keys: impl Iterator<Item = &'a Key>,
    ticket_bytes: usize,
) -> Result<(), Refusal> {
    // A string's header and a 64-bit integer for each key; the other fields need under 128 bytes.
    let bytes = keys.map(|key| key.as_str().len() + 3 + 9).sum::<usize>() + ticket_bytes + 128;
    if bytes > MAX_FRAME_BYTES {
        return Err(ErrorKind::Limit.because(format!(
            "the reply would be over the limit of {MAX_FRAME_BYTES} bytes a frame; \
             ask for fewer or shorter keys"
        )));
    }
    Ok(())
}

fn millis(time: Duration) -> u64 {
    time.as_millis() as u64
}

impl Table {
    /// How long before the store could drop a claim its grants count as lost. Renewal is due
    /// after a third of the lease, which leaves half of it for retries and restarts.
    fn margin(&self) -> Duration {
        self.lease / 6
    }

    /// The margin, less 1% of the lease for a store whose clock runs fast.
    pub fn grace(&self) -> Duration {
        self.margin() - self.lease / 100
    }

    fn renewed_until(&self, claims: &[ClaimId]) -> Moment {
        let expires = claims.iter().map(|&claim| self.claims[claim].expires);
        expires.min().unwrap_or(Moment::BOOT) - self.margin()
    }

    /// What a client may rely on. Never over a lease away, so that it notices a frozen daemon.
    pub(super) fn valid_until(&self, grant: &Grant) -> Moment {
        let end = grant.end.map_or(Moment::NEVER, |(end, _)| end);
        self.renewed_until(&grant.claims).min(end).min(self.now + self.lease - self.margin())
    }

    /// Turns a request that has all its claims into a grant.
    pub(super) fn grant(&mut self, id: GrantId) -> Result<(), Refusal> {
        let waiter = &self.waiters[id];
        let claims = (0..waiter.parts.len()).map(|part| {
            let reentered =
                || self.owners.claim_on(waiter.origin.owner.as_ref()?, &waiter.lock(part));
            waiter.parts[part].claim.or_else(reentered)
        });
        let Some(claims) = claims.collect::<Option<SmallVec<_>>>() else {
            // What it meant to re-enter has just ended, which put it on the agenda to be replanned.
            return Ok(());
        };
        if self.renewed_until(&claims) <= self.now {
            return Err(ErrorKind::Unavailable
                .because("the store's lease was about to end before the keys could be granted"));
        }
        let ends =
            [(waiter.lease, LossReason::Expired), (self.limits.max_hold, LossReason::MaxHold)];
        let ends = ends.into_iter().filter_map(|(time, reason)| Some((self.now + time?, reason)));
        let grant = Grant {
            origin: waiter.origin.clone(),
            store: waiter.store,
            claims,
            granted: self.now,
            end: ends.min_by_key(|&(end, _)| end),
            keep_until: self.now + waiter.keep,
            warn_at: self.warn_at(self.now),
            wake_at: Moment::NEVER,
            phase: Phase::Held,
        };
        let granted = self.describe(id, &grant, waiter.arrived)?;

        let mut waiter = self.take_waiter(id);
        for (part, &claim) in grant.claims.iter().enumerate() {
            if !waiter.parts[part].reenters {
                self.occupy_line(id, claim);
            }
            self.claims[claim].join(id);
        }
        self.connections[grant.origin.connection].grants.insert(id);
        self.grants.insert(id, grant);
        self.start_holding(id);
        self.observe(Observation::Granted {
            key: waiter.lock(0).1,
            waited: self.now.since(waiter.arrived),
            handed_off: waiter.progress().handed_off,
        });
        self.reply(waiter.origin.connection, waiter.request, Answer::Granted(granted));
        Ok(())
    }

    pub(super) fn warn_at(&self, granted: Moment) -> Moment {
        granted + self.limits.warn_hold.unwrap_or(Duration::MAX)
    }

    fn occupy_line(&mut self, id: GrantId, claim: ClaimId) {
        let (lock, mode) = (&self.claims[claim].lock, self.claims[claim].mode);
        let line = self.lines.entry(lock.clone()).or_default();
        // The store let this claim in, so it no longer has those that conflict with it.
        let displaced: Vec<_> = match line.holders_admit(mode) {
            true => Vec::new(),
            false => line.held.iter().collect(),
        };
        line.claiming.remove(id, mode);
        line.held.insert(claim, mode);
        for other in displaced {
            // Which of several permits went is for the next renewal to say.
            let both_counted =
                matches!(mode, Mode::Counted(2..)) && self.claims[other].mode == mode;
            if !both_counted {
                self.lose_claim(other, LossReason::Dropped);
            }
        }
    }

    pub(super) fn describe(
        &self,
        id: GrantId,
        grant: &Grant,
        asked: Moment,
    ) -> Result<Granted, Refusal> {
        let claims = grant.claims.iter().map(|&claim| &self.claims[claim]);
        let ticket = self.ticket_for(grant);
        reply_fits(
            claims.clone().map(|claim| &claim.lock.1),
            ticket.as_ref().map_or(0, |t| t.len()),
        )?;
        Ok(Granted {
            grant: id,
            tokens: claims.map(|claim| (claim.lock.1.clone(), claim.token)).collect(),
            valid_ms: millis(self.valid_until(grant).since(asked)),
            grace_ms: if grant.has_fixed_lease() { 0 } else { millis(self.grace()) },
            ticket,
        })
    }

    pub(super) fn start_holding(&mut self, id: GrantId) {
        let grant = &self.grants[id];
        for &claim_id in &grant.claims {
            let claim = &mut self.claims[claim_id];
            if let Some(owner) = &grant.origin.owner {
                self.owners.hold(owner, &claim.lock, claim_id, &mut self.agenda.replan);
            }
            if grant.keep_until > self.now {
                // The next holder would inherit the longer life in the store.
                claim.passable_until = Moment::BOOT;
                let keep = Command::Keep { claim: claim_id, until: grant.keep_until };
                self.outputs.push_back(Output::Store(grant.store, keep));
            }
        }
        self.dismiss_riders(id);
        self.schedule(id);
    }

    /// Takes a grant out of its present phase. The caller gives it the next one, or removes it.
    pub(super) fn stop_holding(&mut self, id: GrantId) {
        let grant = &self.grants[id];
        if grant.phase == Phase::Held {
            if let Some(owner) = &grant.origin.owner {
                for &claim in &grant.claims {
                    let lock = &self.claims[claim].lock;
                    self.owners.unhold(owner, lock, claim, &mut self.agenda.replan);
                }
            }
            let held = self.now.since(grant.granted);
            self.observe(Observation::Ended { key: self.first_key(id), held });
        }
        self.dismiss_riders(id);
    }

    fn first_key(&self, id: GrantId) -> Key {
        self.claims[self.grants[id].claims[0]].lock.1.clone()
    }

    pub(super) fn check(&mut self, connection: ConnectionId, request: RequestId, ids: &[GrantId]) {
        let valid_ms = |grant: &Grant| millis(self.valid_until(grant).since(self.now));
        // Remembered, or naming a large batch many times would cost the square of the limit.
        let mut batches = FxHashMap::default();
        let answers = ids.iter().map(|id| match self.grants.get(id) {
            Some(grant) if grant.origin.connection == connection && grant.phase == Phase::Held => {
                match grant.claims.len() {
                    1 => valid_ms(grant),
                    _ => *batches.entry(id).or_insert_with(|| valid_ms(grant)),
                }
            }
            _ => 0,
        });
        self.reply(connection, request, Answer::Checked(answers.collect()));
    }

    /// Sets the grant's timer to the next moment at which something may happen to it.
    pub(super) fn schedule(&mut self, id: GrantId) {
        let grant = &self.grants[id];
        let end = grant.end.map_or(Moment::NEVER, |(end, _)| end);
        let wake_at = match grant.phase {
            Phase::Resuming { asked, .. } => end.min(asked + self.lease),
            Phase::Held => end.min(grant.warn_at).min(self.renewed_until(&grant.claims)),
            Phase::Lost { until, .. } => until,
            Phase::Kept => grant.keep_until,
        };
        self.timers.remove(&(grant.wake_at, Timer::Grant(id)));
        self.timers.insert((wake_at, Timer::Grant(id)));
        self.grants[id].wake_at = wake_at;
    }

    pub(super) fn wake_grant(&mut self, id: GrantId) {
        let grant = &self.grants[id];
        if !grant.is_live() {
            self.end_grant(id, false);
        } else if let Some((_, reason)) = grant.end.filter(|&(end, _)| end <= self.now) {
            self.lose(id, reason);
        } else if grant.phase != Phase::Held || self.renewed_until(&grant.claims) <= self.now {
            self.lose(id, LossReason::Unrenewed);
        } else {
            if grant.warn_at <= self.now {
                let (client, held) = (grant.origin.client.clone(), self.now.since(grant.granted));
                self.outputs.push_back(Output::HeldLong { key: self.first_key(id), client, held });
                self.grants[id].warn_at = Moment::NEVER;
            }
            self.schedule(id);
        }
    }

    pub(super) fn end_by(&mut self, id: GrantId, moment: Moment, reason: LossReason) {
        let grant = &mut self.grants[id];
        if grant.end.is_none_or(|(end, _)| moment < end) {
            grant.end = Some((moment, reason));
            self.schedule(id);
        }
    }

    pub(super) fn lose_claim(&mut self, claim: ClaimId, reason: LossReason) {
        for id in self.claims[claim].grants().to_vec() {
            self.lose(id, reason);
        }
    }

    /// Tells the holder. Its keys stay taken while it stops: until it releases, or its grace ends.
    pub(super) fn lose(&mut self, id: GrantId, reason: LossReason) {
        let grant = &self.grants[id];
        let connection = grant.origin.connection;
        match grant.phase {
            Phase::Lost { .. } | Phase::Kept => return,
            Phase::Held => self.outputs.push_back(Output::Lost { connection, grant: id, reason }),
            Phase::Resuming { request, .. } => {
                let refusal = ErrorKind::Lost.because(format!("the grant was lost: {reason}"));
                self.reply(connection, request, Answer::Refused(refusal));
            }
        }
        self.observe(Observation::Lost { key: self.first_key(id), reason });
        self.stop_holding(id);
        let grace = if reason == LossReason::Expired { Duration::ZERO } else { self.grace() };
        self.grants[id].phase = Phase::Lost { reason, until: self.now + grace };
        self.schedule(id);
    }
}
