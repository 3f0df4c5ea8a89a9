//! Short rounds of the fault harness. `tests/long-round` runs long ones.

use std::{process::Command, thread};

fn harness(arguments: &str) -> Command {
    let mut harness = Command::new(env!("CARGO_BIN_EXE_faults"));
    harness.args(["round", "--seed", "1", "--grants", "100"]).args(arguments.split(' '));
    harness
}

/// Returns what the round printed.
fn round(arguments: &str) -> String {
    let output = harness(arguments).output().unwrap();
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{report}");
    report
}

#[test]
fn redis_keeps_its_guarantees_under_every_fault() {
    let report = round("--store redis --faults 15 --clock-behind");
    assert!(report.contains("CrashMaster: 1"), "{report}");
}

#[test]
fn a_fault_that_is_put_down_to_another_host_excuses_nothing() {
    let evidence = tempfile::TempDir::new().unwrap();
    let mut planted = harness("--only partition --faults 4 --blame-next-host");
    let output = planted.env("TMPDIR", evidence.path()).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    // Every partition makes refusals, while it takes luck for one to cost a grant.
    let violations = report.lines().find(|line| line.starts_with("violations:")).unwrap_or("");
    assert!(!output.status.success() && violations.contains("Unavailable"), "{report}");
}

#[test]
fn workers_in_five_languages_keep_them_too() {
    let faults =
        "kill-client,pause-client,stop-daemon,kill-daemon,pause-daemon,lose-host,partition,flush";
    round(&format!("--languages java,python,go,node,rust --only {faults} --faults 8"));
}

#[test]
fn a_hundred_restarts_under_load_cost_no_lock() {
    let half = || {
        let report = round("--only stop-daemon,kill-daemon --faults 50 --lease-ms 5000");
        assert!(!report.contains("Loss:") && report.contains("KillDaemon: 25"), "{report}");
    };
    // A round mostly waits, so two take no longer than one.
    thread::scope(|scope| {
        scope.spawn(half);
        half();
    });
}

#[test]
fn nested_locks_and_a_second_store_keep_theirs_while_the_first_store_fails() {
    let faults =
        "--only kill-client,kill-daemon,partition,restart-empty --faults 8 --lease-ms 3000";
    let report = round(&format!("--nested --steady-store {faults}"));
    assert!(!report.contains("with 0 grants") && !report.contains("and 0 deadlocks"), "{report}");
}

#[test]
fn sentinel_keeps_them_through_lost_data_and_broken_links() {
    round("--store sentinel --only crash-master,depose-master,flush,partition,strand --faults 5");
}

#[test]
fn a_cluster_keeps_them_through_lost_data_broken_links_and_resharding() {
    let faults = "crash-master,depose-master,restart-stale,partition,failover,reshard";
    round(&format!("--store cluster --only {faults} --faults 6"));
}

#[test]
fn etcd_and_zookeeper_keep_theirs_through_a_lost_leader_and_a_partition() {
    // A cold server on a busy machine can take a second to answer.
    let faults = "--only kill-leader,kill-daemon,partition --faults 3 --lease-ms 5000";
    #[cfg(feature = "etcd")]
    round(&format!("--store etcd {faults}"));
    round(&format!("--store zookeeper {faults}"));
}
