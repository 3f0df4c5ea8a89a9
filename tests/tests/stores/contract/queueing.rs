//! Waiting in arrival order.

use sidelock::claim::Command;
use sidelock_protocol::{Mode::Exclusive, Moment};

use crate::{
    host::{LEASE, sleep_until},
    site::Site,
};

pub fn waiters_are_served_in_arrival_order(site: &Site) {
    let hosts = site.hosts::<3>();
    for fair in [true, false] {
        let key = site.key(&fair.to_string());
        let mut holder = (&hosts[0], hosts[0].hold(&key));
        let order = [2, 1, 1, 0, 2, 0].map(|index| &hosts[index]);
        let waiters = order.map(|host| (host, host.queue(&key, Exclusive, fair)));

        for (host, claim) in waiters {
            holder.0.release(holder.1.claim);
            let held = host.admitted(claim);
            assert!(held.stamp > holder.1.stamp);
            holder = (host, held);
        }
    }
}

pub fn fair_claims_sent_together_keep_their_order(site: &Site) {
    let ([a], key) = (site.hosts(), site.key("k"));
    let claims: Vec<_> = (0..10).map(|_| a.ask(&key, Exclusive, true, true)).collect();

    for claim in claims {
        a.admitted(claim);
        a.release(claim);
    }
}

pub fn a_newcomer_does_not_pass_a_waiter(site: &Site) {
    let ([a, b], key) = (site.hosts(), site.key("k"));
    let held = a.hold(&key);
    let waiter = b.queue(&key, Exclusive, true);

    a.command(Command::Release { claim: held.claim });

    a.finds_busy(&key);
    b.admitted(waiter);
}

pub fn a_cancelled_waiter_leaves_at_once(site: &Site) {
    let ([a, b, c], key) = (site.hosts(), site.key("k"));
    let held = a.hold(&key);
    let cancelled = b.queue(&key, Exclusive, true);
    let behind = c.queue(&key, Exclusive, true);

    b.release(cancelled);
    c.hears_nothing(behind);
    a.release(held.claim);
    c.release(c.admitted(behind).claim);

    b.hears_nothing(cancelled);
    let held = a.hold(&key);
    b.release(b.queue(&key, Exclusive, true));
    a.release(held.claim);
    c.hold(&key);
}

pub fn a_live_waiter_keeps_its_place_for_longer_than_a_lease(site: &Site) {
    let ([a, b, c], key) = (site.hosts(), site.key("k"));
    let held = a.hold(&key);
    let early = b.queue(&key, Exclusive, true);
    sleep_until(Moment::now() + LEASE * 2);
    let late = c.queue(&key, Exclusive, true);

    assert!(!a.release(held.claim));

    let held = b.admitted(early);
    assert!(held.expires > held.since, "the lease was counted from the start of the wait");
    c.hears_nothing(late);
}

pub fn a_dead_waiter_leaves_within_a_lease(site: &Site) {
    let ([a, b, c], key) = (site.hosts(), site.key("k"));
    let held = a.hold(&key);
    for _ in 0..4 {
        b.queue(&key, Exclusive, true);
    }
    let behind = c.queue(&key, Exclusive, true);

    b.crash();
    let crashed = Moment::now();
    a.release(held.claim);

    // A lease for each dead waiter would be four; the second is room for a busy machine.
    assert!(c.admitted(behind).since < crashed + LEASE * 2);
}
