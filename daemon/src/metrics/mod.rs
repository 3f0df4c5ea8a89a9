//! What the daemon counts, for `status`, `top` and Prometheus.

mod exposition;
mod histogram;
mod hot_keys;
mod http;
mod order_types;

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use sidelock_protocol::{Activity, Moment, WaitBucket};

use crate::server::{Observation, Observer};
use histogram::{FINE, Histogram};
use hot_keys::HotKeys;
pub use http::serve;
use order_types::OrderTypes;

/// Shared by the server and the HTTP endpoint. They run on one thread, so neither ever waits.
#[derive(Clone)]
pub struct Recorder(Arc<Mutex<Counts>>);

struct Counts {
    handed_off: u64,
    refused: u64,
    lost: u64,
    waits: Histogram,
    hot_keys: HotKeys,
    order_types: Option<OrderTypes>,
}

impl Recorder {
    pub fn new(by_order_type: bool) -> Self {
        Self(Arc::new(Mutex::new(Counts {
            handed_off: 0,
            refused: 0,
            lost: 0,
            waits: Histogram::new(FINE),
            hot_keys: HotKeys::new(Moment::now()),
            order_types: by_order_type.then(OrderTypes::default),
        })))
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().expect("a panic ends the daemon")
    }
}

impl Observer for Recorder {
    fn observe(&mut self, observation: &Observation) {
        let mut counts = self.counts();
        match observation {
            Observation::Granted { key, waited, handed_off } => {
                counts.handed_off += u64::from(*handed_off);
                counts.waits.add(micros(*waited));
                counts.hot_keys.count(Moment::now(), key, Some(micros(*waited)));
            }
            Observation::Refused { key, .. } => {
                counts.refused += 1;
                counts.hot_keys.count(Moment::now(), key, None);
            }
            Observation::Lost { .. } => counts.lost += 1,
            Observation::Ended { .. } => {}
        }
        if let Some(order_types) = &mut counts.order_types {
            order_types.count(observation);
        }
    }

    fn activity(&self) -> Option<Activity> {
        let mut counts = self.counts();
        let (hottest, span) = counts.hot_keys.hottest(Moment::now());
        let waits = counts.waits.buckets().filter(|&(_, count)| count > 0);
        Some(Activity {
            granted: counts.waits.count(),
            handed_off: counts.handed_off,
            refused: counts.refused,
            lost: counts.lost,
            waits: waits.map(|(up_to_us, count)| WaitBucket { up_to_us, count }).collect(),
            hottest,
            hottest_ms: span.as_millis() as u64,
        })
    }
}

fn micros(time: Duration) -> u64 {
    time.as_micros() as u64
}
