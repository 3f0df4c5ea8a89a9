//! Judges a history against the guarantees page.

use std::{collections::BTreeMap, time::Duration};

use sidelock_protocol::{Mode, Moment};

use crate::{
    history::{Cost, History, Incident, Span},
    nemesis::Fault,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    /// Two clients called conflicting grants valid at once.
    Overlap,
    /// A key had a new holder before the old one, who was running, knew of its loss.
    LateNotice,
    TokenOrder,
    /// A grant was lost with no fault that may cost one.
    NeedlessLoss,
    OddError,
    Leftover,
}

#[derive(Debug)]
pub struct Finding {
    pub breach: Breach,
    /// The guarantees page allows it, because the store lost data.
    pub permitted: bool,
    pub detail: String,
}

struct Checker<'a> {
    history: &'a History,
    lease: Duration,
    findings: Vec<Finding>,
}

pub fn check(history: &History, lease: Duration) -> Vec<Finding> {
    let mut checker = Checker { history, lease, findings: Vec::new() };
    let mut by_key: BTreeMap<(bool, &str), Vec<(&Span, i64)>> = BTreeMap::new();
    for span in &history.spans {
        checker.check_loss(span);
        span.tokens.iter().for_each(|(key, token)| {
            by_key.entry((span.steady, key)).or_default().push((span, *token))
        });
    }
    for ((_, key), mut holders) in by_key {
        holders.sort_by_key(|(span, _)| span.entered);
        checker.check_exclusion(key, &holders);
        checker.check_tokens(key, &holders);
    }
    history
        .oddities
        .iter()
        .for_each(|error| checker.report(Breach::OddError, false, error.clone()));
    history.leftovers.iter().for_each(|key| checker.report(Breach::Leftover, false, key.clone()));
    checker.findings
}

/// Only a fault of the daemon itself may cost a grant in the steady store.
fn threats_to<'a>(span: &Span, history: &'a History) -> impl Iterator<Item = &'a Incident> {
    let incidents = history.incidents.iter();
    incidents.filter(|i| !span.steady || matches!(i.fault, Fault::PauseDaemon | Fault::LoseHost))
}

impl Checker<'_> {
    fn report(&mut self, breach: Breach, permitted: bool, detail: String) {
        self.findings.push(Finding { breach, permitted, detail });
    }

    /// When the work stopped. A paused worker cannot be told, so only its client's word counts.
    fn worked_until(&self, span: &Span) -> Moment {
        let mut incidents = self.history.incidents.iter();
        let killed = || incidents.clone().find(|i| i.killed == Some(span.worker)).map(|i| i.start);
        let end = span.left.or_else(killed).unwrap_or(span.vouched);
        let paused = incidents
            .any(|i| i.paused == Some(span.worker) && i.start < end && span.vouched < i.end);
        if paused { span.vouched } else { end }
    }

    /// Whether the store lost data between the two. Whoever was robbed must learn of it within a
    /// lease, so a breach that is still going on after that has no excuse.
    fn store_forgot(&self, old: &Span, new: &Span, going_on_at: Moment) -> bool {
        let mut incidents = threats_to(new, self.history).filter(|i| i.cost == Cost::Memory);
        incidents
            .any(|i| i.start <= new.entered && old.entered.max(going_on_at) <= i.end + self.lease)
    }

    fn check_exclusion(&mut self, key: &str, holders: &[(&Span, i64)]) {
        let mut working: Vec<(&Span, Moment)> = Vec::new();
        for &(new, _) in holders {
            working.retain(|&(_, until)| until > new.entered);
            let until = self.worked_until(new);
            let crowds = |others: &[&Span]| {
                others.iter().any(|old| !new.kind.mode().admits(old.kind.mode(), others.len()))
            };
            let others: Vec<_> = working.iter().map(|&(old, _)| old).collect();
            if crowds(&others) {
                let valid: Vec<_> =
                    others.iter().copied().filter(|old| old.vouched > new.entered).collect();
                let breach = if crowds(&valid) { Breach::Overlap } else { Breach::LateNotice };
                let permitted =
                    working.iter().any(|&(old, end)| self.store_forgot(old, new, end.min(until)));
                self.report(breach, permitted, format!("{key}: {new:?} entered on {others:?}"));
            }
            working.push((new, until));
        }
    }

    fn check_tokens(&mut self, key: &str, holders: &[(&Span, i64)]) {
        // Holders that may overlap have no order among themselves.
        let (mut highest, mut highest_exclusive) = (None, None);
        for &(new, token) in holders {
            let exclusive = new.kind.mode() == Mode::Exclusive;
            if let Some((old, fence)) = if exclusive { highest } else { highest_exclusive }
                && token <= fence
            {
                let permitted = self.store_forgot(old, new, new.entered);
                self.report(Breach::TokenOrder, permitted, format!("{key}: {new:?} after {old:?}"));
            }
            let raise = |best: &mut Option<_>| {
                *best = best.filter(|&(_, fence)| fence > token).or(Some((new, token)));
            };
            raise(&mut highest);
            if exclusive {
                raise(&mut highest_exclusive);
            }
        }
    }

    fn check_loss(&mut self, span: &Span) {
        let Some(lost) = span.lost else {
            return;
        };
        let mut incidents = threats_to(span, self.history).filter(|i| i.cost > Cost::Nothing);
        if !incidents.any(|i| i.start <= lost && span.entered <= i.end + self.lease) {
            self.report(Breach::NeedlessLoss, false, format!("{span:?}"));
        }
    }
}
