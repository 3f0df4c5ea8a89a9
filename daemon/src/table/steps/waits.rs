//! What holds a request back.

use std::iter;

use sidelock_protocol::GrantId;

use crate::table::{
    LockName,
    parts::{
        claim::Claim,
        grants::{Grants, Phase},
        owners::OwnerId,
        queues::Queues,
        requests::{Request, Requests},
    },
};

/// How far a chain of requests is followed, so that a long one costs each of them little.
const LONGEST_CHAIN: usize = 256;

/// The first key that holds the request back, counting from the one that did last time. `None` if
/// there is none, or the request is not queued.
pub fn obstacle(id: GrantId, request: &Request, queues: &Queues) -> Option<usize> {
    let (last, asked) = (request.obstacle()?, request.asked());
    (last..request.key_count()).chain(0..last).find(|&index| {
        let Some(queue) = queues.get(request.lock(index)).filter(|_| !request.reenters(index))
        else {
            return false;
        };
        // A fair request waits for local holders in the store, where it has its place among hosts.
        if request.overtakes() {
            return !asked.fair && !queue.holders_admit(asked.mode);
        }
        queue.first_queued().is_some_and(|first| first < id)
            || (!asked.fair && !queue.has_room(asked.mode))
    })
}

/// The key that the request waits for, here or in the store.
pub fn awaited(id: GrantId, request: &Request, queues: &Queues) -> Option<usize> {
    obstacle(id, request, queues).or_else(|| Some(request.attempt()?.hindered()?.0))
}

/// The owner without whose release the claim never ends.
pub fn sole_releaser(claim: &Claim, grants: &Grants) -> Option<OwnerId> {
    (claim.grants().map(|id| &grants[id]))
        .filter(|grant| grant.phase() == Phase::Held && grant.fixed_lease_end().is_none())
        .find_map(|grant| grant.origin().owner)
}

/// A request that another waits behind.
pub struct Ahead<'a> {
    pub id: GrantId,
    pub request: &'a Request,
    /// Where it is in the other's way.
    pub on: &'a LockName,
}

/// The request that `id` waits behind, the one that that waits behind, and so on. It ends with one
/// that waits for a holder or for the store.
pub fn chain<'a>(
    id: GrantId,
    requests: &'a Requests,
    queues: &'a Queues,
) -> impl Iterator<Item = Ahead<'a>> {
    let ahead_of = move |id| {
        let request = &requests[id];
        let on = request.lock(obstacle(id, request, queues)?);
        let (queue, asked) = (queues.of(on), request.asked());
        let ahead = match queue.first_queued() {
            _ if !asked.fair && !queue.holders_admit(asked.mode) => return None,
            Some(first) if first < id && (asked.fair || queue.has_room(asked.mode)) => first,
            _ => queue.admitted().next()?,
        };
        Some(Ahead { id: ahead, request: &requests[ahead], on })
    };
    iter::successors(ahead_of(id), move |ahead| ahead_of(ahead.id)).take(LONGEST_CHAIN)
}

/// Whether the request waits, at some remove, behind a batch that is itself waiting for an earlier
/// key. That breaks the sorted order which keeps nested locks from waiting in a circle, and this
/// host cannot see whether one has closed on another.
pub fn waits_out_of_order(id: GrantId, requests: &Requests, queues: &Queues) -> bool {
    chain(id, requests, queues).enumerate().any(|(step, Ahead { id, request, on })| {
        let awaited = awaited(id, request, queues);
        awaited.is_some_and(|index| request.lock(index) < on) || step + 1 == LONGEST_CHAIN
    })
}
