//! Commands on one key reach the store in the order in which the table gave them.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use sidelock_protocol::Key;
use tokio::sync::Notify;

use super::link::lock;

type Queues = HashMap<Key, BTreeMap<u64, Arc<Notify>>>;

#[derive(Default)]
pub struct Turns {
    queues: Arc<Mutex<Queues>>,
    last: u64,
}

/// Holds up the key's later turns until it is dropped.
pub struct Turn {
    queues: Arc<Mutex<Queues>>,
    key: Key,
    number: u64,
    called: Arc<Notify>,
}

impl Turns {
    pub fn take(&mut self, key: &Key) -> Turn {
        self.last += 1;
        let called = Arc::new(Notify::new());
        let mut queues = lock(&self.queues);
        let queue = queues.entry(key.clone()).or_default();
        if queue.is_empty() {
            called.notify_one();
        }
        queue.insert(self.last, called.clone());
        Turn { queues: self.queues.clone(), key: key.clone(), number: self.last, called }
    }
}

impl Turn {
    pub async fn comes(&self) {
        self.called.notified().await;
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut queues = lock(&self.queues);
        let Some(queue) = queues.get_mut(&self.key) else {
            return;
        };
        queue.remove(&self.number);
        match queue.first_key_value() {
            Some((_, next)) => next.notify_one(),
            None => drop(queues.remove(&self.key)),
        }
    }
}
