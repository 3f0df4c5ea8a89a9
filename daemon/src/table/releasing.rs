//! The end of a grant: its claims go to the next local request, or back to the store.

use rustc_hash::FxHashMap;
use sidelock_protocol::{ErrorKind, GrantId, LossReason, Mode, Moment, Refusal, RequestId};
use smallvec::SmallVec;

use super::{
    Answer, ConnectionId, Output, Table,
    state::{ById, Claim, LockName, Phase, Timer},
};
use crate::claim::{ClaimId, HAND_OFF_BITS};

/// Hand-offs of one claim. They are counted in the low bits of its token.
pub(super) const MAX_HAND_OFFS: i64 = (1 << HAND_OFF_BITS) - 1;

/// Lost grants that a connection remembers. A client may leave every fixed lease to run out.
const REMEMBERED_LOSSES: usize = 256;

/// Replies that wait until claims have left this host's hands.
#[derive(Default)]
pub struct Receipts {
    open: ById<u64, Receipt>,
    by_claim: FxHashMap<ClaimId, SmallVec<[u64; 1]>>,
}

struct Receipt {
    connection: ConnectionId,
    request: RequestId,
    answer: Answer,
    claims_left: usize,
}

impl Receipts {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }
}

fn lost(id: GrantId, reason: LossReason) -> Refusal {
    ErrorKind::Lost.because(format!("grant {id} was lost before its release: {reason}"))
}

impl Table {
    pub(super) fn release(
        &mut self,
        connection: ConnectionId,
        request: RequestId,
        id: GrantId,
        waive_keep: bool,
    ) -> Result<(), Refusal> {
        let known = &self.connections[connection];
        let phase = known.grants.contains(&id).then(|| self.grants[id].phase);
        let answer = match phase {
            Some(Phase::Held) => Answer::Done,
            Some(Phase::Lost { reason, .. }) => Answer::Refused(lost(id, reason)),
            _ => {
                return Err(match known.lost.iter().find(|(other, _)| *other == id) {
                    Some(&(_, reason)) => lost(id, reason),
                    None => ErrorKind::Invalid
                        .because(format!("this connection does not hold grant {id}")),
                });
            }
        };
        if waive_keep {
            self.grants[id].keep_until = Moment::BOOT;
        }
        let freed = self.end_grant(id, answer == Answer::Done);
        self.reply_when_gone(connection, request, answer, &freed);
        Ok(())
    }

    /// Takes the grant from its holder, and returns the claims that this freed.
    ///
    /// Only a holder that released may `hand_off`. Any other could still resume the claim.
    pub(super) fn end_grant(&mut self, id: GrantId, hand_off: bool) -> SmallVec<[ClaimId; 1]> {
        self.stop_holding(id);
        let grant = &mut self.grants[id];
        if let Some(connection) = self.connections.get_mut(&grant.origin.connection) {
            connection.grants.remove(&id);
            if let Phase::Lost { reason, .. } = grant.phase {
                connection.lost.truncate(REMEMBERED_LOSSES - 1);
                connection.lost.push_front((id, reason));
            }
        }
        // A ticket is the client's own word until the store confirms it.
        let confirmed = grant.claims.iter().all(|&claim| self.claims[claim].confirmed);
        if grant.keep_until > self.now && confirmed {
            grant.phase = Phase::Kept;
            self.schedule(id);
            return SmallVec::new();
        }

        let mut grant = self.grants.take(id);
        self.timers.remove(&(grant.wake_at, Timer::Grant(id)));
        self.refund(grant.origin.client.uid, grant.claims.len());
        grant.claims.retain(|&mut claim_id| {
            let claim = &mut self.claims[claim_id];
            claim.part_from(id);
            if !hand_off {
                claim.passable_until = Moment::BOOT;
            }
            let freed = claim.grants().is_empty();
            if freed {
                self.free(claim_id);
            }
            freed
        });
        grant.claims
    }

    fn free(&mut self, id: ClaimId) {
        let Claim { ref lock, mode, token, passable_until, .. } = self.claims[id];
        let (lock, mut awaited) = (lock.clone(), false);
        self.change_line(lock.clone(), |line| {
            line.held.remove(id, mode);
            awaited = !line.queue.is_empty();
        });
        if awaited && self.now < passable_until && token.0 & MAX_HAND_OFFS < MAX_HAND_OFFS {
            self.agenda.spare.insert(lock, id);
        } else {
            self.give_back(id);
        }
    }

    fn reply_when_gone(
        &mut self,
        connection: ConnectionId,
        request: RequestId,
        answer: Answer,
        claims: &[ClaimId],
    ) {
        if claims.is_empty() {
            return self.reply(connection, request, answer);
        }
        let id = self.next_id();
        let receipt = Receipt { connection, request, answer, claims_left: claims.len() };
        self.receipts.open.insert(id, receipt);
        for &claim in claims {
            self.receipts.by_claim.entry(claim).or_default().push(id);
        }
    }

    /// The claim was released in the store, or handed off.
    pub(super) fn acknowledge(&mut self, claim: ClaimId, was_lost: bool) {
        for id in self.receipts.by_claim.remove(&claim).unwrap_or_default() {
            let receipt = &mut self.receipts.open[id];
            if was_lost && receipt.answer == Answer::Done {
                let problem = format!("the grant was lost: {}", LossReason::Dropped);
                receipt.answer = Answer::Refused(ErrorKind::Lost.because(problem));
            }
            receipt.claims_left -= 1;
            if receipt.claims_left == 0 {
                let Receipt { connection, request, answer, .. } = self.receipts.open.take(id);
                self.reply(connection, request, answer);
            }
        }
    }

    pub(super) fn force(&mut self, connection: ConnectionId, request: RequestId, lock: LockName) {
        let line = self.lines.get(&lock);
        let claims: Vec<_> = line.into_iter().flat_map(|line| line.held.iter()).collect();
        let only_here = claims.iter().any(|&claim| {
            let claim = &self.claims[claim];
            claim.mode == Mode::Exclusive && claim.expires > self.now
        });
        if only_here {
            // Evicting as well would hit whoever gets the key next.
            self.reply_when_gone(connection, request, Answer::Forced, &claims);
        } else {
            self.outputs.push_back(Output::Evict {
                connection,
                request,
                store: lock.0,
                key: lock.1,
            });
        }
        let grants: Vec<_> =
            claims.iter().flat_map(|&id| self.claims[id].grants()).copied().collect();
        for id in grants {
            self.grants[id].keep_until = Moment::BOOT;
            self.lose(id, LossReason::Forced);
            self.schedule(id);
        }
    }
}
