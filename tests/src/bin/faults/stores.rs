//! The set-ups that a round can run on, and what can happen to each.

use std::{thread::sleep, time::Duration};

use rand::{Rng, rngs::StdRng};
use sidelock_tests::{Fault as Link, Proxy, Quorum, RedisCluster, RedisSentinel, RedisServer};

use crate::{fleet::HOSTS, history::Cost, nemesis::Fault, worker};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Setup {
    Redis,
    Sentinel,
    Cluster,
    Etcd,
    Zookeeper,
}

enum Servers {
    Redis(RedisServer),
    Sentinel(Box<RedisSentinel>),
    Cluster(RedisCluster),
    Quorum(Quorum),
}

pub struct Store {
    servers: Servers,
    /// For each host, a proxy to each server.
    links: Vec<Vec<Proxy>>,
}

impl Store {
    pub fn start(setup: Setup) -> Self {
        let servers = match setup {
            Setup::Redis => Servers::Redis(RedisServer::start()),
            Setup::Sentinel => Servers::Sentinel(RedisSentinel::start().into()),
            Setup::Cluster => Servers::Cluster(RedisCluster::start()),
            Setup::Etcd => Servers::Quorum(Quorum::etcd(3)),
            Setup::Zookeeper => Servers::Quorum(Quorum::zookeeper(3)),
        };
        let ports = match &servers {
            Servers::Redis(redis) => vec![redis.port],
            // They announce their own addresses, which would lead around a proxy.
            Servers::Sentinel(_) | Servers::Cluster(_) => Vec::new(),
            Servers::Quorum(quorum) => quorum.nodes.iter().map(|node| node.port).collect(),
        };
        let links = (0..HOSTS).map(|_| ports.iter().copied().map(Proxy::start).collect());
        Self { servers, links: links.collect() }
    }

    pub fn url(&self, host: usize) -> String {
        let ports: Vec<_> = self.links[host].iter().map(|proxy| proxy.port).collect();
        match &self.servers {
            Servers::Redis(_) => format!("redis://127.0.0.1:{}", ports[0]),
            Servers::Sentinel(sentinel) => sentinel.url(),
            Servers::Cluster(cluster) => cluster.url(),
            Servers::Quorum(quorum) => quorum.url_through(&ports),
        }
    }

    pub fn is_exclusive_only(&self) -> bool {
        matches!(self.servers, Servers::Quorum(_))
    }

    pub fn faults(&self) -> Vec<Fault> {
        use Fault::*;
        let mut faults =
            vec![KillClient, PauseClient, StopDaemon, KillDaemon, PauseDaemon, LoseHost];
        if !self.links[0].is_empty() {
            faults.extend([Partition, Delay, DropReplies, CutConnections]);
        }
        faults.extend_from_slice(match self.servers {
            Servers::Redis(_) | Servers::Quorum(_) => &[PauseStore, KillStore],
            Servers::Sentinel(_) => &[PauseStore, KillStore, Failover],
            Servers::Cluster(_) => &[PauseStore, KillStore, Failover, Reshard],
        });
        faults
    }

    pub fn break_link(&self, host: usize, fault: Link, time: Duration) {
        self.links[host].iter().for_each(|proxy| proxy.set(fault));
        sleep(time);
        self.links[host].iter().for_each(|proxy| proxy.set(Link::None));
    }

    pub fn suffer(&mut self, fault: Fault, time: Duration, random: &mut StdRng) -> Cost {
        match (&mut self.servers, fault) {
            (Servers::Redis(redis), Fault::PauseStore) => redis.process.pause(time),
            (Servers::Redis(redis), Fault::KillStore) => {
                redis.process.kill();
                sleep(time / 10);
                redis.restart();
                return Cost::Memory;
            }
            (Servers::Sentinel(sentinel), Fault::PauseStore) => sentinel.master.process.pause(time),
            (Servers::Sentinel(sentinel), Fault::KillStore) => {
                sentinel.crash_master();
                return Cost::Memory;
            }
            (Servers::Sentinel(sentinel), Fault::Failover) => {
                sentinel.fail_over();
                return Cost::Memory;
            }
            (Servers::Cluster(cluster), Fault::Reshard) => {
                worker::all_keys()
                    .filter(|_| random.random_bool(0.3))
                    .for_each(|key| cluster.reshard(&key));
                return Cost::Nothing;
            }
            (Servers::Cluster(cluster), fault) => {
                let shard = random.random_range(0..cluster.masters.len());
                match fault {
                    Fault::PauseStore => cluster.masters[shard].process.pause(time),
                    Fault::Failover => cluster.fail_over(shard),
                    _ => {
                        cluster.crash_master(shard);
                        return Cost::Memory;
                    }
                }
            }
            (Servers::Quorum(quorum), Fault::PauseStore) => {
                let leader = quorum.leader();
                quorum.nodes[leader].process.pause(time);
            }
            (Servers::Quorum(quorum), Fault::KillStore) => {
                let leader = quorum.kill_leader();
                quorum.leader();
                quorum.restart(leader);
            }
            _ => panic!("{fault:?} cannot happen to this store"),
        }
        Cost::Grants
    }

    /// Those that asking for a key's holders would not show.
    pub fn leftovers(&self) -> Vec<String> {
        match &self.servers {
            Servers::Redis(redis) => redis.leftovers(),
            Servers::Sentinel(sentinel) => sentinel.master.leftovers(),
            Servers::Cluster(cluster) => cluster.leftovers(),
            Servers::Quorum(_) => Vec::new(),
        }
    }
}
