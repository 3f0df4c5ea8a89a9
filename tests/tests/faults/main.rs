//! Short rounds of the fault harness. `tests/long-round` runs long ones.

use std::process::Command;

/// Returns what the round printed.
fn round(arguments: &str) -> String {
    let mut harness = Command::new(env!("CARGO_BIN_EXE_faults"));
    harness.args(["round", "--seed", "1", "--grants", "500"]).args(arguments.split(' '));
    let output = harness.output().unwrap();
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{report}");
    report
}

#[test]
fn redis_keeps_its_guarantees_under_every_fault() {
    round("--store redis --faults 12");
}

#[test]
fn a_hundred_restarts_under_load_cost_no_lock() {
    let report = round("--only stop-daemon,kill-daemon --faults 100");
    assert!(report.contains(" 0 lost") && report.contains("KillDaemon: 50"), "{report}");
}
