//! Writes the keys and arguments of script calls, as the heads of the Lua files describe them.

use std::time::Duration;

use redis::Cmd;
use sidelock_protocol::{Mode, Moment};

use super::{
    Terms,
    claims::{Claim, Patience, Release, Stage},
    lane::Verb,
};
use crate::store::redis::layout::{self, Fields};

pub struct Packer {
    fields: Fields,
    pub command: Cmd,
    lease: Duration,
    lease_ms: String,
}

/// Rounded up, so that nothing ends in Redis earlier than the daemon counts on.
pub fn millis(time: Duration) -> String {
    time.as_nanos().div_ceil(1_000_000).to_string()
}

fn word(claim: &Claim) -> &'static str {
    let patience = match &claim.stage {
        Stage::Asking { patience, .. } => *patience,
        Stage::Waiting(place) => place.patience,
        Stage::Releasing(Release { was_held: true, .. }) => return "release",
        _ => return "leave",
    };
    match patience {
        Patience::Once => "once",
        Patience::Wait => "wait",
        Patience::Fair => "fair",
    }
}

fn is_quick_release(claim: &Claim) -> bool {
    claim.mode == Mode::Exclusive
        && word(claim) == "release"
        && !claim.key.as_str().contains(['{', '}'])
}

/// The verb of these claims, if they are all exclusive, new and alike.
fn quick_verb(claims: &[&Claim]) -> Option<&'static str> {
    let verb = word(claims.first()?);
    let is_quick = |claim: &&Claim| {
        claim.mode == Mode::Exclusive
            && matches!(claim.stage, Stage::Asking { .. })
            && word(claim) == verb
    };
    claims.iter().all(is_quick).then_some(verb)
}

impl Packer {
    pub fn new(host: &str, terms: Terms) -> Self {
        Self {
            fields: Fields::new(host),
            command: Cmd::new(),
            lease: terms.lease,
            lease_ms: millis(terms.lease),
        }
    }

    pub fn claims(&mut self, claims: &[&Claim], slot: Option<u16>, on_cluster: bool) {
        let command = &mut self.command;
        let queues = claims.iter().filter(|claim| word(claim) != "release").count();
        let stamped = claims.iter().any(|claim| claim.wants(Verb::Claim));
        command.arg(claims.len() + queues + usize::from(stamped));
        for claim in claims {
            command.arg(claim.key.as_str());
            if word(claim) != "release" {
                command.arg(layout::queue(claim.key.as_str()));
            }
        }
        if stamped {
            command.arg(&*layout::stamp_counter(slot));
        }

        let releases = claims.iter().take_while(|claim| is_quick_release(claim)).count();
        let verb = quick_verb(&claims[releases..]);
        command.arg(&self.lease_ms).arg(on_cluster).arg(releases).arg(verb.unwrap_or_default());
        let (quick, others) = claims.split_at(if verb.is_some() { claims.len() } else { releases });
        for claim in quick {
            command.arg(self.fields.of(&claim.mark));
        }
        for claim in others {
            command.arg(word(claim)).arg(self.fields.of(&claim.mark));
            command.arg(&*layout::mode(claim.mode));
            if word(claim) == "release" {
                command.arg(layout::queue(claim.key.as_str()));
            }
        }
    }

    fn keys(&mut self, claims: &[&Claim]) {
        self.command.arg(claims.len());
        for claim in claims {
            self.command.arg(claim.key.as_str());
        }
    }

    pub fn renewals(&mut self, claims: &[&Claim], now: Moment) {
        self.keys(claims);
        for claim in claims {
            self.command.arg(self.fields.of(&claim.mark));
            match claim.keep_until.since(now) {
                kept if kept > self.lease => self.command.arg(millis(kept)),
                _ => self.command.arg(&self.lease_ms),
            };
        }
    }

    pub fn resumptions(&mut self, claims: &[&Claim]) {
        self.keys(claims);
        self.command.arg(&self.lease_ms);
        for claim in claims {
            self.command.arg(self.fields.of(&claim.mark)).arg(&*layout::mode(claim.mode));
        }
    }
}
