//! Proof that the checker rejects bad histories.

use std::time::Duration;

use sidelock_protocol::Moment;

use crate::{
    checker::{Breach, check},
    history::{Cost, History, Incident, Kind, Span},
    nemesis::Fault,
};

const LEASE: Duration = Duration::from_secs(10);

fn at(second: u64) -> Moment {
    Moment::BOOT + Duration::from_secs(second)
}

fn span(kind: Kind, token: i64, from: u64, to: u64) -> Span {
    let (worker, tokens) = (token as usize, vec![("a".into(), token)]);
    Span {
        worker,
        kind,
        steady: false,
        tokens,
        entered: at(from),
        vouched: at(to),
        left: Some(at(to)),
        lost: None,
    }
}

fn writer(token: i64, from: u64, to: u64) -> Span {
    span(Kind::Exclusive, token, from, to)
}

fn incident(cost: Cost, from: u64, to: u64) -> Incident {
    Incident {
        fault: Fault::Partition,
        cost,
        start: at(from),
        end: at(to),
        paused: None,
        killed: None,
    }
}

fn judge(spans: &[Span], incidents: &[Incident]) -> Vec<(Breach, bool)> {
    let history =
        History { spans: spans.into(), incidents: incidents.into(), ..History::default() };
    check(&history, LEASE).iter().map(|finding| (finding.breach, finding.permitted)).collect()
}

#[test]
fn holders_that_take_turns_pass() {
    assert_eq!(judge(&[writer(2, 3, 4), writer(1, 1, 2)], &[]), []);
}

#[test]
fn two_writers_at_once_are_an_overlap() {
    assert_eq!(judge(&[writer(1, 1, 5), writer(2, 3, 4)], &[]), [(Breach::Overlap, false)]);
}

#[test]
fn readers_may_overlap_each_other_but_not_a_writer() {
    let readers = [span(Kind::Shared, 2, 1, 9), span(Kind::Shared, 1, 2, 3)];
    assert_eq!(judge(&readers, &[]), []);
    assert_eq!(
        judge(&[&readers[..], &[writer(3, 5, 6)]].concat(), &[]),
        [(Breach::Overlap, false)]
    );
}

#[test]
fn one_holder_more_than_the_permits_is_an_overlap() {
    let holders = [1, 2, 3].map(|n| span(Kind::Counted, n, n as u64, 9));
    assert_eq!(judge(&holders[..2], &[]), []);
    assert_eq!(judge(&holders, &[]), [(Breach::Overlap, false)]);
}

#[test]
fn a_token_that_does_not_rise_is_found() {
    assert_eq!(judge(&[writer(2, 1, 2), writer(2, 3, 4)], &[]), [(Breach::TokenOrder, false)]);
    let reader = span(Kind::Shared, 1, 3, 4);
    assert_eq!(judge(&[writer(2, 1, 2), reader], &[]), [(Breach::TokenOrder, false)]);
}

#[test]
fn a_loss_noticed_after_the_next_holder_entered_is_late_unless_the_worker_was_paused() {
    let spans = [Span { left: Some(at(6)), lost: Some(at(6)), ..writer(1, 1, 2) }, writer(2, 4, 5)];
    let outage = incident(Cost::Grants, 2, 6);
    assert_eq!(judge(&spans, std::slice::from_ref(&outage)), [(Breach::LateNotice, false)]);
    assert_eq!(judge(&spans, &[Incident { paused: Some(1), ..outage }]), []);
}

#[test]
fn a_killed_worker_holds_its_key_until_it_is_killed() {
    let spans = [Span { left: None, ..writer(1, 1, 1) }, writer(2, 4, 5)];
    let killed = |second| Incident { killed: Some(1), ..incident(Cost::Nothing, second, 9) };
    assert_eq!(judge(&spans, &[killed(3)]), []);
    assert_eq!(judge(&spans, &[killed(6)]), [(Breach::LateNotice, false)]);
}

#[test]
fn a_store_that_lost_data_excuses_an_overlap_for_one_lease() {
    let failover = [incident(Cost::Memory, 2, 3)];
    assert_eq!(judge(&[writer(1, 1, 8), writer(2, 4, 9)], &failover), [(Breach::Overlap, true)]);
    assert_eq!(judge(&[writer(1, 1, 20), writer(2, 4, 21)], &failover), [(Breach::Overlap, false)]);
}

#[test]
fn a_loss_to_a_restart_is_needless() {
    let spans = [Span { lost: Some(at(3)), ..writer(1, 1, 3) }];
    assert_eq!(judge(&spans, &[incident(Cost::Nothing, 2, 3)]), [(Breach::NeedlessLoss, false)]);
}

#[test]
fn the_steady_store_has_its_own_keys_and_no_excuse_in_the_other_stores_faults() {
    let steady = |span| Span { steady: true, ..span };
    assert_eq!(judge(&[writer(1, 1, 8), steady(writer(2, 4, 9))], &[]), []);

    let failover = [incident(Cost::Memory, 2, 3)];
    let both = [writer(1, 1, 8), writer(2, 4, 9)].map(steady);
    assert_eq!(judge(&both, &failover), [(Breach::Overlap, false)]);

    let lost = [steady(Span { lost: Some(at(3)), ..writer(1, 1, 3) })];
    assert_eq!(judge(&lost, &failover), [(Breach::NeedlessLoss, false)]);
    let pause = Incident { fault: Fault::PauseDaemon, ..incident(Cost::Grants, 2, 3) };
    assert_eq!(judge(&lost, &[pause]), []);
}

#[test]
fn leftovers_and_odd_errors_are_found() {
    let (leftovers, oddities) = (vec!["a".into()], vec!["invalid".into()]);
    let findings = check(&History { leftovers, oddities, ..History::default() }, LEASE);
    assert_eq!(
        findings.iter().map(|f| f.breach).collect::<Vec<_>>(),
        [Breach::OddError, Breach::Leftover]
    );
}
