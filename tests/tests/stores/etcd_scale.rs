//! etcd with very many keys.

use std::{env, fs, time::Duration};

use sidelock::{claim::Command, store::StoreConfig};
use sidelock_client::{Client, Error};
use sidelock_protocol::{Mode::Exclusive, Moment};
use sidelock_tests::{Daemon, PATIENCE, Quorum, Signal, eventually};

use crate::{daemons::daemon_on, host::Host};

#[test]
fn more_waits_than_a_connection_has_streams_cost_no_lock() {
    let server = Quorum::etcd_with(1, "http", &["--max-concurrent-streams", "250"]);
    let config = StoreConfig::new(server.url());
    let [a, b] = ["a", "b"].map(|name| Host::open(name, &config, Duration::from_secs(60)).unwrap());
    let keys: Vec<_> = (0..400).map(|index| index.to_string()).collect();
    let held: Vec<_> = keys.iter().map(|key| a.try_for(key)).collect();
    held.iter().for_each(|&claim| _ = a.claimed(claim));

    let waiters: Vec<_> = keys.iter().map(|key| b.ask(key, Exclusive, false, true)).collect();
    eventually("all of them watch", || server.metric("etcd_debugging_mvcc_watcher_total") == 400.0);

    assert_eq!(server.metric("etcd_debugging_mvcc_watch_stream_total"), 1.0);
    assert!(!b.release(b.hold("unrelated").claim));
    held.iter().for_each(|&claim| a.command(Command::Release { claim }));
    waiters.iter().for_each(|&claim| _ = b.admitted(claim));
    eventually("no watch is left", || server.metric("etcd_debugging_mvcc_watcher_total") == 0.0);
}

/// Its heap, without the pages of its own program.
fn memory_of(daemon: &Daemon) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", daemon.process.0.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<usize>().unwrap() * 1024
}

/// `SIDELOCK_TEST_KEYS` sets how many.
#[test]
fn many_keys_take_little_memory_and_all_last_a_restart() {
    let count = env::var("SIDELOCK_TEST_KEYS").map_or(4000, |text| text.parse().unwrap());
    let server = Quorum::etcd(1);
    let mut daemon = daemon_on(&server.url(), "30s");
    let [large, small] =
        [(); 2].map(|()| Client::builder().socket(&daemon.socket).build().unwrap());
    let keys: Vec<_> = (0..count + 1000).map(|index| format!("order:{index}")).collect();
    let hold = |keys: &[String]| large.lock(keys).wait(PATIENCE).blocking().unwrap();
    // The first keys also pay for buffers.
    let (mut guards, before) = (vec![hold(&keys[..1000])], memory_of(&daemon));

    guards.extend(keys[1000..].chunks(500).map(hold));
    guards.push(small.lock(["only"]).blocking().unwrap());
    let per_key = memory_of(&daemon).saturating_sub(before) / count;
    let (puts, stopped) = (|| server.metric("etcd_mvcc_put_total") as usize, Moment::now());
    let puts_before = puts();
    daemon.restart(Signal::TERM);

    // A client resumes before it asks for anything else.
    let again = small.lock(["only"]).blocking();
    assert!(matches!(again, Err(Error::Busy { .. })), "{again:?}");
    let for_one = Moment::now().since(stopped);
    eventually("all are resumed", || puts() > puts_before + keys.len());
    let for_all = Moment::now().since(stopped);
    println!("{per_key} bytes a key; one key resumed after {for_one:?}, all after {for_all:?}");
    guards.into_iter().for_each(|guard| guard.release_blocking().unwrap());
    assert!(per_key <= 2048, "{per_key} bytes a key");
}
