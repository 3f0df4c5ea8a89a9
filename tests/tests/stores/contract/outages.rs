//! The store cannot be reached, or its replies get lost.

use sidelock::claim::{Command, Event};
use sidelock_protocol::{ErrorKind::Unavailable, Mode::Exclusive};
use sidelock_tests::{Fault, eventually};

use crate::{
    host::{Host, LEASE},
    site::Site,
};

pub fn a_store_that_is_down_at_the_start_comes_up_by_itself(site: &Site) {
    let proxy = site.proxy();
    proxy.set(Fault::Refuse);
    let host = Host::open("far", &site.config_at(proxy.port), LEASE).unwrap();
    assert!(matches!(host.health(), Event::Down(why) if !why.is_empty()));

    proxy.set(Fault::None);

    host.await_up();
    host.hold(&site.key("k"));
}

fn everything_is_answered_during(fault: Fault, site: &Site) {
    let ((far, proxy), [near], key) = (site.far_host(), site.hosts(), site.key("k"));
    let held = far.hold(&key);

    proxy.set(fault);
    let claims = [far.try_for(&site.key("tried")), far.wait_for(&site.key("awaited"))];

    assert!(!far.release(held.claim));
    assert_eq!(claims.map(|claim| far.failed(claim).error), [Unavailable; 2]);
    far.await_down();
    assert_eq!(far.inspect(&key).unwrap_err().error, Unavailable);
    assert_eq!(far.evict(&key).unwrap_err().error, Unavailable);

    proxy.set(Fault::None);
    far.await_up();
    far.hold(&key);
    near.hold_in_time(&site.key("tried"));
    near.hold_in_time(&site.key("awaited"));
}

pub fn everything_is_answered_while_connections_are_refused(site: &Site) {
    everything_is_answered_during(Fault::Refuse, site);
}

pub fn everything_is_answered_while_the_store_is_silent(site: &Site) {
    everything_is_answered_during(Fault::BlackHole, site);
}

pub fn a_broken_connection_costs_no_claim_and_no_place(site: &Site) {
    let ((far, proxy), [near]) = (site.far_host(), site.hosts());
    let (own, awaited) = (site.key("own"), site.key("awaited"));
    let (held, other) = (far.hold(&own), near.hold(&awaited));
    let waiter = far.queue(&awaited, Exclusive, true);
    let behind = near.queue(&awaited, Exclusive, true);

    proxy.cut();
    near.release(other.claim);

    far.admitted(waiter);
    near.hears_nothing(behind);
    eventually("the claim is renewed", || far.expiry(&held) > held.expires + LEASE / 2);
    assert!(!far.release(held.claim));
}

pub fn a_claim_whose_reply_was_lost_leaves_no_orphan(site: &Site) {
    let ((far, proxy), [near], key) = (site.far_host(), site.hosts(), site.key("k"));
    far.release(far.hold(&key).claim);

    proxy.set(Fault::DropReplies);
    let claim = far.wait_for(&key);
    far.hears_nothing(claim);
    proxy.set(Fault::None);
    proxy.cut();

    match far.next(claim) {
        Event::Claimed { .. } => assert!(!far.release(claim)),
        event => assert!(matches!(event, Event::Failed { .. }), "{event:?}"),
    }
    near.hold_in_time(&key);
}

pub fn a_release_whose_reply_was_lost_is_not_a_loss(site: &Site) {
    let ((far, proxy), [near], key) = (site.far_host(), site.hosts(), site.key("k"));
    let claim = far.hold(&key).claim;

    proxy.set(Fault::DropReplies);
    far.command(Command::Release { claim });
    let next = near.hold_in_time(&key);
    proxy.set(Fault::None);
    proxy.cut();

    assert!(!far.released(claim));
    assert!(!near.release(next.claim));
}
