use std::process::Stdio;

use sidelock_tests::{Process, RedisServer, eventually, free_port};

use crate::support::*;

#[test]
fn a_working_host_passes_and_no_lock_is_taken() {
    let redis = RedisServer::start();
    let setup = Setup::new(format!("store = '{}'", redis.url()));
    let _daemon = Process::spawn(setup.command("serve").stderr(Stdio::null()));
    let mut wire = setup.wire();
    eventually("it is connected", || wire.status()["stores"][0]["up"] == true);

    let report = run(&mut setup.command("check")).ok();

    for part in ["is valid", "ok    socket ", "ok    store default (redis://127.0.0.1:"] {
        assert_has(&report, part);
    }
    assert_eq!(redis.leftovers(), [""; 0]);
    let other = run(setup.command("check").args(["--store", "embedded"])).ok();
    assert_has(&other, "warn  the daemon runs with other stores");
    assert_has(&other, "covers this host only");
}

#[test]
fn every_fault_is_reported_in_one_run_and_no_password_is() {
    let redis = RedisServer::start_with(&["--requirepass", "right"]);
    let (port, closed) = (redis.port, free_port());
    let setup = Setup::new(format!(
        "store = 'redis://:hunter2@127.0.0.1:{port}'\n\
         [stores.gone]\nurl = 'redis://127.0.0.1:{closed}'\n\
         [stores.good]\nurl = 'redis://:right@127.0.0.1:{port}'"
    ));

    let report = run(&mut setup.command("check")).fails(69, "mend what is marked FAIL");

    for part in
        ["FAIL  no daemon at", "FAIL  store default", "FAIL  store gone", "ok    store good"]
    {
        assert_has(&report, part);
    }
    assert!(!report.contains("hunter2"), "{report}");
}

#[test]
fn a_stores_warnings_are_shown() {
    let redis =
        RedisServer::start_with(&["--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lru"]);

    let report = run(&mut Setup::new(format!("store = '{}'", redis.url())).command("check")).out;

    assert!(
        report.lines().any(|it| it.starts_with("warn") && it.contains("allkeys-lru")),
        "{report}"
    );
}

#[test]
fn a_bad_config_ends_the_check() {
    run(&mut Setup::new("lease = 'long'").command("check")).fails(78, "line 1: `lease`");
}
