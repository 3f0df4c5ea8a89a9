//! A later daemon takes a claim over.

use sidelock::claim::{Command, Event, MAX_PROOF_BYTES, Proof};
use sidelock_protocol::{Mode::Exclusive, Moment, Scope};
use sidelock_tests::Fault;

use crate::{
    host::{Host, LEASE, sleep_until},
    site::Site,
};

pub fn only_a_store_that_spans_hosts_gives_proofs(site: &Site) {
    let [a] = site.hosts();
    let [one, other] = ["1", "2"].map(|name| a.hold(&site.key(name)).proof);

    assert_eq!(a.store.scope == Scope::Cluster, site.port.is_some());
    assert_eq!(one.is_empty(), site.port.is_none());
    assert!(one.is_empty() || one != other);
}

pub fn a_made_up_proof_resumes_nothing(site: &Site) {
    let ([a, b], key) = (site.hosts(), site.key("k"));
    let held = a.hold(&key);
    let near_miss = held.proof.iter().map(|byte| byte ^ 1).collect();
    let start = held.proof.iter().copied().take(4).collect();

    for proof in
        [near_miss, start, Proof::from_iter(*b"*"), Proof::from_iter([0xff; MAX_PROOF_BYTES])]
    {
        b.lost(b.resume(&key, Exclusive, &proof));
    }
    b.lost(b.resume(&site.key("other"), Exclusive, &held.proof));

    b.hold(&site.key("other"));
    assert!(!a.release(held.claim));
}

pub fn a_claim_passes_from_daemon_to_daemon_ahead_of_its_waiters(site: &Site) {
    let ([mut daemon, other], key) = (site.hosts(), site.key("k"));
    let first = daemon.hold(&key);
    let waiter = other.queue(&key, Exclusive, true);
    let mut held = first.clone();

    for end in [Host::stop, Host::crash] {
        let next = site.host("web-0");
        end(&daemon);
        daemon = next;
        held = daemon.claimed(daemon.resume(&key, Exclusive, &first.proof));
        assert_eq!(held.proof, first.proof);
    }
    sleep_until(Moment::now() + LEASE * 3 / 2);

    other.hears_nothing(waiter);
    assert!(daemon.expiry(&held) > Moment::now());
    assert!(!daemon.release(held.claim));
    assert!(other.admitted(waiter).stamp > first.stamp);
}

pub fn a_late_release_from_the_earlier_daemon_does_nothing(site: &Site) {
    let ([old, new, other], key) = (site.hosts(), site.key("k"));
    let held = old.hold(&key);
    let resumed = new.claimed(new.resume(&key, Exclusive, &held.proof));

    old.release(held.claim);

    other.finds_busy(&key);
    assert!(!new.release(resumed.claim));
}

pub fn a_resume_that_follows_a_release_of_its_claim_is_lost_or_holds(site: &Site) {
    let [old, new, other] = site.hosts();
    for is_confirmed in [false, true] {
        let key = site.key(&is_confirmed.to_string());
        let proof = old.hold(&key).proof;
        let first = new.resume(&key, Exclusive, &proof);
        if is_confirmed {
            new.claimed(first);
        }

        new.command(Command::Release { claim: first });
        let second = new.resume(&key, Exclusive, &proof);

        match new.next(second) {
            Event::Claimed { .. } => {
                other.finds_busy(&key);
                assert!(!new.release(second));
            }
            answer => assert_eq!(answer, Event::Lost { claim: second }),
        }
    }
}

pub fn a_claim_that_has_ended_does_not_resume(site: &Site) {
    let ([old, new, other], key) = (site.hosts(), site.key("k"));
    let released = old.hold(&key);
    old.release(released.claim);
    new.lost(new.resume(&key, Exclusive, &released.proof));

    let expired = old.hold(&key);
    old.crash();
    let next = other.hold_in_time(&key);

    new.lost(new.resume(&key, Exclusive, &expired.proof));
    assert!(!other.release(next.claim));
}

pub fn a_resume_keeps_trying_for_one_lease(site: &Site) {
    let ([old], proxy) = (site.hosts(), site.proxy());
    let keys = [site.key("late"), site.key("in time")];
    let [late, in_time] = keys.each_ref().map(|key| old.hold(key));
    proxy.set(Fault::Refuse);
    let new = Host::open("web-0", &site.config_at(proxy.port), LEASE).unwrap();

    let asked = Moment::now();
    new.lost(new.resume(&keys[0], Exclusive, &late.proof));
    assert!(Moment::now() < asked + LEASE * 2);

    let claim = new.resume(&keys[1], Exclusive, &in_time.proof);
    new.hears_nothing(claim);
    proxy.set(Fault::None);
    new.claimed(claim);
}

pub fn a_stopping_store_finishes_its_releases_and_leaves_the_rest(site: &Site) {
    let ([a, b], keys) = (site.hosts(), [site.key("released"), site.key("held")]);
    let [released, held] = keys.each_ref().map(|key| a.hold(key));

    a.command(Command::Release { claim: released.claim });
    a.stop();

    b.hold(&keys[0]);
    assert!(b.hold_in_time(&keys[1]).since >= a.expiry(&held));
}
