//! How long a grant is good for, and when it next needs looking at.

use std::time::Duration;

use sidelock_protocol::{GrantId, LossReason, Moment};

use crate::table::parts::{
    claims::Claims,
    grants::{Grant, Grants, Phase},
    stores::Stores,
    terms::Terms,
};

/// How long a store may confirm no `Keep` at all before it counts as silent.
const KEEP_TIMEOUT: Duration = Duration::from_secs(5);

pub fn millis(time: Duration) -> u64 {
    time.as_millis() as u64
}

pub fn renewed_until(grant: &Grant, claims: &Claims, terms: &Terms) -> Moment {
    claims.first_expiry(grant.claims()) - terms.margin()
}

/// What a client may rely on.
pub fn valid_until(grant: &Grant, claims: &Claims, terms: &Terms) -> Moment {
    let end = match grant.end() {
        Some((end, LossReason::MaxHold)) => end + terms.max_hold_notice(),
        Some((end, _)) => end,
        None => Moment::NEVER,
    };
    renewed_until(grant, claims, terms).min(end).min(terms.now() + terms.longest_validity())
}

/// When to log the grant as held for long.
pub fn warn_at(grant: &Grant, terms: &Terms) -> Moment {
    let warn_hold = terms.limits().warn_hold.filter(|_| !grant.was_warned_of());
    grant.granted() + warn_hold.unwrap_or(Duration::MAX)
}

/// The next moment at which something may happen to the grant. `None` for a lost one, whose
/// timer is the end of its grace.
pub fn next_wake(
    id: GrantId,
    grants: &Grants,
    claims: &Claims,
    stores: &Stores,
    terms: &Terms,
) -> Option<Moment> {
    let grant = &grants[id];
    let end = grant.end().map_or(Moment::NEVER, |(end, _)| end);
    Some(match grant.phase() {
        Phase::Confirming => {
            let heard = stores.last_kept(claims[grant.claims()[0]].store()).max(grant.granted());
            let silent = grants.pending(id)?.deadline.max(heard + KEEP_TIMEOUT);
            silent.min(renewed_until(grant, claims, terms))
        }
        Phase::Resuming => end.min(grants.pending(id)?.deadline),
        Phase::Held => end.min(warn_at(grant, terms)).min(renewed_until(grant, claims, terms)),
        Phase::Lost(_) => return None,
        Phase::Kept => grant.keep_until(),
    })
}

pub fn schedule(id: GrantId, grants: &mut Grants, claims: &Claims, stores: &Stores, terms: &Terms) {
    // The margin keeps two sweeps at least that far apart.
    let is_far =
        |moment| grants[id].phase() == Phase::Held && moment > terms.now() + terms.margin();
    match next_wake(id, grants, claims, stores, terms) {
        Some(moment) if is_far(moment) => grants.wake_by(id, moment),
        Some(moment) => grants.wake_at(id, moment),
        None => {}
    }
}
