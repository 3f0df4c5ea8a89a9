use std::io::{self, BufRead, BufReader};

use serde_json::{Value, json};
use sidelock_tests::{Process, Signal};

use crate::support::*;

#[test]
fn each_line_is_json_when_asked_and_a_long_hold_is_warned_of() {
    let daemon = Setup::new("log_format = 'json'\n[limits]\nwarn_hold = '50ms'").start();
    let mut holder = client(&daemon, "billing");
    holder.hold(&["调拨单:\"1\""]);
    wait_for_log(&daemon, "and counting");

    let log = daemon.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();

    let warning = lines.iter().find(|line| line["key"] == "调拨单:\"1\"").expect(&log);
    assert_eq!(warning["level"], "WARN");
    assert_has(warning["client"].as_str().unwrap(), "billing");
}

/// A daemon whose log has filled its pipe and its queue, and the pipe's unread end.
fn choked(setup: &Setup) -> (Process, io::PipeReader) {
    let (reader, writer) = io::pipe().unwrap();
    let daemon = Process::spawn(setup.command("serve").stderr(writer));
    let mut wire = setup.wire();
    // Each of these is logged, with its key.
    let force = json!({"op": "force", "key": "k".repeat(1000)});
    for _ in 0..1500 {
        assert_eq!(wire.call(force.clone())["ok"], true);
    }
    (daemon, reader)
}

#[test]
fn a_log_that_nobody_reads_holds_up_neither_locks_nor_the_stop() {
    let setup = Setup::blank();
    let (mut daemon, _unread) = choked(&setup);

    assert_eq!(setup.wire().try_keys(&["shipment:1"])["ok"], true);
    daemon.signal(Signal::TERM);

    assert_eq!(daemon.wait().code(), Some(0));
}

#[test]
fn the_log_owns_up_to_the_lines_that_it_dropped() {
    let setup = Setup::blank();
    let (_daemon, reader) = choked(&setup);

    let lines = BufReader::new(reader).lines().map_while(Result::ok);
    let notice = std::thread::spawn(|| { lines }.any(|line| line.contains("WARN dropped ")));

    sidelock_tests::eventually("the notice comes", || notice.is_finished());
    assert!(notice.join().unwrap());
}
