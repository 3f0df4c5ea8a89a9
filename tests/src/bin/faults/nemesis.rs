//! The faults. Each one is over when `inject` returns.

use std::{thread::sleep, time::Duration};

use rand::Rng;
use sidelock_protocol::Moment;
use sidelock_tests::{Fault as Link, Signal};

use crate::{
    fleet::Fleet,
    history::{Cost, Incident},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Fault {
    KillClient,
    PauseClient,
    StopDaemon,
    KillDaemon,
    PauseDaemon,
    /// The daemon is killed while a client of it is paused, and stays away for a while.
    LoseHost,
    Partition,
    Delay,
    DropReplies,
    CutConnections,
    PauseStore,
    /// Its master or leader, where it has several nodes.
    KillStore,
    /// While the old master runs.
    Failover,
    Reshard,
}

impl Fleet {
    pub fn inject(&mut self, fault: Fault) {
        let quiet = self.random.random_range(Duration::ZERO..self.lease / 10);
        // Some end before the lease is in danger, and some after it is over.
        let time = self.random.random_range(self.lease / 10..self.lease * 3 / 2);
        let victim = self.random.random_range(0..self.workers.len());
        let (number, host) = (self.workers[victim].number, self.workers[victim].host);
        sleep(quiet);
        let start = Moment::now();
        let cost = self.strike(fault, victim, time);
        let paused = matches!(fault, Fault::PauseClient | Fault::LoseHost).then_some(number);
        let killed = (fault == Fault::KillClient).then_some(number);
        if killed.is_some() {
            self.hire(host);
        }
        self.history.incidents.push(Incident {
            fault,
            cost,
            start,
            end: Moment::now(),
            paused,
            killed,
        });
    }

    fn strike(&mut self, fault: Fault, victim: usize, time: Duration) -> Cost {
        let worker = &mut self.workers[victim];
        let (host, lease) = (worker.host, self.lease);
        let daemon = &mut self.daemons[host];
        match fault {
            Fault::KillClient => self.workers.remove(victim).process.kill(),
            Fault::PauseClient => worker.process.pause(lease + time / 3),
            Fault::StopDaemon => daemon.restart(Signal::TERM),
            Fault::KillDaemon => daemon.restart(Signal::KILL),
            Fault::PauseDaemon => daemon.process.pause(time),
            Fault::LoseHost => {
                worker.process.signal(Signal::STOP);
                daemon.process.kill();
                sleep(time);
                daemon.restart(Signal::KILL);
                worker.process.signal(Signal::CONT);
            }
            Fault::Partition => self.store.break_link(host, Link::BlackHole, time),
            Fault::Delay => self.store.break_link(host, Link::Delay(time / 10), time),
            Fault::DropReplies => self.store.break_link(host, Link::DropReplies, time),
            Fault::CutConnections => self.store.break_link(host, Link::Refuse, Duration::ZERO),
            Fault::PauseStore | Fault::KillStore | Fault::Failover | Fault::Reshard => {
                return self.store.suffer(fault, time, &mut self.random);
            }
        }
        match fault {
            Fault::KillClient
            | Fault::PauseClient
            | Fault::StopDaemon
            | Fault::KillDaemon
            | Fault::CutConnections => Cost::Nothing,
            _ => Cost::Grants,
        }
    }
}
