use std::{io, process::Stdio};

use serde_json::json;
use sidelock_tests::{Daemon, Process, RedisServer, Signal, eventually};

use crate::support::*;

#[test]
fn ls_shows_key_holder_age_token_and_waiters() {
    let daemon = Daemon::start(&[]);
    let (mut billing, mut waiter) = (client(&daemon, "billing"), daemon.wire());
    let granted = billing.call(json!({"op": "acquire", "keys": ["shipment:1"], "owner": "main"}));
    billing.hold(&["invoice:1"]);
    waiter.send(json!({"op": "acquire", "keys": ["shipment:1"], "wait_ms": -1}));
    eventually("it waits", || billing.status()["waiting"] == 1);
    let token = &granted["tokens"]["shipment:1"];

    let table = ask(&daemon, &["ls", "ship"]).ok();

    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    let (pid, age) = (std::process::id().to_string(), rows[1][5]);
    assert_eq!(
        rows,
        [
            ["KEY", "STATE", "CLIENT", "PID", "OWNER", "AGE", "TOKEN", "WAITERS"],
            ["shipment:1", "held", "billing", &pid, "main", age, &token.to_string(), "1"],
        ]
    );
    let listed = &ask_json(&daemon, &["ls"])[1];
    assert_eq!((&listed["store"], &listed["holders"][0]["token"]), (&"default".into(), token));
}

#[test]
fn columns_stay_aligned_with_chinese_keys_and_no_key_steers_the_terminal() {
    let daemon = Daemon::start(&[]);
    let mut holder = client(&daemon, "a\u{1b}[2J");
    holder.hold(&["ab\n", "shipment:1", "调拨单:1"]);

    let table = ask(&daemon, &["ls"]).ok();

    let starts = ["KEY         STATE", r"ab\n        held", "shipment:1  held", "调拨单:1    held"];
    assert_eq!(table.lines().count(), starts.len());
    assert!(table.lines().zip(starts).all(|(line, start)| line.starts_with(start)), "{table}");
    assert_has(&table, r"a\u{1b}[2J");
    assert_has(&ask(&daemon, &["who", "ab\n"]).ok(), r"ab\n is held by");
}

#[test]
fn ls_reads_every_page_and_a_closed_pipe_is_no_failure() {
    let daemon = Daemon::start(&[]);
    let keys: Vec<_> = (0..2500).map(|number| format!("order:{number:04}")).collect();
    let mut holder = daemon.wire();
    holder.hold(&keys.iter().map(String::as_str).collect::<Vec<_>>());

    let listed = ask_json(&daemon, &["ls"]);
    assert!(listed.as_array().unwrap().iter().map(|lock| &lock["key"]).eq(&keys));

    for arguments in [&["ls"][..], &["ls", "--json"], &["status"], &["who", "order:0001"]] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let mut command = Process::spawn(daemon.cli().args(arguments).stdout(writer));
        assert_eq!(command.wait().code(), Some(0), "{arguments:?}");
    }
}

#[test]
fn status_shows_the_scope_and_what_was_counted() {
    let daemon = Daemon::start(&["--lease", "2s", "--host", "erp-1"]);
    let mut holder = daemon.wire();
    holder.hold(&["shipment:1"]);
    assert_eq!(holder.try_keys(&["shipment:1"])["error"], "busy");

    let text = ask(&daemon, &["status"]).ok();
    let activity = &ask_json(&daemon, &["status"])["activity"];

    for part in ["on erp-1", "locks cover this host only", "lease   2s", "grants 1"] {
        assert_has(&text, part);
    }
    assert_eq!([&activity["granted"], &activity["refused"]], [1, 1]);
    assert_eq!(activity["waits"][0]["count"], 1);
}

#[test]
fn a_missing_daemon_and_a_frozen_one_are_told_apart() {
    let mut daemon = Daemon::start(&[]);
    daemon.process.signal(Signal::STOP);
    ask(&daemon, &["ls"]).fails(69, "did not answer in 5s");

    daemon.process.kill();
    for arguments in [&["ls"][..], &["status"], &["who", "a"], &["release", "--force", "a"]] {
        ask(&daemon, arguments).fails(69, "start one with `sidelock serve`");
    }
}

#[test]
fn a_connection_over_the_limit_hears_why() {
    let daemon = Setup::new("[limits]\nconnections_per_user = 1").start();
    let mut kept = None;
    eventually("the one connection is ours", || {
        let mut wire = daemon.wire();
        let request = sidelock_tests::frame(&json!({"id": 1, "op": "status"}));
        let _ = io::Write::write_all(&mut wire.stream, &request);
        wire.read().unwrap()["ok"] == true && kept.replace(wire).is_none()
    });

    ask(&daemon, &["status"]).fails(75, "at the limit of 1 connections");
}

#[test]
fn who_answers_for_another_host_for_redisson_and_for_a_stranger() {
    let redis = RedisServer::start();
    let [here, there] =
        ["here", "there"].map(|host| Daemon::start(&["--store", &redis.url(), "--host", host]));
    let mut holder = there.wire();
    holder.hold(&["shipment:1"]);
    let redisson = "8743c9c0-0795-4907-87fd-6c719a6b4586:52";
    redis.call::<()>(&["HSET", "shipment:2", redisson, "1"]);
    redis.call::<()>(&["PEXPIRE", "shipment:2", "600000"]);
    redis.call::<()>(&["SET", "shipment:3", "text"]);
    wait_for_stores(&here, &[true]);

    let who = |key| ask(&here, &["who", key]).ok();

    assert_has(&who("shipment:1"), "shipment:1 is held by sidelock on host there, with ");
    assert_has(&who("shipment:2"), "is held by Redisson client 8743c9c0");
    assert_has(&who("shipment:3"), "is taken by something else");
    assert_eq!(who("shipment:4"), "shipment:4 is free in the store\n");
}

#[test]
fn a_forced_release_tells_the_holder_is_logged_and_spares_what_is_no_lock() {
    let redis = RedisServer::start();
    let daemon = Daemon::start(&["--store", &redis.url()]);
    let mut holder = daemon.wire();
    let granted = holder.hold(&["shipment:1"]);
    redis.call::<()>(&["HSET", "customer:1", "name", "Li"]);
    ask(&daemon, &["release", "shipment:1"]).fails(64, "add --force");

    let mut force = daemon.cli();
    let mut force =
        Process::spawn(force.args(["release", "--force", "shipment:1"]).stdout(Stdio::null()));
    assert_eq!(holder.event()["reason"], "forced");
    assert_eq!(holder.release(&granted)["error"], "lost");

    assert_eq!(force.wait().code(), Some(0));
    wait_for_log(&daemon, "forced release key=shipment:1");
    assert_eq!(
        ask(&daemon, &["release", "--force", "shipment:1"]).ok(),
        "nobody held shipment:1\n"
    );
    ask(&daemon, &["release", "--force", "customer:1"]).fails(64, "customer:1");
    assert_eq!(redis.leftovers(), ["customer:1"]);
}
