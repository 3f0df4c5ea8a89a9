//! Hosts that cannot answer or must not, and letters that no daemon wrote.

use rustix::process::geteuid;
use serde_json::json;
use sidelock_tests::{Daemon, RedisServer, Signal, eventually};

use crate::{fleet::acquire, support::*, top::Terminal};

/// With this at the end of its config.
fn third_host(redis: &RedisServer, config: &str) -> Daemon {
    let daemon =
        Setup::new(format!("host = 'web-3'\n[stores.default]\nurl = '{}'\n{config}", redis.url()))
            .start();
    wait_for_stores(&daemon, &[true]);
    daemon
}

#[test]
fn a_frozen_host_is_named_by_every_command_and_its_lock_is_forced_only_when_asked_twice() {
    let redis = RedisServer::start();
    let [here, mut frozen] = fleet(&redis.url(), ["web-1", "web-2"]);
    let mut holder = client(&frozen, "shipping");
    holder.hold(&["a"]);
    let terminal = Terminal::open_with(&here, &["--fleet"]);
    terminal.wait_for("shipping@web-2");
    terminal.wait_for("hosts 2, ");

    frozen.process.signal(Signal::STOP);

    std::thread::scope(|scope| {
        for command in [&["who", "a"][..], &["ls", "--fleet"], &["history", "a"]] {
            scope.spawn(|| {
                ask(&here, command).fails(0, "web-2 did not answer; the store last heard")
            });
        }
        scope.spawn(|| assert_has(&ask(&here, &["hosts"]).ok(), "DOES NOT ANSWER"));
        ask(&here, &["release", "--force", "a"]).fails(69, "add --untold");
    });
    terminal.wait_for("web-2 did not answer");
    assert_eq!(redis.leftovers(), ["a"]);
    let forced = ask(&here, &["release", "--force", "--untold", "a"]).ok();
    assert_eq!(forced, "released a, with no word to its holder\n");
    frozen.process.signal(Signal::CONT);
    assert_eq!(holder.event()["reason"], "dropped");
}

