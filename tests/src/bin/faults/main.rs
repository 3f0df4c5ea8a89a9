//! The fault harness. Real daemons, clients and stores record a history while faults are injected,
//! and a checker judges it. The seed fixes the faults and the requests, but not their timing.

mod checker;
#[cfg(test)]
mod checker_tests;
mod fleet;
mod history;
mod nemesis;
mod nesting;
mod stores;
mod worker;

use std::{collections::BTreeMap, process::ExitCode, time::Duration};

use clap::Parser;
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};

use crate::{
    checker::Finding,
    fleet::Fleet,
    history::History,
    nemesis::Fault,
    stores::{Setup, Store},
};

const VIOLATIONS_SHOWN: usize = 10;

#[derive(Parser)]
enum Cli {
    /// Runs one round, and fails if the guarantees page was broken.
    Round(Round),
    #[command(hide = true)]
    Work(worker::Options),
}

#[derive(clap::Args)]
struct Round {
    #[arg(long, default_value = "redis")]
    store: Setup,
    /// Inject at least this many faults.
    #[arg(long, default_value_t = 200)]
    faults: usize,
    /// Go on until there were this many grants, or ten times the faults.
    #[arg(long, default_value_t = 1_000_000)]
    grants: usize,
    /// Inject these, and not every fault that the store can have.
    #[arg(long, value_delimiter = ',')]
    only: Vec<Fault>,
    #[arg(long, default_value_t = 2000)]
    lease_ms: u64,
    #[arg(long, default_value_t = rand::random())]
    seed: u64,
    #[command(flatten)]
    extras: worker::Extras,
}

fn main() -> ExitCode {
    match Cli::parse() {
        Cli::Work(options) => worker::work(options),
        Cli::Round(round) => {
            println!("{:?}, seed {}", round.store, round.seed);
            let lease = Duration::from_millis(round.lease_ms);
            let history = play(&round, lease);
            let findings = checker::check(&history, lease);
            report(&history, &findings);
            if history.spans.len() < round.grants || findings.iter().any(|found| !found.permitted) {
                return ExitCode::FAILURE;
            }
        }
    }
    ExitCode::SUCCESS
}

fn play(round: &Round, lease: Duration) -> History {
    let store = Store::start(round.store);
    let mut faults = if round.only.is_empty() { store.faults() } else { round.only.clone() };
    let mut fleet = Fleet::start(store, round.extras, lease, StdRng::seed_from_u64(round.seed));
    fleet.await_progress();
    for number in 0..round.faults * 10 {
        if number >= round.faults && fleet.history.spans.len() >= round.grants {
            break;
        }
        // Each fault comes once before any comes again.
        if number % faults.len() == 0 {
            faults.shuffle(&mut fleet.random);
        }
        fleet.inject(faults[number % faults.len()]);
        fleet.await_progress();
    }
    fleet.finish()
}

fn report(history: &History, findings: &[Finding]) {
    let lost = history.spans.iter().filter(|span| span.lost.is_some()).count();
    let (grants, faults) = (history.spans.len(), history.incidents.len());
    println!("{grants} grants, {lost} lost, {faults} faults");
    let steady = history.spans.iter().filter(|span| span.steady).count();
    println!(
        "with {steady} grants in the steady store and {} deadlocks refused",
        history.deadlocks
    );
    println!("faults: {:?}", count(history.incidents.iter().map(|incident| incident.fault)));
    let (permitted, violations): (Vec<_>, Vec<_>) =
        findings.iter().partition(|found| found.permitted);
    println!(
        "permitted after the store lost data: {:?}",
        count(permitted.iter().map(|found| found.breach))
    );
    println!("violations: {:?}", count(violations.iter().map(|found| found.breach)));
    for Finding { breach, detail, .. } in violations.iter().take(VIOLATIONS_SHOWN) {
        println!("{breach:?} {detail}");
    }
    if !violations.is_empty() {
        history.incidents.iter().for_each(|incident| println!("{incident:?}"));
    }
}

fn count<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}
