use std::{fs, process::Stdio};

use sidelock_tests::{Process, free_port};

use crate::support::*;

#[track_caller]
fn refuses(config: &str, message: &str) -> String {
    run(&mut Setup::new(config).command("serve")).fails(78, message)
}

#[test]
fn a_flag_wins_over_the_environment_and_the_environment_over_the_file() {
    let setup = Setup::new("host = 'file'\nlease = '7s'\nsocket = 'not-this'\nstore = 'no://such'");
    let mut serve = setup.command("serve");
    serve.envs([("SIDELOCK_HOST", "environment"), ("SIDELOCK_LEASE", "8s")]);
    serve.env("SIDELOCK_STORE", "embedded").args(["--lease", "9s"]);
    let _daemon = Process::spawn(serve.stderr(Stdio::null()));

    let status = setup.wire().status();

    assert_eq!((&status["host"], &status["lease_ms"]), (&"environment".into(), &9000.into()));
}

#[test]
fn a_file_saved_on_windows_works_and_its_paths_start_at_its_folder() {
    let setup = Setup::new(
        "\u{feff}socket = \"sock\"\r\n# 仓库\r\nhost = \"仓库-1\"\r\nlease = \"1m 30s\"\r\n",
    );
    let _daemon =
        Process::spawn(setup.command("serve").env("SIDELOCK_SOCKET", "").stderr(Stdio::null()));

    let status = setup.wire().status();

    assert_eq!((&status["host"], &status["lease_ms"]), (&"仓库-1".into(), &90_000.into()));
}

#[test]
fn a_fault_names_its_line_and_its_fix() {
    for (config, message) in [
        ("\r\nleese = '30s'", "line 2: unknown key `leese`; did you mean `lease`?"),
        ("log-level = 'warn'", "line 1: unknown key `log-level`; did you mean `log_level`?"),
        ("[limits]\nzzz = 1", "line 2: unknown key `zzz`; the keys here are: connections_per_user"),
        (
            "[limits]\nlease = '9s'",
            "line 2: unknown key `lease`; move it above the first [heading]",
        ),
        ("max_hold = '1h'", "line 1: unknown key `max_hold`; move it under [limits]"),
        ("\n\nlease = 30", "line 3: `lease` must be a time from 500ms to 1h, with its unit"),
        ("lease = '499ms'", "line 1: `lease` must be a time from 500ms"),
        ("lease = '1s'\nlease = '2s'", "line 2: duplicate key"),
        ("\nlease = 30s", "line 2: "),
        ("lease\u{a0}= '30s'", "(U+00A0) as plain ASCII"),
        ("lease = “30s”", "retype `“` (U+201C)"),
        ("", "it is empty"),
        ("log_level = 'loud'", r#"`log_level` must be one of "error", "warn", "info", "debug""#),
        ("metrics = 9464", "`metrics` must be an address and a port"),
        ("socket_mode = '0980'", "`socket_mode` must be an octal mode"),
        (
            "[limits]\nkeys_per_user = 0",
            "line 2: `keys_per_user` must be a whole number, 1 or more",
        ),
        ("[limits]\nmax_hold = false", r#"with its unit, such as "10m", or "off""#),
        ("[rules]\nuser = 0", "line 1: start each of these with [[rules]]"),
        ("\n[[rules]]\nprefixes = []", "line 2: give this rule either a `user` or a `group`"),
        ("[[rules]]\nuser = 0", "line 1: give this rule its keys"),
        ("[[rules]]\nuser = 0\nprefixes = 'a:'", "line 3: `prefixes` must be a list"),
        ("[[rules]]\nuser = 0\nprefixes = ['a:*']", "ends in `*`, which is no wildcard"),
        ("[[rules]]\nuser = 'no-such-user'", "line 2: `user` names no user of this host"),
        ("\nstore = 'memcached://x'", "line 2: store `default`: a store URL looks like"),
        ("\n[stores.default]\nusername = 'a'", "line 2: store `default`: it needs a `url`"),
        ("[stores.main]\nurl = 'embedded'", "there is a store `main` but no default store"),
        ("store = 'embedded'\n[stores.default]\nurl = 'embedded'", "line 3: `store` gives the"),
    ] {
        refuses(config, message);
    }
}

#[test]
fn no_fault_shows_a_password() {
    let address = format!("127.0.0.1:{}", free_port());
    for config in [
        "store = redis://:hunter2@ADDRESS",
        "store = \"redis://:hunter2@ADDRESS",
        "store = ['redis://:hunter2@ADDRESS']",
        "store = 'redsi://:hunter2@ADDRESS'",
        "store = 'redis://:hunter2@127.0.0.1:port'",
        "store = ':hunter2@ADDRESS'",
        "stores = 'redis://:hunter2@ADDRESS'",
        "[stores]\ndefault = 'redis://:hunter2@ADDRESS'",
        "[stores.default]\npassword = 'hunter2'",
        "[stores.default]\nwait_replicas = 'hunter2'",
        "lease = 'redis://:hunter2@ADDRESS'",
    ] {
        let printed = refuses(&config.replace("ADDRESS", &address), ", line ");
        assert!(!printed.contains("hunter2"), "{printed}");
    }
    let mut help = Setup::blank().command("serve");
    help.arg("--help").env("SIDELOCK_STORE", format!("redis://:hunter2@{address}"));
    assert!(!run(&mut help).ok().contains("hunter2"));
}

#[test]
fn a_store_variable_left_empty_does_not_mean_the_embedded_store() {
    run(Setup::blank().command("serve").env("SIDELOCK_STORE", "")).fails(78, "SIDELOCK_STORE");
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    let setup = Setup::new(b"\xff\xfel\0");
    run(&mut setup.command("serve")).fails(78, "save it as UTF-8");

    fs::remove_file(setup.path("sidelock.toml")).unwrap();
    run(&mut setup.command("serve")).fails(78, "sidelock.toml: No such file");
}

#[test]
fn every_line_of_the_packaged_config_is_one_that_the_daemon_knows() {
    let sample = fs::read_to_string(repository().join("systemd/sidelock.toml")).unwrap();
    let lines = sample.lines().filter(|line| !line.starts_with("# "));
    let lines =
        lines.map(|line| line.trim_start_matches('#')).map(|line| match line.split_once(" = ") {
            Some(("url", _)) => "url = 'embedded'".into(),
            Some((key @ ("user" | "socket_group"), _)) => format!("{key} = 'root'"),
            _ => line.to_owned(),
        });

    let checked = run(&mut Setup::new(lines.collect::<Vec<_>>().join("\n")).command("check"));

    assert_has(&checked.out, "sidelock.toml is valid");
}