#[test]
fn a_key_that_changes_hands_during_a_force_stays_and_is_not_called_free() {
    let redis = RedisServer::start();
    let [here, mut frozen] = fleet(&redis.url(), ["web-1", "web-2"]);
    let mut holder = frozen.wire();
    holder.hold(&["a"]);
    frozen.process.signal(Signal::STOP);
    let pass_on =
        "redis.call('DEL', 'a') redis.call('HSET', 'a', 'mode', 'sidelock:exclusive', ARGV[1], 1)";

    std::thread::scope(|scope| {
        let force = scope.spawn(|| ask(&here, &["release", "--force", "--untold", "a"]));
        for next in (0..).take_while(|_| !force.is_finished()) {
            redis.call::<()>(&["EVAL", pass_on, "0", &format!("{next:032}:{:08}:web-2", 0)]);
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        force.join().unwrap().fails(69, "changed hands");
    });

    assert_eq!(redis.leftovers(), ["a"]);
}

#[test]
fn a_force_that_frees_one_reader_and_misses_another_says_so() {
    for has_dead_reader in [false, true] {
        force_past_a_resume(has_dead_reader);
    }
}

fn force_past_a_resume(has_dead_reader: bool) {
    let redis = RedisServer::start();
    let [here] = fleet(&redis.url(), ["web-1"]);
    let mut reader = here.wire();
    let read =
        reader.call(json!({"op": "acquire", "keys": ["a"], "mode": "shared", "wait_ms": -1}));
    let [field, resumed] = [0, 1].map(|turn| format!("{:032}:{turn:08}:web-2", 0));
    let far_end = "9999999999999";
    redis.call::<()>(&["HSET", "a", &field, far_end]);
    if has_dead_reader {
        redis.call::<()>(&["HSET", "a", &format!("{:032}:{:08}:web-3", 1, 0), far_end]);
    }

    std::thread::scope(|scope| {
        let force = scope.spawn(|| ask(&here, &["release", "--force", "--untold", "a"]));
        assert_eq!(reader.event()["reason"], "forced");
        redis.call::<()>(&["HSET", "a", &resumed, far_end]);
        redis.call::<()>(&["HDEL", "a", &field]);
        reader.release(&read);
        force.join().unwrap().fails(69, "only some of its holders");
    });
}

#[test]
fn a_restarted_host_is_listed_once_and_a_dead_one_as_gone() {
    let redis = RedisServer::start();
    let start = |host| Daemon::start(&["--store", &redis.url(), "--host", host, "--lease", "1s"]);
    let [here, mut there] = ["web-1", "web-2"].map(start);
    let are = |wanted: &str| eventually(wanted, || states(&here) == ["web-1 local", wanted]);
    are("web-2 answered");

    there.restart(Signal::KILL);
    are("web-2 answered");

    there.process.kill();
    are("web-2 gone");
    ask(&here, &["history", "a"]).fails(0, "web-2 has gone, and its history with it");
}

#[test]
fn a_host_of_the_first_release_is_named_once_it_has_been_seen_to_hold_a_lock() {
    let redis = RedisServer::start();
    let [here] = fleet(&redis.url(), ["web-1"]);
    let field = format!("{:032}:{:08}:web-old", 0, 0);
    redis.call::<()>(&["HSET", "a", "mode", "sidelock:exclusive", &field, "1"]);
    redis.call::<()>(&["PEXPIRE", "a", "600000"]);

    assert_eq!(here.wire().try_keys(&["a"])["error"], "busy");

    assert_eq!(states(&here), ["web-1 local", "web-old old"]);
    ask(&here, &["ls", "--fleet"]).fails(0, "web-old cannot be asked: it runs sidelock 0.1.0");
    ask(&here, &["release", "--force", "a"]).fails(69, "runs sidelock 0.1.0");
    assert_eq!(here.wire().call(json!({"op": "force", "key": "a"}))["untold"], true);
}

#[test]
fn without_channels_the_commands_say_what_is_missing() {
    let redis = RedisServer::start();
    redis.call::<()>(&["ACL", "SETUSER", "default", "resetchannels"]);
    let here = third_host(&redis, "");
    let mut holder = client(&here, "shipping");
    holder.hold(&["a"]);

    eventually("it knows", || ask(&here, &["ls", "--fleet"]).err.contains("cannot be asked"));

    assert_has(&ask(&here, &["who", "a"]).fails(0, "may not subscribe"), "shipping");
}

#[test]
fn a_host_with_another_key_prefix_stands_out_and_shows_no_lock() {
    let redis = RedisServer::start();
    let [here] = fleet(&redis.url(), ["web-1"]);
    let staging = third_host(&redis, "key_prefix = 'staging:'");
    let mut holder = staging.wire();
    holder.hold(&["a"]);

    eventually("it is told apart", || states(&here) == ["web-1 local", "web-3 apart"]);

    assert_eq!(ask_json(&here, &["ls", "--fleet"]), json!([]));
}

#[test]
fn a_rule_hides_other_keys_in_all_that_comes_from_other_hosts() {
    let redis = RedisServer::start();
    let [there] = fleet(&redis.url(), ["web-1"]);
    let rule = format!("[[rules]]\nuser = {}\nprefixes = ['invoice:']", geteuid().as_raw());
    let here = third_host(&redis, &rule);
    eventually("they know each other", || states(&here) == ["web-1 answered", "web-3 local"]);
    let [mut limited, mut first, mut second] = [&here, &there, &there].map(Daemon::wire);
    first.call(acquire("invoice:1", "first"));
    second.call(acquire("secret:invoice:2", "second"));
    limited.call(acquire("invoice:3", "limited"));

    first.send(acquire("secret:invoice:2", "first"));
    second.send(acquire("invoice:3", "second"));
    eventually("they wait", || first.status()["waiting"] == 2);
    let seen = [
        ask(&here, &["ls", "--fleet"]).ok(),
        ask(&here, &["who", "invoice:"]).ok(),
        limited.call(json!({"op": "fleet", "about": "activity"})).to_string(),
        limited.call(acquire("invoice:1", "limited")).to_string(),
    ];

    assert!(seen.iter().all(|it| it.contains("invoice:1") && !it.contains("secret")), "{seen:#?}");
    assert_has(&seen[3], "waits for another user's key");
    ask(&here, &["history", "secret:invoice:2"]).fails(77, "may not use");
}

#[test]
fn letters_that_are_not_what_they_should_be_cost_no_lock() {
    let redis = RedisServer::start();
    let [here, there] = fleet(&redis.url(), ["web-1", "web-2"]);
    let mut holder = there.wire();
    let granted = holder.hold(&["a"]);
    let letter = |body| {
        let from = json!({"daemon": 7, "host": "\u{1b}[2J", "version": "9", "key_prefix": ""});
        rmp_serde::to_vec(&json!({"from": from, "to": null, "body": body})).unwrap()
    };
    let ask_for = |question| letter(json!({"ask": {"inquiry": 1, "question": question}}));
    let look =
        |about, room| json!({"look": {"survey": {"about": about}, "allowed": null, "room": room}});
    let (mut writer, mut reader) = (redis.connect().unwrap(), redis.connect().unwrap());
    let mut answers = reader.as_pubsub();
    answers.subscribe("redisson_lock__channel:sidelock:mail:0:1b5b324a").unwrap();

    for letter in [
        Vec::new(),
        vec![0x91; 100_000],
        vec![0xdd; 1 << 20],
        letter(json!({"from the future": 1})),
        letter(json!({"answer": {"inquiry": u64::MAX, "reply": "done"}})),
        letter(json!({"note": {"give_way": {"key": "a", "mode": {"counted": 0}}}})),
        ask_for(look("key", 0)),
        ask_for(look("locks", u64::MAX)),
        ask_for(json!({"force": {"key": "a", "tokens": [1], "uid": 0, "pid": 0}})),
    ] {
        let channel = "redisson_lock__channel:sidelock:mail:0:all";
        redis::cmd("PUBLISH").arg(channel).arg(letter).exec(&mut writer).unwrap();
    }

    answers.get_message().expect("the letters that can be read are answered");
    assert_eq!(states(&here), ["web-1 local", "web-2 answered"]);
    assert_eq!(holder.release(&granted)["ok"], true);
}

#[test]
fn the_embedded_store_is_a_fleet_of_one() {
    let daemon = Daemon::start(&["--host", "web-1"]);

    let hosts = ask(&daemon, &["hosts"]);

    assert_eq!(hosts.err, "");
    assert_has(&hosts.out, "store default (embedded) is up, for this host only");
    assert_eq!(states(&daemon), ["web-1 local"]);
}
