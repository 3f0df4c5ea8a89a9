//! Hosts take turns through Redis, across restarts of their daemons.

use std::{fs, thread};

use sidelock_tests::{Daemon, RedisServer, Signal, eventually};

use crate::{Job, await_waiting, outcome, run};

#[test]
fn runs_against_two_daemons_take_turns_with_rising_tokens() {
    let redis = RedisServer::start();
    let daemons = [(); 2].map(|()| Daemon::start(&["--store", &redis.url()]));
    let log = daemons[0].folder().join("turns");
    let script = r#"echo $SIDELOCK_TOKEN >> "$LOG"; sleep 0.01; echo $SIDELOCK_TOKEN >> "$LOG""#;

    thread::scope(|scope| {
        for daemon in daemons.iter().cycle().take(4) {
            scope.spawn(|| {
                for _ in 0..10 {
                    let turn = outcome(run(daemon, "shipment:1", script).env("LOG", &log));
                    assert_eq!(turn, (0, String::new()));
                }
            });
        }
    });

    let log = fs::read_to_string(log).unwrap();
    let tokens: Vec<i64> = log.lines().map(|line| line.parse().unwrap()).collect();
    assert!(tokens.is_sorted(), "{log}");
    assert_eq!(tokens.chunk_by(i64::eq).map(<[i64]>::len).collect::<Vec<_>>(), [2; 40]);
    eventually("Redis is empty", || redis.leftovers().is_empty());
}

#[test]
fn a_holder_and_a_waiter_carry_on_across_restarts() {
    let redis = RedisServer::start();
    let mut daemon = Daemon::start(&["--store", &redis.url()]);
    let holder = Job::holding(&daemon, "a");
    let mut waiter = Job::spawn(&daemon, "a", "exit 9");

    for signal in [Signal::TERM, Signal::KILL] {
        await_waiting(&daemon, 1);
        daemon.restart(signal);
    }

    await_waiting(&daemon, 1);
    holder.finish();
    assert_eq!(waiter.wait().0, 9);
}
