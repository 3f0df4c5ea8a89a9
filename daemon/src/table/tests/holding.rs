use std::time::Duration;

use serde_json::json;
use sidelock_protocol::latest::{ErrorKind, Key, LossReason, Resume, Scope, Token};

use super::host::{Host, LEASE, NO_COMMANDS, resume};
use crate::{
    claim::{Command, Event},
    settings::Limits,
    table::{Answer, Call, Input, StoreId},
};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_holder_is_told_a_grace_before_its_lease_can_end() {
    let mut host = Host::new();
    let client = host.connect();
    let held = host.hold(client, "a", json!({}));
    host.pass(10 * SECOND);
    host.store_renews("a");

    host.pass(24 * SECOND);
    assert_eq!(host.losses, []);
    host.pass(SECOND);

    assert_eq!(host.losses, [(held.grant, LossReason::Unrenewed)]);
    assert!(25 * SECOND + Duration::from_millis(held.grace_ms) < LEASE);
    assert_eq!(host.store_commands(), NO_COMMANDS);
}

#[test]
fn a_release_is_answered_by_the_store_and_reports_a_lock_that_had_gone() {
    let mut host = Host::new();
    let client = host.connect();
    let held = host.hold(client, "a", json!({}));
    let release = host.release(client, &held);
    assert_eq!(host.answer(release), None);

    host.store_says("a", |claim| Event::Released { claim, was_lost: true });

    host.refused(release, ErrorKind::Lost);
}

#[test]
fn a_release_that_crosses_the_word_of_its_loss_says_so() {
    let mut host = Host::new();
    let client = host.connect();
    let held = host.hold(client, "a", json!({}));

    let release = host.release(client, &held);
    host.store_says("a", |claim| Event::Lost { claim });
    host.store_says("a", |claim| Event::Released { claim, was_lost: false });

    host.refused(release, ErrorKind::Lost);
}

#[test]
fn a_fixed_lease_frees_the_key_and_a_late_release_learns_why() {
    let mut host = Host::new();
    let client = host.connect();
    let held = host.hold(client, "a", json!({"lease_ms": 1000}));

    host.pass(SECOND);
    let release = host.release(client, &held);

    assert_eq!(host.store_commands(), ["release a"]);
    assert!(host.refused(release, ErrorKind::Lost).contains("fixed lease"));
}

#[test]
fn a_kept_key_outlasts_its_connection() {
    let mut host = Host::new();
    let client = host.connect();
    host.hold(client, "a", json!({"keep_ms": 2000}));

    host.feed(Input::Closed(client));
    host.pass(SECOND);
    assert_eq!(host.store_commands(), ["expire a"]);
    host.pass(SECOND);

    assert_eq!(host.store_commands(), ["release a"]);
}

#[test]
fn a_release_can_waive_the_keep() {
    let mut host = Host::new();
    let client = host.connect();
    let held = host.hold(client, "a", json!({"keep_ms": 2000}));

    host.call(client, Call::Release { grant: held.grant, waive_keep: true, wait: true });

    assert_eq!(host.store_commands(), ["release a"]);
}

#[test]
fn the_maximum_hold_time_bounds_a_hung_holder() {
    let limits = Limits { max_hold: Some(SECOND), ..Limits::default() };
    let mut host = Host::with(limits, Scope::Cluster);
    let client = host.connect();
    let held = host.hold(client, "a", json!({}));

    host.pass(SECOND);
    assert_eq!(host.losses, [(held.grant, LossReason::MaxHold)]);
    host.pass(host.table.terms().grace());
    assert_eq!(host.store_commands(), NO_COMMANDS);
    host.pass(Duration::from_millis(held.valid_ms) - SECOND);

    assert!(held.valid_ms > 1000, "the client's own deadline would come before the event");
    assert_eq!(host.store_commands(), ["release a"]);
}

#[test]
fn a_forced_holder_has_its_grace_before_the_key_is_freed() {
    let mut host = Host::new();
    let (client, operator) = (host.connect(), host.connect());
    let held = host.hold(client, "a", json!({}));

    let mut force = |token| {
        let request =
            host.call(operator, Call::Force(StoreId(0), Key::new("a").unwrap(), vec![token]));
        (request, host.losses.len())
    };
    assert_eq!(force(Token(held.tokens["a"].0 - 1)).1, 0);
    let (force, _) = force(held.tokens["a"]);
    assert_eq!(host.losses, [(held.grant, LossReason::Forced)]);
    assert_eq!(host.store_commands(), NO_COMMANDS);
    host.pass(host.table.terms().grace());
    host.store_says("a", |claim| Event::Released { claim, was_lost: false });

    assert_eq!(host.answer(force), Some(&Answer::Forced));
}

