//! The set-ups that a round can run on, and what can happen to each.

use std::{thread::sleep, time::Duration};

use sidelock_tests::{Fault as Link, Proxy, Quorum, RedisServer};

use crate::{fleet::HOSTS, history::Cost, nemesis::Fault};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Setup {
    Redis,
    Etcd,
    Zookeeper,
}

enum Servers {
    Redis(RedisServer),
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
            Setup::Etcd => Servers::Quorum(Quorum::etcd(3)),
            Setup::Zookeeper => Servers::Quorum(Quorum::zookeeper(3)),
        };
        let ports = match &servers {
            Servers::Redis(redis) => vec![redis.port],
            Servers::Quorum(quorum) => quorum.nodes.iter().map(|node| node.port).collect(),
        };
        let links = (0..HOSTS).map(|_| ports.iter().copied().map(Proxy::start).collect());
        Self { servers, links: links.collect() }
    }

    pub fn url(&self, host: usize) -> String {
        let ports: Vec<_> = self.links[host].iter().map(|proxy| proxy.port).collect();
        match &self.servers {
            Servers::Redis(_) => format!("redis://127.0.0.1:{}", ports[0]),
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
        faults.extend(match self.servers {
            Servers::Redis(_) => [PauseStore, KillStore],
            Servers::Quorum(_) => [PauseStore, Failover],
        });
        faults
    }

    pub fn break_link(&self, host: usize, fault: Link, time: Duration) {
        self.links[host].iter().for_each(|proxy| proxy.set(fault));
        sleep(time);
        self.links[host].iter().for_each(|proxy| proxy.set(Link::None));
    }

    pub fn suffer(&mut self, fault: Fault, time: Duration) -> Cost {
        match (&mut self.servers, fault) {
            (Servers::Redis(redis), Fault::PauseStore) => redis.process.pause(time),
            (Servers::Redis(redis), Fault::KillStore) => {
                redis.process.kill();
                sleep(time / 10);
                redis.restart();
                return Cost::Memory;
            }
            (Servers::Quorum(quorum), Fault::PauseStore) => {
                let leader = quorum.leader();
                quorum.nodes[leader].process.pause(time);
            }
            (Servers::Quorum(quorum), Fault::Failover) => {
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
            Servers::Quorum(_) => Vec::new(),
        }
    }
}
