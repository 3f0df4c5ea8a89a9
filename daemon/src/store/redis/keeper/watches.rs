//! Subscriptions to the channels of awaited keys.

use std::{collections::BTreeSet, mem, time::Duration};

use redis::{Value, cmd};
use sidelock_protocol::{Key, Moment};

use super::Keeper;
use crate::{
    claim::ClaimId,
    store::redis::{
        layout::{channels, keys_on, slot},
        net::{Link, NodeId, PATIENCE, Role},
    },
};

/// How long a subscription outlasts its last waiter. A contended key soon has another.
const LINGER: Duration = Duration::from_secs(1);

pub struct Watch {
    /// By arrival in Redis.
    pub waiters: BTreeSet<(u64, ClaimId)>,
    pub woken: Moment,
    pub used: Moment,
    node: Option<NodeId>,
}

pub struct Listener {
    pub link: Link,
    pub is_denied: bool,
    pinged: Moment,
    commands: Vec<u8>,
}

impl Listener {
    /// On Cluster, Redisson publishes on one kind of channel or the other, by its version.
    fn push(&mut self, verb: &str, key: &Key, on_cluster: bool) {
        // A link that becomes ready subscribes to everything.
        if !self.link.is_ready {
            return;
        }
        let channels = channels(key.as_str());
        cmd(verb).arg(&channels).write_packed_command(&mut self.commands);
        if on_cluster && channels.iter().all(|channel| slot(channel) == slot(key.as_str())) {
            cmd(&format!("S{verb}")).arg(&channels).write_packed_command(&mut self.commands);
        }
    }

    pub fn flush(&mut self) {
        let commands = mem::take(&mut self.commands);
        if self.link.is_ready && !commands.is_empty() {
            self.link.send(commands);
        }
    }

    /// False if it has stalled.
    pub fn check_pulse(&mut self, now: Moment) -> bool {
        if self.link.is_ready && self.pinged == self.link.quiet_since {
            return !self.link.has_stalled(now);
        }
        if self.link.is_due_for_heartbeat(now) {
            (self.pinged, self.link.quiet_since) = (now, now);
            cmd("PING").write_packed_command(&mut self.commands);
        }
        true
    }
}

impl Keeper {
    /// The key's watch, subscribed at the node that has the key now.
    pub(super) fn watch(&mut self, key: Key, node: NodeId) -> &mut Watch {
        let old = self.watches.get(&key).and_then(|watch| watch.node);
        if old != Some(node) {
            self.unsubscribe(old, &key);
            self.tell_listener(node, "SUBSCRIBE", &key);
        }
        let watch = self.watches.entry(key).or_insert_with(|| Watch {
            waiters: BTreeSet::new(),
            woken: Moment::BOOT,
            used: self.now,
            node: None,
        });
        watch.node = Some(node);
        watch
    }

    fn unsubscribe(&mut self, node: Option<NodeId>, key: &Key) {
        let [channel, _] = channels(key.as_str());
        let is_shared = keys_on(&channel)
            .any(|other| other != key.as_str() && self.watches.contains_key(other));
        if let Some(node) = node.filter(|_| !is_shared) {
            self.tell_listener(node, "UNSUBSCRIBE", key);
        }
    }

    fn tell_listener(&mut self, id: NodeId, verb: &str, key: &Key) {
        let on_cluster = self.routes.is_cluster();
        if let Some(node) = self.routes.nodes.get_mut(&id) {
            let listener = node.listener.get_or_insert_with(|| Listener {
                link: Link::open(
                    id,
                    Role::Listening,
                    &node.address,
                    PATIENCE,
                    &self.routes.network,
                ),
                is_denied: false,
                pinged: Moment::BOOT,
                commands: Vec::new(),
            });
            listener.push(verb, key, on_cluster);
        }
    }

    fn keys_watched_at(&self, node: NodeId) -> Vec<Key> {
        let watches = self.watches.iter().filter(|(_, watch)| watch.node == Some(node));
        watches.map(|(key, _)| key.clone()).collect()
    }

    pub(super) fn subscribe_all(&mut self, node: NodeId) {
        for key in self.keys_watched_at(node) {
            self.tell_listener(node, "SUBSCRIBE", &key);
        }
    }

    pub(super) fn wake_all_at(&mut self, node: NodeId) {
        for key in self.keys_watched_at(node) {
            self.wake(key.as_str());
        }
    }

    pub(super) fn drop_idle_watches(&mut self) {
        let is_idle = |_: &Key, watch: &mut Watch| {
            watch.waiters.is_empty() && self.now.since(watch.used) >= LINGER
        };
        for (key, watch) in self.watches.extract_if(is_idle).collect::<Vec<_>>() {
            self.unsubscribe(watch.node, &key);
        }
        if self.watches.is_empty() {
            self.watches.shrink_to_fit();
        }
    }

    pub(super) fn take_news(&mut self, node: NodeId, news: Value) {
        if let Value::ServerError(error) = &news {
            // Others come from a slot that has moved, or a server without sharded channels.
            if error.code() == "NOPERM"
                && !error.details().is_some_and(|why| why.contains("'ping'"))
            {
                self.set_denied(node, true);
            }
        } else if let Some([Value::BulkString(kind), Value::BulkString(channel), ..]) =
            news.as_sequence()
            && let Ok(channel) = str::from_utf8(channel)
        {
            match &kind[..] {
                // A release may have come just before the subscription, or the key has moved.
                b"subscribe" => self.set_denied(node, false),
                b"message" | b"smessage" | b"ssubscribe" | b"sunsubscribe" => {}
                _ => return,
            }
            keys_on(channel).for_each(|key| self.wake(key));
        }
    }

    fn set_denied(&mut self, node: NodeId, is_denied: bool) {
        if let Some(listener) = self.routes.nodes.get_mut(&node).and_then(|n| n.listener.as_mut())
            && mem::replace(&mut listener.is_denied, is_denied) != is_denied
        {
            self.tell_health();
        }
    }
}
