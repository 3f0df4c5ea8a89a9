//! A client process. It locks without rest, and writes its journal to standard output until its
//! standard input closes.

use std::{
    io::{self, Write},
    path::PathBuf,
    time::Duration,
};

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use sidelock_client::{Client, Error, Guard};
use sidelock_protocol::Moment;
use tokio::time::{sleep, timeout};

use crate::{
    history::{Kind, PERMITS, Record},
    nesting,
};

pub const STEADY_STORE: &str = "steady";

const QUICK_TASKS: usize = 5;
/// These hold for up to a lease and a half, so that every fault finds grants to threaten.
const SLOW_TASKS: usize = 2;
const TASKS: usize = QUICK_TASKS + SLOW_TASKS;
const QUICK_KEYS: usize = 24;
const SLOW_KEYS: usize = 8;
const VOUCH_EVERY: Duration = Duration::from_millis(10);

#[derive(Clone, clap::Args)]
pub struct Options {
    socket: PathBuf,
    seed: u64,
    lease_ms: u64,
    /// Ask for no shared or counted locks.
    #[arg(long)]
    exclusive_only: bool,
    #[command(flatten)]
    extras: Extras,
}

/// Work that a round may add to the usual mix.
#[derive(Clone, Copy, clap::Args)]
pub struct Extras {
    /// Also nest locks, in orders that can deadlock and in orders that cannot.
    #[arg(long)]
    pub nested: bool,
    /// Also lock the same keys in a second, named store, which no fault strikes.
    #[arg(long)]
    pub steady_store: bool,
}

pub fn all_keys() -> impl Iterator<Item = String> {
    (0..QUICK_KEYS + SLOW_KEYS).map(key)
}

fn key(number: usize) -> String {
    format!("order:{number}")
}

/// One write a record, so that a kill loses none.
pub fn write(task: usize, record: Record) {
    let line = serde_json::to_string(&(task, record)).unwrap() + "\n";
    io::stdout().write_all(line.as_bytes()).unwrap();
}

#[tokio::main(flavor = "current_thread")]
pub async fn work(options: Options) {
    let client = Client::builder().socket(&options.socket).require_cluster().build().unwrap();
    let tasks = TASKS + usize::from(options.extras.steady_store);
    for task in 0..tasks {
        tokio::spawn(lock_for_ever(client.clone(), task, options.clone()));
    }
    if options.extras.nested {
        let lease = Duration::from_millis(options.lease_ms);
        nesting::spawn_owners(&client, tasks, options.seed, lease);
    }
    let _ = tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink())).await;
}

async fn lock_for_ever(client: Client, task: usize, options: Options) {
    let mut random = StdRng::seed_from_u64(options.seed.wrapping_add(task as u64));
    let lease = Duration::from_millis(options.lease_ms);
    let steady = task == TASKS;
    let (numbers, longest, most_keys) = match task {
        0..QUICK_TASKS => (0..QUICK_KEYS, Duration::ZERO, 3),
        _ => (QUICK_KEYS..QUICK_KEYS + SLOW_KEYS, lease * 3 / 2, 2),
    };
    let kinds = [(Kind::Exclusive, 7), (Kind::Fair, 1), (Kind::Shared, 1), (Kind::Counted, 1)];
    let kinds = &kinds[..if options.exclusive_only { 2 } else { 4 }];
    loop {
        let count = if random.random_bool(0.8) { 1 } else { most_keys };
        let keys: Vec<_> = (0..count).map(|_| key(random.random_range(numbers.clone()))).collect();
        let kind = kinds.choose_weighted(&mut random, |&(_, weight)| weight).unwrap().0;
        let request = client
            .lock(&keys)
            .wait(*[Duration::ZERO, lease / 20, lease].choose(&mut random).unwrap());
        let request = match kind {
            Kind::Exclusive => request,
            Kind::Fair => request.fair(),
            Kind::Shared => request.shared(),
            Kind::Counted => request.permits(PERMITS),
        };
        let request = if steady { request.store(STEADY_STORE) } else { request };
        let time = random.random_range(Duration::ZERO..=longest);
        match request.await {
            Ok(guard) => hold(guard, task, kind, steady, |held| held < time).await,
            Err(Error::Busy { .. }) if longest.is_zero() => {}
            Err(error) => shrug_off(task, error).await,
        }
    }
}

/// Pauses after an error that contention or a fault explains, and writes down any other.
pub async fn shrug_off(task: usize, error: Error) {
    match error {
        Error::Busy { .. } | Error::Unavailable { .. } | Error::Lost { .. } => {
            sleep(VOUCH_EVERY).await
        }
        _ => write(task, Record::Odd(error.to_string())),
    }
}

/// The clock is read first, so a pause between the two cannot stretch the client's word.
fn vouch(guard: &Guard) -> Option<Moment> {
    let now = Moment::now();
    guard.is_valid().then_some(now)
}

/// `goes_on` is given the time held so far.
pub async fn hold(
    guard: Guard,
    task: usize,
    kind: Kind,
    steady: bool,
    goes_on: impl Fn(Duration) -> bool,
) {
    let Some(entered) = vouch(&guard) else {
        return;
    };
    let tokens = guard.tokens().map(|(key, token)| (key.into(), token.0)).collect();
    write(task, Record::Entered { at: entered, kind, steady, tokens });
    tokio::task::yield_now().await;
    let mut vouched = vouch(&guard).unwrap_or(entered);
    let mut lost = false;
    while !lost && goes_on(Moment::now().since(entered)) {
        lost = timeout(VOUCH_EVERY, guard.lost()).await.is_ok();
        vouched = vouch(&guard).unwrap_or(vouched);
    }
    write(task, Record::Left { vouched, at: Moment::now() });
    if guard.release().await.is_err() || lost {
        write(task, Record::Lost { at: Moment::now() });
    }
}
