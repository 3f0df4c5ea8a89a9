//! One session, and the claims that live in it.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use sidelock_protocol::Moment;
use tokio::sync::{Notify, watch};

use super::{Secret, Session, link::lock};
use crate::claim::ClaimId;

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// Its entry may or may not be there.
    Moving,
    Waiting,
    Held,
    /// Held, with an entry that does not depend on the session.
    Kept,
}

struct Member {
    secret: Secret,
    size: usize,
    phase: Phase,
    doubt: Arc<Notify>,
}

#[derive(Default)]
struct Roster {
    members: HashMap<ClaimId, Member>,
    size: usize,
}

pub struct Tenure<S> {
    pub session: S,
    /// The earliest moment at which the session could end, or `None` once it has. Sent at each
    /// renewal.
    pub pulse: watch::Sender<Option<Moment>>,
    roster: Mutex<Roster>,
}

impl<S: Session> Tenure<S> {
    pub fn new(session: S) -> Self {
        Self { session, pulse: watch::Sender::new(Some(Moment::BOOT)), roster: Mutex::default() }
    }

    pub fn expires(&self) -> Moment {
        self.pulse.borrow().unwrap_or(Moment::BOOT)
    }

    pub async fn ended(&self) {
        let _ = self.pulse.subscribe().wait_for(Option::is_none).await;
    }

    /// Keeps reviews from removing the claim's entry, and returns what tells it to look for that
    /// entry. `None` if the session is full.
    pub fn enrol(&self, claim: ClaimId, secret: Secret, size: usize) -> Option<Arc<Notify>> {
        let mut roster = lock(&self.roster);
        roster.size = Some(roster.size + size).filter(|&total| total <= S::ROOM)?;
        let doubt = Arc::new(Notify::new());
        let member = Member { secret, size, phase: Phase::Moving, doubt: doubt.clone() };
        roster.members.insert(claim, member);
        Some(doubt)
    }

    pub fn set_phase(&self, claim: ClaimId, phase: Phase) {
        if let Some(member) = lock(&self.roster).members.get_mut(&claim) {
            member.phase = phase;
        }
    }

    pub fn dismiss(&self, claim: ClaimId) {
        let mut roster = lock(&self.roster);
        roster.size -= roster.members.remove(&claim).map_or(0, |member| member.size);
    }

    pub fn secrets(&self) -> HashSet<Secret> {
        lock(&self.roster).members.values().map(|member| member.secret).collect()
    }

    /// Returns the held claims that the session has. A listing may be out of date, so the claims
    /// that it lacks are only told to look for themselves.
    pub fn call_roll(&self, listed: &HashSet<Secret>) -> Vec<ClaimId> {
        let mut held = Vec::new();
        for (&claim, member) in &lock(&self.roster).members {
            match (member.phase, listed.contains(&member.secret)) {
                (Phase::Held, true) => held.push(claim),
                (Phase::Moving, _) | (Phase::Waiting, true) => {}
                _ => member.doubt.notify_one(),
            }
        }
        held
    }
}
