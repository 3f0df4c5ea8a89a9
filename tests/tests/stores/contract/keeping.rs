//! Claims that are to last until a set moment, whatever becomes of their daemon.

use sidelock::claim::{Command, Event};
use sidelock_protocol::{
    Mode::{Counted, Exclusive},
    Moment,
};
use sidelock_tests::Fault;

use crate::{
    host::{LEASE, LONG_LEASE, sleep_until},
    site::Site,
};

pub fn short_and_long_keeps_are_answered_and_a_release_ends_them(site: &Site) {
    let ([a, b], key) = (site.hosts(), site.key("k"));
    let claim = a.hold(&key).claim;

    for time in [LEASE / 10, LONG_LEASE, LONG_LEASE * 2] {
        a.keep(claim, Moment::now() + time);
    }

    assert!(!a.release(claim));
    b.hold(&key);
}

pub fn a_keep_is_answered_only_once_it_is_stored(site: &Site) {
    let ((far, proxy), [near], key) = (site.far_host(), site.hosts(), site.key("k"));
    let (claim, until) = (far.hold(&key).claim, Moment::now() + LEASE * 5 / 2);

    proxy.set(Fault::Refuse);
    far.command(Command::Keep { claim, until });
    far.hears_nothing(claim);
    proxy.set(Fault::None);

    assert!(matches!(far.next(claim), Event::Kept { until: kept, .. } if kept >= until));
    far.crash();
    let next = near.hold_in_time(&key);
    assert!(next.since >= until && next.since < until + LEASE);
}

pub fn a_kept_claim_is_renewed_past_its_keep_and_can_be_released_before(site: &Site) {
    let ([a, b], keys) = (site.hosts(), [site.key("long"), site.key("short")]);
    let [long, short] = keys.each_ref().map(|key| a.hold(key));
    let until = Moment::now() + LEASE;
    a.keep(long.claim, until + LEASE * 100);
    a.keep(short.claim, until);

    sleep_until(until + LEASE * 2 / 3);

    for (key, held) in keys.iter().zip([long, short]) {
        assert!(a.expiry(&held) > Moment::now());
        b.finds_busy(key);
        assert!(!a.release(held.claim));
        b.hold(key);
    }
}

pub fn a_kept_claim_is_ended_by_the_daemon_that_resumed_it_or_by_force(site: &Site) {
    let ([old, new], keys) = (site.hosts(), [site.key("resumed"), site.key("evicted")]);
    let held = keys.each_ref().map(|key| old.hold(key));
    held.iter().for_each(|held| old.keep(held.claim, Moment::now() + LONG_LEASE));
    old.crash();

    let resumed = new.claimed(new.resume(&keys[0], Exclusive, &held[0].proof));
    assert!(!new.release(resumed.claim));
    assert_eq!(new.evict(&keys[1]), Ok(true));

    keys.iter().for_each(|key| _ = new.hold(key));
}

pub fn an_expiring_claim_ends_at_its_moment_with_no_release(site: &Site) {
    let ([host], key) = (site.hosts_with_long_leases(), site.key("k"));
    let claim = host.hold(&key).claim;
    host.keep(claim, Moment::now() + LONG_LEASE * 2);
    let (waiter, at) = (host.queue(&key, Exclusive, true), Moment::now() + LEASE / 2);

    host.command(Command::Expire { claim, at });

    assert!(host.admitted(waiter).since >= at);
    assert!(!host.release(claim));
    host.finds_busy(&key);
}

pub fn an_expiring_claim_ends_before_the_lease_of_its_stopped_daemon(site: &Site) {
    let ([a, b], key) = (site.hosts_with_long_leases(), site.key("k"));
    b.hold_as(&key, Counted(2));
    let claim = a.hold_as(&key, Counted(2)).claim;
    let (waiter, at) = (b.queue(&key, Counted(2), false), Moment::now() + LEASE / 2);

    a.command(Command::Expire { claim, at });
    a.stop();

    assert!(b.admitted(waiter).since >= at);
}

pub fn an_expiring_claim_outlasts_the_lease_of_its_stopped_daemon(site: &Site) {
    let ([a, b], key) = (site.hosts(), site.key("k"));
    let (claim, at) = (a.hold(&key).claim, Moment::now() + LEASE * 2);

    a.command(Command::Expire { claim, at });
    a.stop();

    assert!(b.hold_in_time(&key).since >= at);
}