#[test]
fn a_connection_that_the_daemon_ends_keeps_its_keys_until_the_peer_closes() {
    let mut host = Host::new();
    let client = host.connect();
    host.hold(client, "a", json!({}));

    host.feed(Input::Detached(client));
    host.pass(10 * SECOND);
    assert_eq!(host.store_commands(), NO_COMMANDS);
    host.feed(Input::Closed(client));

    assert_eq!(host.store_commands(), ["release a"]);
}

#[test]
fn a_stopping_daemon_gives_up_its_waits_and_none_of_its_grants() {
    let mut host = Host::new();
    let client = host.connect();
    host.hold(client, "a", json!({}));
    host.acquire(client, &["b"], json!({}));

    host.feed(Input::Stop);

    assert_eq!(host.store_commands(), ["claim b", "release b"]);
    assert!(host.losses.is_empty() && !host.table.holds_up_stop());
}

#[test]
fn a_daemon_whose_store_ends_with_it_waits_for_its_holders_to_stop() {
    let mut host = Host::with(Limits::default(), Scope::Host);
    let client = host.connect();
    let held = host.hold(client, "a", json!({}));

    host.feed(Input::Stop);
    assert_eq!(host.losses, [(held.grant, LossReason::Stopping)]);
    assert!(host.table.holds_up_stop());
    host.release(client, &held);

    assert!(!host.table.holds_up_stop());
}

#[test]
fn a_resumed_grant_keeps_its_tokens_and_the_rest_of_its_fixed_lease() {
    let mut old = Host::new();
    let client = old.connect();
    let held = old.hold(client, "a", json!({"lease_ms": 5000}));
    let mut new = Host::new();
    new.pass(2 * SECOND);
    let client = new.connect();

    let request = new.call(client, resume(&held));
    new.store_grants("a");

    let resumed = new.granted(request);
    assert_eq!((resumed.tokens, resumed.valid_ms), (held.tokens, 3000));
}

#[test]
fn the_ticket_of_a_grant_that_was_handed_on_resumes_nothing() {
    let mut host = Host::new();
    let client = host.connect();
    let first = host.hold(client, "a", json!({}));
    host.acquire(client, &["a"], json!({}));
    host.release(client, &first);

    let request = host.call(client, resume(&first));

    host.refused(request, ErrorKind::Lost);
}

#[test]
fn a_ticket_finds_its_claim_however_long_ago_the_last_resume_was() {
    let mut host = Host::new();
    let client = host.connect();
    let early = host.hold(client, "early", json!({}));
    for (key, pause) in [("a", 0), ("b", 1), ("c", 15)] {
        host.pass(pause * SECOND);
        let late = host.hold(client, key, json!({}));
        host.store_commands();

        for held in [&early, &late] {
            let request = host.call(client, resume(held));

            assert_eq!(host.granted(request).tokens, held.tokens);
            assert_eq!(host.store_commands(), NO_COMMANDS);
        }
    }
}

#[test]
fn a_release_that_does_not_wait_is_answered_before_the_store() {
    let mut host = Host::new();
    let client = host.connect();
    let held = host.hold(client, "a", json!({}));

    let release =
        host.call(client, Call::Release { grant: held.grant, waive_keep: false, wait: false });

    assert_eq!(host.answer(release), Some(&Answer::Done));
    assert_eq!(host.store_commands(), ["release a"]);
}

#[test]
fn a_resume_tells_the_store_its_stamp_and_how_long_the_holder_was_safe() {
    let mut old = Host::new();
    let client = old.connect();
    let held = old.hold(client, "a", json!({}));
    for (valid_ms, safe_seconds) in
        [(None, 25), (Some(1000), 25), (Some(9000), 29), (Some(u64::MAX), 45)]
    {
        let mut new = Host::new();
        new.pass(20 * SECOND);
        let client = new.connect();
        let (keys, ticket) = (held.tokens.keys().cloned().collect(), held.ticket.clone().unwrap());

        new.call(client, Call::Resume(Resume { keys, ticket, owner: None, valid_ms }));

        let Some(Command::Resume { stamp, safe_until, .. }) = new.last_command else {
            panic!("no resume was sent");
        };
        assert_eq!(stamp << 10, held.tokens["a"].0 as u64);
        assert_eq!(safe_until, old.now() + safe_seconds * SECOND);
    }
}

#[test]
fn a_reader_keeps_its_grant_when_another_enters_past_a_dropped_writer() {
    let mut host = Host::new();
    let client = host.connect();
    let writer = host.hold(client, "a", json!({}));
    host.store_says("a", |claim| Event::Lost { claim });

    for _ in 0..2 {
        host.hold(client, "a", json!({"mode": "shared", "fair": true}));
    }

    assert_eq!(host.losses, [(writer.grant, LossReason::Dropped)]);
}
