//! The masters, and which of them has a key.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use sidelock_protocol::Key;
use tokio::sync::Notify;

use super::{lane::Lane, watches::Listener};
use crate::store::redis::{
    layout::{SLOTS, slot},
    net::{Link, Masters, Network, NodeId, PATIENCE, Role, Task, cluster, sentinel, sole_master},
    url::{Address, Deployment, RedisUrl},
};

/// A busy machine alone can delay a reply for less than this.
const SHORTEST_PATIENCE: Duration = Duration::from_millis(300);

pub struct Node {
    pub address: Address,
    pub work: Lane,
    pub renewal: Lane,
    /// Opened for the first waiter.
    pub listener: Option<Listener>,
    /// Why the last attempt to connect failed.
    pub problem: Option<String>,
    /// Its `maxmemory-policy`, if that can evict.
    pub eviction: Option<String>,
}

impl Node {
    pub fn lane(&mut self, role: Role) -> &mut Lane {
        if role == Role::Renewal { &mut self.renewal } else { &mut self.work }
    }

    pub fn link(&mut self, role: Role) -> Option<&mut Link> {
        match role {
            Role::Listening => self.listener.as_mut().map(|listener| &mut listener.link),
            _ => Some(&mut self.lane(role).link),
        }
    }

    pub fn blame(&self, why: &str) -> String {
        format!("Redis at {}: {why}", self.address)
    }
}

pub struct Routes {
    pub nodes: BTreeMap<NodeId, Node>,
    pub network: Network,
    /// One call may have keys of one slot only: on Cluster, and behind some proxies.
    pub by_slot: bool,
    /// Why the masters could not be found.
    pub problem: Option<String>,
    /// By slot on Cluster. Otherwise it has one entry.
    owners: Vec<Option<NodeId>>,
    last_node: u32,
    /// A renewal must have time for a second connection before its lease ends.
    renewal_patience: Duration,
    doubt: Arc<Notify>,
    follower: Option<Task>,
}

impl Routes {
    pub fn new(url: RedisUrl, lease: Duration, network: Network) -> Self {
        let mut routes = Self {
            nodes: BTreeMap::new(),
            network: network.clone(),
            by_slot: false,
            problem: None,
            owners: vec![None],
            last_node: 0,
            renewal_patience: (lease / 4).clamp(SHORTEST_PATIENCE, PATIENCE),
            doubt: Arc::default(),
            follower: None,
        };
        match url.deployment {
            Deployment::Single => drop(routes.assign(&sole_master(url.addresses[0].clone()))),
            Deployment::Cluster => routes.follow_cluster(url.addresses),
            Deployment::Sentinel { master } => {
                let following = sentinel::follow(url.addresses, master, network);
                routes.follower = Some(Task::spawn(following));
            }
        }
        routes
    }

    fn follow_cluster(&mut self, seeds: Vec<Address>) {
        (self.owners, self.by_slot) = (vec![self.owners[0]; SLOTS], true);
        let following = cluster::follow(seeds, self.doubt.clone(), self.network.clone());
        self.follower = Some(Task::spawn(following));
    }

    pub fn is_cluster(&self) -> bool {
        self.owners.len() > 1
    }

    pub fn owner(&self, key: &Key) -> Option<NodeId> {
        self.owners[if self.is_cluster() { slot(key.as_str()).into() } else { 0 }]
    }

    /// Asks for a new map of the Cluster.
    pub fn doubt(&self) {
        self.doubt.notify_one();
    }

    /// The node that a redirection names. One from a `redis://` server shows it to be a Cluster.
    pub fn redirected(&mut self, to: &Address, moved: Option<u16>) -> NodeId {
        if !self.is_cluster() {
            let known = self.nodes.values().map(|node| node.address.clone());
            self.follow_cluster(known.chain([to.clone()]).collect());
        }
        let node = self.node_at(to);
        if let Some(owner) = moved.and_then(|slot| self.owners.get_mut(usize::from(slot))) {
            *owner = Some(node);
            self.doubt();
        }
        node
    }

    /// Returns the nodes that are masters no more.
    pub fn assign(&mut self, masters: &Masters) -> Vec<(NodeId, Node)> {
        self.owners.fill(None);
        let mut serving = Vec::new();
        for (slots, address) in masters {
            let node = self.node_at(address);
            serving.push(node);
            let owners = self.owners.iter_mut().take(usize::from(*slots.end()) + 1);
            owners.skip(usize::from(*slots.start())).for_each(|owner| *owner = Some(node));
        }
        let retired: Vec<_> =
            self.nodes.keys().filter(|id| !serving.contains(id)).copied().collect();
        retired.iter().filter_map(|id| self.nodes.remove_entry(id)).collect()
    }

    fn node_at(&mut self, address: &Address) -> NodeId {
        if let Some((&id, _)) = self.nodes.iter().find(|(_, node)| node.address == *address) {
            return id;
        }
        self.last_node += 1;
        let id = NodeId(self.last_node);
        let lane =
            |role, patience| Lane::new(Link::open(id, role, address, patience, &self.network));
        let node = Node {
            address: address.clone(),
            work: lane(Role::Work, PATIENCE),
            renewal: lane(Role::Renewal, self.renewal_patience),
            listener: None,
            problem: None,
            eviction: None,
        };
        self.nodes.insert(id, node);
        id
    }
}
