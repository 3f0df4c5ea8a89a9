use serde_json::json;
use sidelock_tests::{RedisServer, Signal, Wire, eventually};

use crate::support::*;

#[track_caller]
fn assert_still_held(holder: &mut Wire, granted: &serde_json::Value) {
    assert_eq!(holder.release(granted)["ok"], true);
}

#[test]
fn new_limits_and_rules_take_effect_and_no_lock_is_dropped() {
    let setup = Setup::blank();
    let mut daemon = setup.start();
    let mut holder = daemon.wire();
    let granted = holder.hold(&["shipment:1"]);
    let uid = rustix::process::geteuid().as_raw();

    let config = format!("[limits]\nkeys_per_user = 2\n[[rules]]\nuser = {uid}\nprefixes = ['a']");
    setup.reload(&mut daemon, &config);

    assert_eq!(holder.try_keys(&["b"])["error"], "denied");
    assert_eq!(holder.try_keys(&["a1", "a2"])["error"], "limit");
    assert_still_held(&mut holder, &granted);
}

#[test]
fn a_bad_file_leaves_the_old_settings() {
    let setup = Setup::new("[limits]\nkeys_per_user = 1");
    let mut daemon = setup.start();

    setup.reload(&mut daemon, "[limits]\nkeys_per_user = 5\nmax_hold = 'long'");

    assert_has(&daemon.log(), "not reloaded, the old settings stay");
    assert_has(&daemon.log(), "line 3");
    assert_eq!(daemon.wire().try_keys(&["a", "b"])["error"], "limit");
}

#[test]
fn the_log_level_changes() {
    let setup = Setup::new("log_level = 'error'");
    let mut daemon = setup.start();

    setup.reload(&mut daemon, "log_level = 'INFO'");

    assert_eq!(daemon.log().lines().count(), 1, "{}", daemon.log());
}

#[test]
fn what_needs_a_restart_is_named_and_a_store_never_moves() {
    let (redis, other) = (RedisServer::start(), RedisServer::start());
    let setup = Setup::new(format!("store = '{}'", redis.url()));
    let mut daemon = setup.start();

    setup.reload(&mut daemon, &format!("store = '{}'\nlease = '9s'", other.url()));
    redis.call::<()>(&["CLIENT", "KILL", "TYPE", "normal"]);

    assert_has(&daemon.log(), "a restart is needed to change: lease, stores");
    let mut holder = daemon.wire();
    eventually("it locks again", || holder.try_keys(&["shipment:1"])["ok"] == true);
    assert_eq!(redis.leftovers(), ["shipment:1"]);
}

#[test]
fn a_new_password_is_used_from_the_next_connection_on() {
    let redis = RedisServer::start();
    redis.call::<()>(&["ACL", "SETUSER", "locks", "on", ">old", "~*", "&*", "+@all"]);
    let config = format!(
        "[stores.default]\nurl = '{}'\nusername = 'locks'\npassword_file = 'pw'",
        redis.url()
    );
    let setup = Setup::new(&config);
    setup.write("pw", "old\r\n");
    let mut daemon = setup.start();
    let mut holder = daemon.wire();
    let granted = holder.hold(&["shipment:1"]);

    redis.call::<()>(&["ACL", "SETUSER", "locks", "<old", ">new"]);
    setup.write("pw", "new\n");
    setup.reload(&mut daemon, &config);
    assert!(redis.call::<u32>(&["CLIENT", "KILL", "USER", "locks"]) > 0);

    eventually("it locks again", || holder.try_keys(&["shipment:2"])["ok"] == true);
    assert_still_held(&mut holder, &granted);
}

#[test]
fn a_hangup_without_a_file_is_harmless() {
    let mut daemon = sidelock_tests::Daemon::start(&[]);

    daemon.process.signal(Signal::HUP);

    wait_for_log(&daemon, "reloaded");
    assert_eq!(daemon.wire().call(json!({"op": "status"}))["ok"], true);
}
