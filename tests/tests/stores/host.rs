//! Plays the lock table to one running store.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use sidelock::{
    claim::{ClaimId, ClientId, Command, Event, MAX_PROOF_BYTES, Proof},
    store::{self, Context, Message, Outlet, Sighting, Store, StoreConfig, StoreError},
};
use sidelock_protocol::{Key, Mode, Moment, Refusal, StoreHolder};
use sidelock_tests::{PATIENCE, eventually};
use tokio::sync::{Notify, mpsc, oneshot};

pub const LEASE: Duration = Duration::from_secs(3);
/// No case waits for as long.
pub const LONG_LEASE: Duration = Duration::from_secs(60);

pub fn sleep_until(moment: Moment) {
    thread::sleep(moment.since(Moment::now()));
}

#[derive(Clone, Debug)]
pub struct Held {
    pub claim: ClaimId,
    pub stamp: u64,
    pub proof: Proof,
    pub expires: Moment,
    /// When the store said so.
    pub since: Moment,
}

#[derive(Default)]
struct Heard {
    /// Events that no case has taken yet, without `Extended`.
    events: Vec<(Moment, Event)>,
    extensions: Vec<(Vec<ClaimId>, Moment)>,
}

struct Running {
    inbox: Mutex<Option<mpsc::UnboundedSender<Message>>>,
    heard: Arc<Mutex<Heard>>,
    crash: Arc<Notify>,
    thread: JoinHandle<()>,
    last_claim: AtomicU64,
}

#[derive(Clone)]
pub struct Host {
    pub store: Store,
    running: Arc<Running>,
}

fn subject(event: &Event) -> Option<ClaimId> {
    match event {
        Event::Claimed { claim, .. }
        | Event::Blocked { claim, .. }
        | Event::Failed { claim, .. }
        | Event::Kept { claim, .. }
        | Event::Lost { claim }
        | Event::Released { claim, .. } => Some(*claim),
        _ => None,
    }
}

