//! The processes of a round: a store, some daemons, and workers on each.

use std::{
    env,
    fs::{self, File},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use rand::{Rng, rngs::StdRng};
use serde_json::json;
use sidelock_tests::{Daemon, PATIENCE, Process, RedisServer, eventually};
use tempfile::NamedTempFile;

use crate::{
    history::{History, Journal},
    nesting,
    stores::Store,
    worker::{self, Extras, STEADY_STORE},
};

pub const HOSTS: usize = 3;
const WORKERS_PER_HOST: usize = 2;

pub struct Worker {
    /// Its replacement has a new one.
    pub number: usize,
    pub host: usize,
    pub process: Process,
}

pub struct Fleet {
    pub workers: Vec<Worker>,
    pub daemons: Vec<Daemon>,
    pub store: Store,
    pub lease: Duration,
    pub random: StdRng,
    pub history: History,
    journals: Vec<Journal>,
    nested: bool,
    steady: Option<RedisServer>,
    /// Each restart of a daemon reads it.
    _config: NamedTempFile,
}

impl Fleet {
    pub fn start(store: Store, extras: Extras, lease: Duration, random: StdRng) -> Self {
        let steady = extras.steady_store.then(RedisServer::start);
        let mut settings = format!("lease = '{}ms'\n", lease.as_millis());
        if let Some(redis) = &steady {
            settings += &format!("[stores.{STEADY_STORE}]\nurl = '{}'", redis.url());
        }
        let config = NamedTempFile::new().unwrap();
        fs::write(&config, settings).unwrap();
        let path = config.path().to_str().unwrap();
        let daemons =
            (0..HOSTS).map(|host| Daemon::start(&["--config", path, "--store", &store.url(host)]));
        let (daemons, (workers, journals, history)) = (daemons.collect(), Default::default());
        let mut fleet = Self {
            workers,
            daemons,
            store,
            lease,
            random,
            history,
            journals,
            nested: extras.nested,
            steady,
            _config: config,
        };
        (0..HOSTS * WORKERS_PER_HOST).for_each(|worker| fleet.hire(worker % HOSTS));
        fleet
    }

    pub fn hire(&mut self, host: usize) {
        let number = self.journals.len();
        let journal = self.daemons[host].folder().join(format!("worker-{number}"));
        let process = Process::spawn(
            Command::new(env::current_exe().unwrap())
                .arg("work")
                .arg(&self.daemons[host].socket)
                .args([self.random.random::<u64>().to_string(), self.lease.as_millis().to_string()])
                .args(self.store.is_exclusive_only().then_some("--exclusive-only"))
                .args(self.nested.then_some("--nested"))
                .args(self.steady.is_some().then_some("--steady-store"))
                .stdin(Stdio::piped())
                .stdout(File::create(&journal).unwrap()),
        );
        self.journals.push(Journal::new(number, File::open(journal).unwrap()));
        self.workers.push(Worker { number, host, process });
    }

    pub fn read_journals(&mut self) {
        self.journals.iter_mut().for_each(|journal| journal.read_into(&mut self.history));
    }

    /// No fault may leave a host stuck, and none may crash a process that it did not aim at.
    pub fn await_progress(&mut self) {
        self.read_journals();
        let before = self.history.spans.len();
        eventually("every worker gets grants", || {
            self.read_journals();
            assert!(
                self.daemons.iter_mut().all(|daemon| daemon.process.is_running()),
                "a daemon crashed"
            );
            assert!(
                self.workers.iter_mut().all(|worker| worker.process.is_running()),
                "a worker crashed"
            );
            let recent = &self.history.spans[before..];
            self.workers.iter().all(|worker| recent.iter().any(|span| span.worker == worker.number))
        });
    }

    pub fn finish(mut self) -> History {
        if self.nested {
            eventually("a deadlock is refused", || {
                self.read_journals();
                self.history.deadlocks > 0
            });
        }
        for mut worker in self.workers.drain(..) {
            drop(worker.process.0.stdin.take());
            worker.process.wait();
        }
        self.read_journals();
        // Claims of a killed daemon, which no client resumed, have one lease left at most.
        let deadline = Instant::now() + PATIENCE.max(self.lease * 2);
        loop {
            self.history.leftovers = self.leftovers();
            if self.history.leftovers.is_empty() || Instant::now() > deadline {
                return self.history;
            }
            thread::sleep(self.lease / 20);
        }
    }

    fn leftovers(&self) -> Vec<String> {
        let mut leftovers = self.store.leftovers();
        leftovers.extend(self.steady.iter().flat_map(RedisServer::leftovers));
        for daemon in &self.daemons {
            let listing = daemon.wire().call(json!({"op": "list"}));
            leftovers.extend(listing["locks"].as_array().unwrap().iter().map(ToString::to_string));
        }
        let mut wire = self.daemons[0].wire();
        let answers = worker::all_keys()
            .chain(nesting::keys())
            .map(|key| wire.call(json!({"op": "who", "key": key})));
        leftovers
            .extend(answers.filter(|who| who["holders"] != json!([])).map(|who| who.to_string()));
        leftovers
    }
}
