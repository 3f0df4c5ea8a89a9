//! Claiming and releasing.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    thread,
    time::Duration,
};

use sidelock::claim::Command;
use sidelock_protocol::{Mode, limits::MAX_KEY_BYTES};

use crate::site::Site;

pub fn a_key_has_one_holder_until_it_is_released(site: &Site) {
    let ([a, b], key) = (site.hosts(), site.key("k"));
    let first = a.hold(&key);

    let holder = b.finds_busy(&key);
    assert!(holder.contains("web-0"), "{holder}");
    assert!(!a.release(first.claim));

    assert!(b.hold(&key).stamp > first.stamp);
}

pub fn claims_from_one_host_exclude_each_other(site: &Site) {
    let ([a], key) = (site.hosts(), site.key("k"));
    let first = a.hold(&key);
    a.finds_busy(&key);
    let second = a.queue(&key, Mode::Exclusive, false);
    a.hears_nothing(second);

    a.release(first.claim);

    assert!(a.admitted(second).stamp > first.stamp);
    a.finds_busy(&key);
}

pub fn a_blocked_try_is_over_and_leaves_nothing(site: &Site) {
    let ([a, b], key) = (site.hosts(), site.key("k"));
    let held = a.hold(&key);
    let tried = b.try_for(&key);
    b.blocked(tried);

    a.release(held.claim);

    b.hears_nothing(tried);
    a.hold(&key);
}

pub fn a_release_is_answered_once_whatever_the_claims_state(site: &Site) {
    let ([a], key) = (site.hosts(), site.key("k"));
    let held = a.hold(&key).claim;
    let waiting = a.queue(&key, Mode::Exclusive, false);
    let over = a.try_for(&key);
    a.blocked(over);

    for claim in [waiting, over, a.new_claim(), held, held] {
        assert!(!a.release(claim));
        a.hears_nothing(claim);
    }
}

pub fn a_claim_is_not_blocked_by_a_release_sent_before_it(site: &Site) {
    let ([a], key) = (site.hosts(), site.key("k"));
    let mut held = a.hold(&key);
    for _ in 0..10 {
        a.command(Command::Release { claim: held.claim });
        let next = a.hold(&key);
        assert!(next.stamp > held.stamp);
        held = next;
    }
}

pub fn a_claim_released_before_its_answer_leaves_nothing(site: &Site) {
    let ([a, b], key) = (site.hosts(), site.key("k"));
    for pause in 0..10 {
        let claim = a.ask(&key, Mode::Exclusive, false, pause % 2 == 0);
        thread::sleep(Duration::from_micros(300 * pause));
        assert!(!a.release(claim));

        b.release(b.hold(&key).claim);
    }
}

pub fn contending_hosts_never_overlap_and_stamps_rise(site: &Site) {
    let (hosts, key) = (site.hosts_with_long_leases::<3>(), site.key("k"));
    let (inside, last_stamp) = (AtomicBool::new(false), AtomicU64::new(0));
    thread::scope(|scope| {
        for host in hosts.iter().chain(&hosts) {
            scope.spawn(|| {
                for _ in 0..10 {
                    let held = host.hold_in_time(&key);
                    assert!(!inside.swap(true, SeqCst), "two holders at once");
                    assert!(last_stamp.swap(held.stamp, SeqCst) < held.stamp);
                    thread::sleep(Duration::from_millis(2));
                    inside.store(false, SeqCst);
                    assert!(!host.release(held.claim));
                }
            });
        }
    });
}

pub fn many_keys_are_claimed_and_released_at_once(site: &Site) {
    let [a, b] = site.hosts_with_long_leases();
    let keys: Vec<_> = (0..150).map(|index| site.key(&index.to_string())).collect();
    for host in [a, b] {
        let claims: Vec<_> = keys.iter().map(|key| host.try_for(key)).collect();
        claims.iter().for_each(|&claim| _ = host.claimed(claim));
        claims.iter().for_each(|&claim| host.command(Command::Release { claim }));
        assert!(claims.iter().all(|&claim| !host.released(claim)));
    }
}

pub fn odd_keys_are_all_distinct(site: &Site) {
    let [a, b] = site.hosts_with_long_leases();
    let endings = [
        "",
        "/",
        "//",
        "/b",
        "/b/",
        "/b/c",
        "/0",
        "%2Fb",
        "/%",
        "%",
        "%25",
        "/.",
        "/..",
        "/%2E",
        " ",
        "\0",
        "\n",
        "\u{7f}",
        "é",
        "e\u{301}",
        "É",
        "调拨单",
        "🔒",
        "\u{e000}",
        "\u{ffff}",
        "{t}",
        "{}",
        "}{",
        "*",
        "'\"\\",
        "/lock-0000000000",
        "/lock%2D0000000000",
    ];
    let mut keys = endings.map(|ending| site.key(ending)).to_vec();
    keys.extend(["/", ".", "..", "/a", "a", "zookeeper"].map(String::from));
    keys.extend(["/", "x", "\u{1}"].map(|filler| filler.repeat(MAX_KEY_BYTES)));

    // Both ways round: a key before the keys that it is a prefix of, and after them.
    for _ in 0..2 {
        let held: Vec<_> = keys.iter().map(|key| a.hold(key)).collect();
        keys.iter().for_each(|key| drop(b.finds_busy(key)));
        assert!(held.iter().all(|held| !a.release(held.claim)));
        keys.reverse();
    }
}
