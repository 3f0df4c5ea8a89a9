//! This host's claims, and the steps on their way to Redis.
//!
//! A [`Step`] only names a claim and a verb. What to send is worked out when it is sent, and what
//! a result means when it arrives, so a step that its claim has outgrown is simply dropped. Every
//! step but an eviction is safe to repeat, so the answer to any doubt is to send it again.

mod claims;
mod failures;
mod health;
mod lane;
mod packer;
mod queries;
mod results;
mod routes;
mod sending;
mod waiting;
mod watches;

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
    time::Duration,
};

use rustc_hash::FxHashMap;
use sidelock_protocol::{Key, Moment};

use self::{
    claims::{Claim, Stage},
    health::Health,
    lane::{Step, Verb},
    packer::Packer,
    queries::Query,
    routes::Routes,
    watches::Watch,
};
use super::{net::Network, url::RedisUrl};
use crate::{claim::ClaimId, store::Outlet};

/// The store's timeout. Longer than a link's patience, so that a step gets a second connection.
const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub struct Terms {
    pub lease: Duration,
    /// How many replicas must have a claim before it is granted.
    pub replicas: u32,
}

impl Terms {
    /// How often deadlines and links are looked at, and the longest pause before a retry.
    fn tick(self) -> Duration {
        (self.lease / 12).clamp(Duration::from_millis(5), Duration::from_millis(250))
    }

    /// How often a waiting claim asks again, in case a wake-up was lost.
    fn poll(self) -> Duration {
        (self.lease / 3).min(Duration::from_secs(1))
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Retry(Step),
    Poll(ClaimId),
}

pub struct Keeper {
    terms: Terms,
    outlet: Outlet,
    now: Moment,
    claims: FxHashMap<ClaimId, Claim>,
    queries: FxHashMap<ClaimId, Query>,
    last_query: u64,
    /// Counts the releases of each key that later claims may have overtaken.
    late_releases: HashMap<Key, usize>,
    watches: HashMap<Key, Watch>,
    routes: Routes,
    packer: Packer,
    health: Health,
    timers: BinaryHeap<Reverse<(Moment, Timer)>>,
    next_tick: Moment,
    next_renewal: Moment,
    stopping: bool,
}

impl Keeper {
    pub fn new(url: RedisUrl, host: &str, terms: Terms, network: Network, outlet: Outlet) -> Self {
        let now = Moment::now();
        Self {
            terms,
            outlet,
            now,
            claims: FxHashMap::default(),
            queries: FxHashMap::default(),
            last_query: 0,
            late_releases: HashMap::new(),
            watches: HashMap::new(),
            routes: Routes::new(url, terms.lease, network),
            packer: Packer::new(host, terms),
            health: Health::default(),
            timers: BinaryHeap::new(),
            next_tick: now,
            next_renewal: now,
            stopping: false,
        }
    }

    pub fn read_clock(&mut self) {
        self.now = Moment::now();
    }

    /// Does what is due, sends what is pending, and says when to call again.
    pub fn act(&mut self) -> Moment {
        while self.next_timer() <= self.now
            && let Some(Reverse((due, timer))) = self.timers.pop()
        {
            match timer {
                Timer::Retry(step) => self.enqueue(step),
                Timer::Poll(id) => self.poll(id, due),
            }
        }
        if self.next_renewal <= self.now {
            self.next_renewal = self.now + self.terms.lease / 3;
            self.renew_all();
        }
        if self.next_tick <= self.now {
            self.next_tick = self.now + self.terms.tick();
            self.check_links();
            self.check_deadlines();
            self.drop_idle_watches();
        }
        self.send_pending();
        self.next_timer().min(self.next_renewal).min(self.next_tick)
    }

    fn next_timer(&self) -> Moment {
        self.timers.peek().map_or(Moment::NEVER, |Reverse((due, _))| *due)
    }

    /// Withdraws the claims that are not held. The others are left to the next daemon.
    pub fn stop(&mut self) {
        self.stopping = true;
        let unheld = self.claims.iter().filter(|(_, claim)| claim.wants(Verb::Claim));
        for id in unheld.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.undo(id);
        }
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping
    }

    pub fn has_stopped(&self) -> bool {
        let is_settled = |claim: &Claim| {
            matches!(
                claim.stage,
                Stage::Held { renewing: false } | Stage::Resuming { wanted: true }
            )
        };
        self.stopping && (self.health.is_down() || self.claims.values().all(is_settled))
    }

    /// The step's key, unless there is no more use for the step.
    fn key_of(&self, step: Step) -> Option<&Key> {
        match step.verb {
            Verb::Query => self.queries.get(&step.id).map(|query| &query.key),
            verb => Some(&self.claims.get(&step.id).filter(|claim| claim.wants(verb))?.key),
        }
    }
}