impl Host {
    pub fn open(name: &str, config: &StoreConfig, lease: Duration) -> Result<Self, StoreError> {
        let (sender, inbox) = mpsc::unbounded_channel();
        let (outlet, mut events) = mpsc::unbounded_channel();
        let context = Context {
            host: name.into(),
            socket: Default::default(),
            lease,
            inbox,
            outlet: Outlet::new(0, outlet),
        };
        let opened = store::open(config, context)?;
        let (heard, crash) = (Arc::<Mutex<Heard>>::default(), Arc::<Notify>::default());
        let (record, crashed) = (heard.clone(), crash.clone());
        thread::spawn(move || {
            while let Some((_, event)) = events.blocking_recv() {
                let mut heard = record.lock().unwrap();
                match event {
                    Event::Extended { claims, expires } => heard.extensions.push((claims, expires)),
                    event => heard.events.push((Moment::now(), event)),
                }
            }
        });
        let thread = thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(async {
                tokio::select! {
                    () = opened.task => {}
                    () = crashed.notified() => {}
                }
            });
        });
        let inbox = Mutex::new(Some(sender));
        let running = Running { inbox, heard, crash, thread, last_claim: 0.into() };
        Ok(Self { store: opened.store, running: Arc::new(running) })
    }

    #[track_caller]
    pub fn up(name: &str, config: &StoreConfig) -> Self {
        Self::up_with(name, config, LEASE)
    }

    #[track_caller]
    pub fn up_with(name: &str, config: &StoreConfig, lease: Duration) -> Self {
        let host = Self::open(name, config, lease).unwrap();
        host.await_up();
        host
    }

    /// Ends the store as SIGKILL would.
    pub fn crash(&self) {
        self.running.crash.notify_one();
        eventually("the store has crashed", || self.running.thread.is_finished());
    }

    /// Ends the store as a stopping daemon does.
    pub fn stop(&self) {
        self.running.inbox.lock().unwrap().take();
        eventually("the store's task ends", || self.running.thread.is_finished());
    }

    pub fn send(&self, message: Message) {
        self.running.inbox.lock().unwrap().as_ref().unwrap().send(message).unwrap();
    }

    pub fn command(&self, command: Command) {
        self.send(Message::Command(command));
    }

    pub fn new_claim(&self) -> ClaimId {
        ClaimId(self.running.last_claim.fetch_add(1, Ordering::Relaxed))
    }

    pub fn ask(&self, key: &str, mode: Mode, fair: bool, wait: bool) -> ClaimId {
        let claim = self.new_claim();
        self.command(Command::Claim {
            claim,
            key: Key::new(key).unwrap(),
            mode,
            fair,
            wait,
            client: ClientId(0),
        });
        claim
    }

    pub fn try_for(&self, key: &str) -> ClaimId {
        self.ask(key, Mode::Exclusive, false, false)
    }

    pub fn wait_for(&self, key: &str) -> ClaimId {
        self.ask(key, Mode::Exclusive, false, true)
    }

    pub fn resume(&self, key: &str, mode: Mode, proof: &Proof) -> ClaimId {
        let (claim, key) = (self.new_claim(), Key::new(key).unwrap());
        self.command(Command::Resume {
            claim,
            key,
            mode,
            proof: *proof,
            stamp: 0,
            safe_until: Moment::BOOT,
            client: ClientId(0),
        });
        claim
    }

    /// Takes a key that must be free.
    #[track_caller]
    pub fn hold(&self, key: &str) -> Held {
        self.hold_as(key, Mode::Exclusive)
    }

    #[track_caller]
    pub fn hold_as(&self, key: &str, mode: Mode) -> Held {
        self.claimed(self.ask(key, mode, false, false))
    }

    /// Joins the queue for a key that must be taken.
    #[track_caller]
    pub fn queue(&self, key: &str, mode: Mode, fair: bool) -> ClaimId {
        let claim = self.ask(key, mode, fair, true);
        self.blocked(claim);
        claim
    }

    /// Waits for a key that may or may not be free yet.
    #[track_caller]
    pub fn hold_in_time(&self, key: &str) -> Held {
        self.admitted(self.wait_for(key))
    }

    /// Returns once the store has the keep.
    #[track_caller]
    pub fn keep(&self, claim: ClaimId, until: Moment) {
        self.command(Command::Keep { claim, until });
        assert!(matches!(self.next(claim), Event::Kept { until: kept, .. } if kept >= until));
    }

    /// Returns who is in the way.
    #[track_caller]
    pub fn finds_busy(&self, key: &str) -> String {
        self.blocked(self.try_for(key))
    }

    /// Returns `was_lost`, and passes over whatever else was said about the claim.
    #[track_caller]
    pub fn release(&self, claim: ClaimId) -> bool {
        self.command(Command::Release { claim });
        self.released(claim)
    }

    #[track_caller]
    pub fn released(&self, claim: ClaimId) -> bool {
        loop {
            if let Event::Released { was_lost, .. } = self.next(claim) {
                return was_lost;
            }
        }
    }

    pub fn inspect(&self, key: &str) -> Result<Vec<StoreHolder>, Refusal> {
        Ok(self.sight(key)?.into_iter().map(|found| found.holder).collect())
    }

    pub fn sight(&self, key: &str) -> Result<Vec<Sighting>, Refusal> {
        self.query(|answer| Message::Inspect(Key::new(key).unwrap(), answer))
    }

    pub fn evict(&self, key: &str) -> Result<bool, Refusal> {
        self.evict_only(key, &self.sight(key)?)
    }

    pub fn evict_only(&self, key: &str, found: &[Sighting]) -> Result<bool, Refusal> {
        let entries = found.iter().map(|found| found.entry.clone()).collect();
        self.query(|answer| Message::Evict(Key::new(key).unwrap(), entries, answer))
    }

    fn query<T>(&self, message: impl FnOnce(oneshot::Sender<T>) -> Message) -> T {
        let (sender, mut answer) = oneshot::channel();
        self.send(message(sender));
        eventually("the store answers the query", || !answer.is_empty());
        answer.try_recv().unwrap()
    }

    #[track_caller]
    fn take(&self, wanted: impl Fn(&Event) -> bool) -> (Moment, Event) {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let mut heard = self.running.heard.lock().unwrap();
            if let Some(index) = heard.events.iter().position(|(_, event)| wanted(event)) {
                return heard.events.remove(index);
            }
            let others = (Instant::now() > deadline).then(|| heard.events.clone());
            drop(heard);
            assert!(others.is_none(), "the event did not come, only {others:?}");
            thread::sleep(Duration::from_millis(5));
        }
    }

    /// The next event about the claim.
    #[track_caller]
    pub fn next(&self, claim: ClaimId) -> Event {
        self.take(|event| subject(event) == Some(claim)).1
    }

    #[track_caller]
    pub fn claimed(&self, claim: ClaimId) -> Held {
        held(self.take(|event| subject(event) == Some(claim)))
    }

    /// Like `claimed`, but a waiter may hear of other holders first.
    #[track_caller]
    pub fn admitted(&self, claim: ClaimId) -> Held {
        held(self.verdict(claim))
    }

    /// The next event about the claim other than `Blocked`.
    #[track_caller]
    pub fn verdict(&self, claim: ClaimId) -> (Moment, Event) {
        self.take(|event| subject(event) == Some(claim) && !matches!(event, Event::Blocked { .. }))
    }

    #[track_caller]
    pub fn blocked(&self, claim: ClaimId) -> String {
        match self.next(claim) {
            Event::Blocked { holder, .. } => holder,
            other => panic!("expected Blocked, got {other:?}"),
        }
    }

    #[track_caller]
    pub fn failed(&self, claim: ClaimId) -> Refusal {
        match self.next(claim) {
            Event::Failed { refusal, .. } => refusal,
            other => panic!("expected Failed, got {other:?}"),
        }
    }

    #[track_caller]
    pub fn lost(&self, claim: ClaimId) {
        assert_eq!(self.next(claim), Event::Lost { claim });
    }

    /// Asserts that the claim still waits or holds, after time for a wrong event to come.
    #[track_caller]
    pub fn hears_nothing(&self, claim: ClaimId) {
        thread::sleep(Duration::from_millis(150));
        let events = self.running.heard.lock().unwrap().events.clone();
        let news = events.iter().find(|(_, event)| {
            subject(event) == Some(claim) && !matches!(event, Event::Blocked { .. })
        });
        assert_eq!(news, None);
    }

    /// The latest moment until which the store has vouched for the claim.
    pub fn expiry(&self, held: &Held) -> Moment {
        let heard = self.running.heard.lock().unwrap();
        let own = heard.extensions.iter().filter(|(claims, _)| claims.contains(&held.claim));
        own.map(|&(_, expires)| expires).fold(held.expires, Moment::max)
    }

    #[track_caller]
    pub fn health(&self) -> Event {
        self.take(|event| matches!(event, Event::Up | Event::Down(_))).1
    }

    #[track_caller]
    pub fn warnings(&self) -> Vec<String> {
        match self.take(|event| matches!(event, Event::Warnings(_))).1 {
            Event::Warnings(warnings) => warnings,
            _ => unreachable!(),
        }
    }

    #[track_caller]
    pub fn await_up(&self) {
        while self.health() != Event::Up {}
    }

    /// Asserts that nothing more has been said of the store's health.
    #[track_caller]
    pub fn health_is_unchanged(&self) {
        let events = self.running.heard.lock().unwrap().events.clone();
        assert!(
            !events.iter().any(|(_, it)| matches!(it, Event::Up | Event::Down(_))),
            "{events:?}"
        );
    }

    /// Returns why the store is down.
    #[track_caller]
    pub fn await_down(&self) -> String {
        loop {
            if let Event::Down(why) = self.health() {
                return why;
            }
        }
    }
}

#[track_caller]
fn held((since, event): (Moment, Event)) -> Held {
    let Event::Claimed { claim, stamp, proof, expires } = event else {
        panic!("expected Claimed, got {event:?}");
    };
    assert!(stamp < 1 << 53, "no token can be made from the stamp {stamp}");
    assert!(proof.len() <= MAX_PROOF_BYTES);
    Held { claim, stamp, proof, expires, since }
}
