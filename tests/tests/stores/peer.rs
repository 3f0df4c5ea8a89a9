//! Another tool's lock on the same key.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    sync::mpsc::{Receiver, channel},
    thread,
    time::Duration,
};

use sidelock_protocol::{HolderKind, Mode::Exclusive, Moment};
use sidelock_tests::{PATIENCE, Process, eventually};

use crate::{
    host::{LEASE, sleep_until},
    site::Site,
};

/// A program that prints `held` when it has the lock, and releases it when its input ends.
struct Peer {
    process: Process,
    holds: Receiver<()>,
}

impl Peer {
    fn start(mut command: Command) -> Self {
        let mut process = Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let (lines, (sender, holds)) =
            (BufReader::new(process.0.stdout.take().unwrap()), channel());
        thread::spawn(move || {
            lines.lines().map_while(Result::ok).find(|line| line == "held").map(|_| sender.send(()))
        });
        Self { process, holds }
    }
}

/// `in_line` counts the key's entries in the store.
pub fn excludes_us_and_is_excluded(
    site: &Site,
    key: &str,
    command: Command,
    in_line: impl Fn() -> usize,
) {
    let [old, new, other] = site.hosts();
    let held = old.hold(key);
    let mut peer = Peer::start(command);
    eventually("the peer waits", || {
        thread::sleep(Duration::from_millis(100));
        assert!(peer.process.is_running());
        in_line() == 2
    });

    // A restart must not look like a release to it.
    old.crash();
    let resumed = new.claimed(new.resume(key, Exclusive, &held.proof));
    sleep_until(Moment::now() + LEASE / 3);
    assert!(peer.holds.try_recv().is_err(), "the peer entered beside us");
    assert!(!new.release(resumed.claim));
    peer.holds.recv_timeout(PATIENCE).unwrap();

    let holder = other.finds_busy(key);
    assert!(holder.starts_with("another "), "{holder}");
    assert_eq!(other.inspect(key).unwrap()[0].kind, HolderKind::Foreign);
    let waiter = other.queue(key, Exclusive, false);
    other.hears_nothing(waiter);
    drop(peer.process.0.stdin.take());
    assert!(other.admitted(waiter).stamp > held.stamp);
    assert!(peer.process.wait().success());
}
