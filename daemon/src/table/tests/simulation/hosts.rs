//! Each host's daemon, its link to the store, and the faults of both.

use std::{collections::BTreeMap, time::Duration};

use rand::seq::IteratorRandom;
use sidelock_protocol::{ErrorKind, Key, Moment, Scope};

use super::{
    Cast, LEASE, Scenario,
    store::{Order, Run},
    world::{Happening, World},
};
use crate::{
    claim::{ClaimId, Command, Event},
    settings::Limits,
    table::{Answer, ConnectionId, Input, Output, StoreId, Table, parts::backlog::Window},
};

const USUAL_DELAY: Duration = Duration::from_millis(2);
pub const LONGEST_DELAY: Duration = Duration::from_millis(400);

/// So narrow that a few workers make a backlog.
const NARROW: Window = Window { connection: 2, store: 3 };

pub struct Daemon {
    pub table: Table,
    host: usize,
    /// Claims that the table has made and not released, which are therefore renewed.
    open: BTreeMap<ClaimId, Key>,
    cut_off: bool,
    /// Since when the table has known of it.
    pub down_since: Option<Moment>,
    /// When the last message arrives, each way. A link keeps its order.
    outbound: Moment,
    inbound: Moment,
}

impl World<'_> {
    pub fn start_daemon(&mut self, host: usize) {
        self.runs += 1;
        let stores = vec![("default".into(), Scope::Cluster)];
        let mut table = Table::new(LEASE, Limits::default(), stores);
        let is_narrow = match self.scenario.cast {
            Cast::Hog => true,
            // Wasted claims would be called off in the backlog, and so go unseen.
            Cast::OneByOne => false,
            _ => self.one_in(2),
        };
        if is_narrow {
            table.set_window(NARROW);
        }
        let daemon = Daemon {
            table,
            host,
            open: BTreeMap::new(),
            cut_off: false,
            down_since: None,
            outbound: self.now,
            inbound: self.now,
        };
        self.daemons.insert(self.runs, daemon);
        self.plan_within(LEASE / 3, Happening::Renew(self.runs));
        self.start_detector(self.runs);
        self.connect_host(host, self.runs);
    }

    pub fn feed(&mut self, run: Run, input: Input) {
        self.trace(run, &input);
        let Some(daemon) = self.daemons.get_mut(&run) else {
            return;
        };
        let tells_of_loss =
            matches!(input, Input::Store(_, Event::Released { was_lost: true, .. }));
        daemon.table.handle(self.now, input);
        let outputs: Vec<_> = std::iter::from_fn(|| daemon.table.poll_output()).collect();
        for output in outputs {
            if !matches!(output, Output::Observed(_)) {
                self.trace(run, &output);
            }
            match output {
                Output::Store(_, command) => {
                    self.note_command(run, &command);
                    self.send(run, Order::Command(command));
                }
                Output::Reply { request, answer, .. } => {
                    if tells_of_loss {
                        self.tally.count("lost at release");
                        assert_ne!(answer, Answer::Done, "the store's loss was not passed on");
                    }
                    self.answered(request, answer);
                }
                Output::Lost { connection, grant, reason } => self.told(connection, grant, reason),
                Output::HeldLong { .. } | Output::Observed(_) | Output::Audited(..) => {}
            }
        }
    }

    fn delay(&mut self) -> Duration {
        let slow = self.scenario.store_faults && self.one_in(100);
        self.up_to(if slow { LONGEST_DELAY } else { USUAL_DELAY })
    }

    fn note_command(&mut self, run: Run, command: &Command) {
        let Scenario { kinds, fair, nesting, restarts, unruly, .. } = self.scenario;
        let daemon = self.daemons.get_mut(&run).unwrap();
        match command {
            Command::Claim { claim, key, client, .. } => {
                assert_eq!(daemon.down_since, None, "a claim went to a store that is down");
                let may_be_several = kinds || fair || nesting || restarts || unruly;
                let is_alone = || daemon.open.values().all(|other| other != key);
                assert!(may_be_several || is_alone(), "a claim on {key} overtook its release");
                daemon.open.insert(*claim, key.clone());
                self.clients.count_claim(ConnectionId(client.0.into()));
            }
            Command::Resume { claim, key, .. } => drop(daemon.open.insert(*claim, key.clone())),
            Command::Keep { claim, .. } | Command::Expire { claim, .. } => {
                assert!(daemon.open.contains_key(claim));
            }
            Command::Release { claim } => assert!(daemon.open.remove(claim).is_some()),
        }
    }

    fn send(&mut self, run: Run, order: Order) {
        let earliest = self.now + self.delay();
        let daemon = self.daemons.get_mut(&run).unwrap();
        daemon.outbound = daemon.outbound.max(earliest) + self.scenario.command_time;
        let moment = daemon.outbound;
        self.plan(moment, Happening::Arrive { run, sent: self.now, order });
    }

    pub fn renew(&mut self, run: Run) {
        if let Some(daemon) = self.daemons.get(&run) {
            self.send(run, Order::Renew(daemon.open.keys().copied().collect()));
            self.plan(self.now + LEASE / 3, Happening::Renew(run));
        }
    }

    pub fn arrive(&mut self, run: Run, sent: Moment, order: Order) {
        let faulty = self.scenario.store_faults;
        let cut_off = self.daemons.get(&run).is_some_and(|daemon| daemon.cut_off);
        let fails = cut_off || (faulty && self.one_in(40));
        let times = match fails {
            true => usize::from(self.one_in(2)),
            false => 1 + usize::from(faulty && self.one_in(10)),
        };
        (0..times).for_each(|_| self.store.execute(run, sent, order.clone()));
        for (to, event) in self.store.take_events() {
            let unheard = fails && to == run;
            if !unheard {
                self.send_event(to, event);
            }
        }
        match order {
            _ if !fails => {}
            Order::Command(Command::Claim { claim, .. }) => {
                let refusal = ErrorKind::Unavailable.because("the store did not answer");
                self.send_event(run, Event::Failed { claim, refusal });
            }
            Order::Command(Command::Release { claim }) => {
                self.send_event(run, Event::Released { claim, was_lost: false });
            }
            Order::Command(
                Command::Resume { claim, .. }
                | Command::Keep { claim, .. }
                | Command::Expire { claim, .. },
            ) if self.daemons.get(&run).is_some_and(|daemon| daemon.open.contains_key(&claim)) => {
                self.send(run, order);
            }
            _ => {}
        }
    }

    pub fn send_store_events(&mut self) {
        for (run, event) in self.store.take_events() {
            self.send_event(run, event);
        }
    }

    fn send_event(&mut self, run: Run, event: Event) {
        let earliest = self.now + self.delay();
        let from_afar = matches!(event, Event::Claimed { .. });
        if let Some(daemon) = self.daemons.get_mut(&run).filter(|d| !(d.cut_off && from_afar)) {
            daemon.inbound = daemon.inbound.max(earliest);
            let moment = daemon.inbound;
            self.plan(moment, Happening::Deliver(run, event));
        }
    }

    pub fn deliver(&mut self, run: Run, event: Event) {
        match (self.daemons.get_mut(&run), &event) {
            (Some(daemon), Event::Down(_)) => daemon.down_since = Some(self.now),
            (Some(daemon), Event::Up) => daemon.down_since = None,
            _ => {}
        }
        self.feed(run, Input::Store(StoreId(0), event));
    }

    pub fn inject_fault(&mut self) {
        if self.is_calm() {
            return;
        }
        self.plan_within(LEASE, Happening::Fault);
        let Some(run) = self.daemons.keys().copied().choose(&mut self.random) else {
            return;
        };
        if self.scenario.recoveries && self.store.recovering_since().is_none() {
            self.store.begin_recovery(self.now);
            self.send_store_events();
            self.plan_within(LEASE / 3, Happening::Recovered);
        } else if self.scenario.restarts && self.one_in(3) {
            self.end_daemon(run);
        } else if self.scenario.store_faults {
            let key = self.any_key();
            if self.one_in(4) {
                self.store.execute(run, self.now, Order::Evict(key));
                self.send_store_events();
            } else if self.one_in(3) {
                self.force(run, key);
            } else if !self.daemons[&run].cut_off {
                self.daemons.get_mut(&run).unwrap().cut_off = true;
                self.send_event(run, Event::Down("cut off".into()));
                self.plan_within(LEASE * 3 / 2, Happening::Heal(run));
            }
        }
    }

    pub fn heal(&mut self, run: Run) {
        if let Some(daemon) = self.daemons.get_mut(&run) {
            daemon.cut_off = false;
            self.send_event(run, Event::Up);
        }
    }

    fn end_daemon(&mut self, run: Run) {
        if self.one_in(2) {
            self.feed(run, Input::Stop);
        }
        self.trace(run, &"ends");
        let host = self.daemons.remove(&run).unwrap().host;
        self.disconnect_run(run);
        let away = if self.scenario.store_faults { LEASE * 3 / 2 } else { LEASE / 10 };
        self.plan_within(away, Happening::Start { host });
    }
}
