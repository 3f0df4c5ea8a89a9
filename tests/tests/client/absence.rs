//! A daemon that is away or frozen, and a client that is paused.

use std::{
    env,
    io::{BufRead, BufReader, Write, stdin},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use sidelock_client::{Client, Error, lock_order};
use sidelock_tests::{Daemon, Process, Signal, eventually};

use crate::{FOR_EVER, await_count, client_of, is_busy};

/// One test, because its waits are long and can run side by side.
#[test]
fn requests_give_up_on_an_absent_or_frozen_daemon_and_not_too_soon() {
    let (mut absent, mut frozen) = (Daemon::start(&[]), Daemon::start(&[]));
    let (to_absent, to_frozen) = (client_of(&absent), client_of(&frozen));
    assert!(!is_busy(&to_frozen, "a"));
    absent.process.kill();
    frozen.process.signal(Signal::STOP);

    thread::scope(|scope| {
        for (client, wait, seconds, message) in [
            (&to_absent, Duration::ZERO, 2, "no daemon at"),
            (&to_absent, Duration::from_secs(3), 3, "no daemon at"),
            (&to_absent, FOR_EVER, 10, "no daemon at"),
            (&to_frozen, Duration::from_secs(1), 6, "does not answer"),
        ] {
            scope.spawn(move || {
                let started = Instant::now();
                let error = client.lock(["a"]).wait(wait).blocking().unwrap_err();
                assert!(matches!(&error, Error::Unavailable(why) if why.contains(message)));
                assert!(started.elapsed() >= Duration::from_secs(seconds), "{wait:?}: {error}");
            });
        }
    });

    frozen.process.signal(Signal::CONT);
    let _the_late_grant_was_released = to_frozen.lock(["a"]).wait(FOR_EVER).blocking().unwrap();
}

#[test]
fn a_request_made_while_the_daemon_is_away_is_granted_when_it_is_back() {
    let mut daemon = Daemon::start(&[]);
    let client = client_of(&daemon);
    daemon.process.kill();

    let request = thread::spawn(move || client.lock(["a"]).wait(FOR_EVER).blocking());
    daemon.restart(Signal::KILL);

    assert!(request.join().unwrap().unwrap().is_valid());
}

#[test]
fn a_frozen_daemon_costs_the_grant_and_frees_its_key_once_it_thaws() {
    let mut daemon = Daemon::start(&["--lease", "1s"]);
    let client = client_of(&daemon);
    let guard = client.lock(["a"]).blocking().unwrap();

    daemon.process.signal(Signal::STOP);

    assert!(guard.lost_blocking().to_string().contains("did not confirm it in time"));
    assert!(!guard.is_valid());
    assert!(matches!(guard.release_blocking(), Err(Error::Lost(_))));
    daemon.process.signal(Signal::CONT);
    await_count(&daemon, "keys", 0);
}

#[test]
fn a_grant_of_the_embedded_store_is_lost_with_its_daemon() {
    for signal in [Signal::TERM, Signal::KILL] {
        let mut daemon = Daemon::start(&["--lease", "10m"]);
        let guard = client_of(&daemon).lock(["a"]).blocking().unwrap();

        daemon.process.signal(signal);

        assert!(guard.lost_blocking().to_string().contains("the daemon"));
        assert!(matches!(guard.release_blocking(), Err(Error::Lost(_))));
    }
}

const IS_HOLDER: &str = "IS_PAUSED_HOLDER";

/// Runs the test in a second process, which is the one to pause, until it holds its lock.
fn holder(test: &str, daemon: &Daemon) -> Process {
    let mut holder = Process::spawn(
        Command::new(env::current_exe().unwrap())
            .args([test, "--nocapture"])
            .env(IS_HOLDER, "yes")
            .env("SIDELOCK_SOCKET", &daemon.socket)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped()),
    );
    let mut said = BufReader::new(holder.0.stdout.as_mut().unwrap()).lines();
    assert!(said.any(|line| line.unwrap() == "holding"));
    holder
}

#[test]
fn a_client_that_is_paused_again_and_again_still_notices_a_frozen_daemon() {
    if env::var_os(IS_HOLDER).is_some() {
        let guard = Client::builder().build().unwrap().lock(["a"]).blocking().unwrap();
        println!("\nholding");
        guard.lost_blocking();
        return;
    }
    let mut daemon = Daemon::start(&["--lease", "2s"]);
    let mut holder = holder("a_client_that_is_paused_again_and_again", &daemon);

    daemon.process.signal(Signal::STOP);

    eventually("the holder is told", || {
        // Longer than the time that it gives the daemon after a pause.
        holder.pause(Duration::from_millis(1200));
        thread::sleep(Duration::from_millis(50));
        !holder.is_running()
    });
    assert!(holder.wait().success());
}

#[test]
fn a_client_paused_past_its_validity_asks_first_and_keeps_its_grant() {
    #[lock_order(order_type = "shipment", id = 1)]
    fn hold_until_told() -> Result<(), Error> {
        println!("\nholding");
        stdin().read_line(&mut String::new()).unwrap();
        // Re-entry asks whether the grant is valid, and the release whether it was.
        reenter()
    }

    #[lock_order(order_type = "shipment", id = 1)]
    fn reenter() -> Result<(), Error> {
        Ok(())
    }

    if env::var_os(IS_HOLDER).is_some() {
        return hold_until_told().unwrap();
    }
    let daemon = Daemon::start(&["--lease", "2s"]);
    let mut holder = holder("a_client_paused_past_its_validity", &daemon);

    holder.signal(Signal::STOP);
    let rival = client_of(&daemon).lock(["shipment:1"]).wait(Duration::from_secs(3)).blocking();
    writeln!(holder.0.stdin.as_ref().unwrap()).unwrap();
    holder.signal(Signal::CONT);

    assert!(matches!(rival, Err(Error::Busy { .. })));
    assert!(holder.wait().success());
}
