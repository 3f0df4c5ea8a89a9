//! Owners that take one key inside another, so that faults meet deadlock detection.

use std::time::Duration;

use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use sidelock_client::{Client, Error, Guard};

use crate::{
    history::{Kind, Record},
    worker::{hold, shrug_off, write},
};

/// Each pair, and whether it is taken in either order. The other pair can close no cycle.
const PAIRS: [([&str; 2], bool); 2] =
    [(["crossed:1", "crossed:2"], true), (["sorted:1", "sorted:2"], false)];
const OWNERS_PER_PAIR: usize = 2;

pub fn keys() -> impl Iterator<Item = String> {
    PAIRS.into_iter().flat_map(|(pair, _)| pair).map(Into::into)
}

#[derive(Clone)]
struct Owner {
    client: Client,
    /// The outer grant's number in the journal. The inner one has the next.
    task: usize,
    crosses: bool,
    /// Short, as only its end breaks a cycle that spans hosts.
    wait: Duration,
}

pub fn spawn_owners(client: &Client, first_task: usize, seed: u64, lease: Duration) {
    for (number, (pair, crosses)) in PAIRS.repeat(OWNERS_PER_PAIR).into_iter().enumerate() {
        let task = first_task + 2 * number;
        let owner = Owner { client: client.clone(), task, crosses, wait: lease / 20 };
        let random = StdRng::seed_from_u64(seed.wrapping_add(task as u64));
        tokio::spawn(owner.nest_for_ever(pair, random));
    }
}

impl Owner {
    async fn nest_for_ever(self, mut pair: [&'static str; 2], mut random: StdRng) {
        loop {
            if self.crosses {
                pair.shuffle(&mut random);
            }
            let Some(outer) = self.lock(pair[0]).await else {
                continue;
            };
            let inner = tokio::spawn(self.clone().visit(pair[1]));
            hold(outer, self.task, Kind::Exclusive, false, |_| !inner.is_finished()).await;
            inner.await.unwrap();
        }
    }

    async fn visit(self, key: &str) {
        if let Some(guard) = self.lock(key).await {
            hold(guard, self.task + 1, Kind::Exclusive, false, |_| false).await;
        }
    }

    async fn lock(&self, key: &str) -> Option<Guard> {
        match self.client.lock([key]).owner(self.task.to_string()).wait(self.wait).await {
            Ok(guard) => return Some(guard),
            Err(Error::Deadlock(_)) if self.crosses => write(self.task, Record::Deadlock),
            Err(error) => shrug_off(self.task, error).await,
        }
        None
    }
}
