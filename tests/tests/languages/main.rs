//! Clients in every language exclude one another. `examples/prepare` and Maven build them first.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::json;
use sidelock_client::Client;
use sidelock_tests::{Daemon, Process, RedisServer, eventually};

const KEY: &str = "调拨单:1";
const TURNS: usize = 100;

const PYTHON: &[&str] = &["examples/python/.venv/bin/python", "examples/python/sidelock.py"];
const GO: &[&str] = &["examples/go/counter"];
const NODE: &[&str] = &["node", "examples/node/sidelock.mjs"];
const JAVA: &[&str] = &[
    "java",
    "-cp",
    "client-java/sidelock-testing/target/classes:client-java/sidelock-testing/target/lib/*",
    "dev.sidelock.testing.Counter",
];

fn counter(program: &[&str], daemon: &Daemon, key: &str, file: &Path, turns: usize) -> Command {
    let mut command = Command::new("env");
    command.args(program).arg(key).arg(file).arg(turns.to_string());
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap());
    // Java reads its arguments in the locale's encoding.
    command.env("SIDELOCK_SOCKET", &daemon.socket).env("LC_ALL", "C.UTF-8");
    command
}

/// A counter that holds the key and goes no further, because its file is a pipe.
fn stuck_counter(program: &[&str], daemon: &Daemon, pipe: &Path) -> Process {
    mkfifoat(CWD, pipe, Mode::RWXU).unwrap();
    let mut stuck = Process::spawn(counter(program, daemon, KEY, pipe, 1).stderr(Stdio::piped()));
    let mut wire = daemon.wire();
    eventually("the counter holds the key", || {
        assert!(stuck.is_running(), "{program:?} does not start; run examples/prepare");
        wire.status()["grants"] == 1
    });
    stuck
}

fn read_count(file: &Path) -> usize {
    fs::read_to_string(file).unwrap().trim().parse().unwrap()
}

#[test]
fn six_kinds_of_client_on_two_hosts_lose_no_update_and_outlive_a_killed_holder() {
    let redis = RedisServer::start();
    // With a lease this long, only the closed socket can free the killed holder's key in time.
    let [here, there] =
        [(); 2].map(|()| Daemon::start(&["--store", &redis.url(), "--lease", "10m"]));
    let file = here.folder().join("count");
    fs::write(&file, "0\n").unwrap();
    let victim = stuck_counter(PYTHON, &here, &here.folder().join("pipe"));

    let counters = [(PYTHON, &there), (GO, &here), (NODE, &there), (JAVA, &here)]
        .map(|(program, daemon)| Process::spawn(&mut counter(program, daemon, KEY, &file, TURNS)));
    thread::scope(|scope| {
        let mut victim = victim;
        scope.spawn(|| {
            let client = Client::builder().socket(&there.socket).build().unwrap();
            for _ in 0..TURNS {
                let guard = client.lock([KEY]).wait(Duration::MAX).blocking().unwrap();
                fs::write(&file, (read_count(&file) + 1).to_string()).unwrap();
                guard.release_blocking().unwrap();
            }
        });
        scope.spawn(|| {
            let script = r#"read n < "$0"; echo $((n + 1)) > "$0""#;
            for _ in 0..TURNS {
                let mut run = here.cli();
                run.args(["run", KEY, "--", "sh", "-c", script]).arg(&file);
                assert!(run.status().unwrap().success());
            }
        });
        for mut wire in [here.wire(), there.wire()] {
            eventually("three clients wait on each host", || wire.status()["waiting"] == 3);
        }
        assert_eq!(read_count(&file), 0);
        victim.kill();
    });

    for mut counter in counters {
        assert!(counter.wait().success());
    }
    assert_eq!(read_count(&file), 6 * TURNS);
    eventually("Redis is empty", || redis.leftovers().is_empty());
}

#[test]
fn each_example_reports_a_refusal_and_a_loss() {
    for program in [PYTHON, GO, NODE] {
        let daemon = Daemon::start(&["--lease", "10m"]);
        let pipe = daemon.folder().join("pipe");
        let refused = counter(program, &daemon, "sidelock:a", &pipe, 1).output().unwrap();
        assert!(String::from_utf8_lossy(&refused.stderr).contains("reserved"), "{refused:?}");

        let mut holder = stuck_counter(program, &daemon, &pipe);
        let mut operator = daemon.wire();
        operator.send(json!({"op": "force", "key": KEY}));
        operator.status();
        fs::write(&pipe, "41\n").unwrap();
        assert_eq!(read_count(&pipe), 42);

        assert!(!holder.wait().success());
        let said = std::io::read_to_string(holder.0.stderr.take().unwrap()).unwrap();
        assert!(said.contains("lost before its release"), "{said}");
    }
}
