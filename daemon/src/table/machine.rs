//! Hands each input to its step, and then runs the agenda down.

use std::time::Duration;

use sidelock_protocol::{ErrorKind, GrantId, Moment, Refusal, RequestId, Scope};

use super::{
    Answer, Call, ConnectionId, Input, Output, StoreId,
    parts::{
        Parts, agenda::Task, attempt::Hindrance, backlog::Window, history::History,
        requests::Alarm, stores::Stores, terms::Terms,
    },
    steps::{
        Announcing, Claiming, Granting, Holding, Judging, Leaving, Listing, Nesting, Queueing,
        Releasing, Remedy, Resuming, Untangling, ends_with_daemon,
    },
};
use crate::{claim::Event, settings::Limits};

pub struct Table {
    parts: Parts,
}

impl Table {
    /// `stores` has each store's name and scope, in the order of their ids.
    pub fn new(lease: Duration, limits: Limits, stores: Vec<(String, Scope)>) -> Self {
        Self { parts: Parts::new(Terms::new(lease, limits), Stores::new(stores)) }
    }

    /// They apply to requests from now on.
    pub fn set_limits(&mut self, limits: Limits) {
        self.parts.terms.set_limits(limits);
    }

    pub fn handle(&mut self, now: Moment, input: Input) {
        // Timers come first, so that no input acts on a grant whose time has passed.
        self.advance(now);
        match input {
            Input::Introduced { connection, client, wants_tickets } => {
                self.parts.connections.introduce(connection, client, wants_tickets);
            }
            Input::Call { connection, request, call } => self.call(connection, request, call),
            Input::Detached(connection) => {
                Leaving::new(&mut self.parts).detach(connection);
                self.depart();
            }
            Input::Closed(connection) => {
                Leaving::new(&mut self.parts).close(connection);
                self.depart();
            }
            Input::Store(store, event) => self.store_event(store, event),
            // One that has its keys by now has left the cycle.
            Input::Deadlocked(id, _) | Input::Overtake(id)
                if self.parts.requests.get(id).is_none() => {}
            Input::Deadlocked(id, cycle) => {
                self.refuse(id, Some(ErrorKind::Deadlock.because(cycle)))
            }
            Input::Overtake(id) => Queueing::new(&mut self.parts).let_overtake(id),
            Input::GiveWay(lock, mode) => {
                for id in self.nesting().queued_in_store_unlike(&lock, mode) {
                    Claiming::new(&mut self.parts).claim_afresh(id);
                }
            }
            Input::Tick => self.depart(),
            Input::Stop => self.stop(),
        }
        self.settle();
    }

    /// Call it until it has no more, after each `handle`.
    pub fn poll_output(&mut self) -> Option<Output> {
        self.parts.stores.pop().or_else(|| self.parts.outbox.pop())
    }

    /// It is the present while there is work that can wait for other inputs.
    pub fn next_deadline(&self) -> Option<Moment> {
        let Parts { terms, connections, requests, grants, .. } = &self.parts;
        let departures = connections.are_departing().then(|| terms.now());
        [departures, requests.next_timer(), grants.next_timer()].into_iter().flatten().min()
    }

    /// An upper bound on the requests that wait for a store's first answer.
    pub fn requests_at_stores(&self) -> usize {
        self.parts.stores.unanswered().min(self.parts.requests.count())
    }

    /// Whether a `release` still waits for its answer.
    pub fn owes_replies(&self) -> bool {
        !self.parts.receipts.is_empty()
    }

    /// After `Input::Stop`: whether exiting now would free a key whose holder may still run.
    pub fn holds_up_stop(&self) -> bool {
        let Parts { grants, claims, stores, .. } = &self.parts;
        grants.all().any(|(_, grant)| ends_with_daemon(grant, claims, stores))
    }

    /// For operators.
    pub fn listing(&self) -> Listing<'_> {
        Listing::new(&self.parts)
    }

    pub fn history(&self) -> &History {
        self.parts.outbox.history()
    }

    /// From now on each grant, and its end, is an [`Output::Audited`].
    pub fn start_auditing(&mut self) {
        self.parts.outbox.start_auditing();
    }

    pub fn has_nested_waits(&self) -> bool {
        self.parts.owners.nesting().next().is_some()
    }

    pub fn nesting(&self) -> Nesting<'_> {
        Nesting::new(&self.parts)
    }

    fn advance(&mut self, now: Moment) {
        let parts = &mut self.parts;
        parts.terms.advance(now);
        let now = parts.terms.now();
        parts.claims.tidy(now);
        for id in parts.grants.take_swept(now) {
            Holding::new(parts).wake(id);
        }
        while let Some(id) = parts.grants.pop_due(now) {
            Holding::new(parts).wake(id);
        }
        while let Some((alarm, id)) = parts.requests.pop_due(now) {
            match alarm {
                Alarm::Deadline => parts.agenda.push(Task::Judge(id)),
                Alarm::HoldTime => Claiming::new(parts).give_up_earlier_keys(id),
                Alarm::Review => Queueing::new(parts).review(id),
            }
        }
        self.settle();
    }

    fn call(&mut self, connection: ConnectionId, request: RequestId, call: Call) {
        let parts = &mut self.parts;
        if !parts.connections.is_open(connection) {
            return;
        }
        let outcome = match call {
            // No answer: the client sends these again to the next daemon.
            Call::Acquire(..) | Call::Resume(_) if parts.terms.is_stopping() => Ok(()),
            Call::Acquire(store, acquire) => {
                Queueing::new(parts).acquire(connection, request, store, acquire)
            }
            Call::Resume(resume) => Resuming::new(parts).resume(connection, request, resume),
            Call::Release { grant, waive_keep, wait } => {
                Releasing::new(parts).release(connection, request, grant, waive_keep, wait)
            }
            Call::Cancel(waiting) => {
                if let Some(id) = parts.connections[connection].waiting(waiting) {
                    self.refuse(id, Some(ErrorKind::Cancelled.because("the wait was cancelled")));
                }
                return self.parts.outbox.reply(connection, request, Answer::Done);
            }
            Call::Check(grants) => return Holding::new(parts).check(connection, request, &grants),
            Call::Force(store, key, tokens) => {
                let tokens = tokens.into_iter().collect();
                return Holding::new(parts).force(connection, request, (store, key), &tokens);
            }
        };
        if let Err(refusal) = outcome {
            parts.outbox.reply(connection, request, Answer::Refused(refusal));
        }
    }

    fn store_event(&mut self, store: StoreId, event: Event) {
        let parts = &mut self.parts;
        parts.stores.backlog(store).hear(&event);
        match event {
            Event::Claimed { claim, stamp, proof, expires } => {
                if Resuming::new(parts).claimed(claim, expires) {
                    Releasing::new(parts).leave_to_expire(claim);
                } else {
                    Claiming::new(parts).claimed(claim, stamp, proof, expires);
                }
            }
            Event::Blocked { claim, holder } => {
                Claiming::new(parts).hindered(claim, Hindrance::Holder(holder))
            }
            Event::Doubted { claim, why } => {
                Claiming::new(parts).hindered(claim, Hindrance::Doubt(why))
            }
            Event::Failed { claim, refusal } => Claiming::new(parts).failed(claim, refusal),
            Event::Lost { claim } => {
                parts.receipts.mark_lost(claim);
                let refusal = ErrorKind::Unavailable.because("the store dropped a key");
                Claiming::new(parts).failed(claim, refusal);
            }
            // The grants' timers stay where they are, and look again when they fire.
            Event::Extended { claims, expires } => parts.claims.extend(&claims, expires),
            Event::Kept { claim, until } => Granting::new(parts).kept(store, claim, until),
            Event::Released { claim, was_lost } => {
                parts.receipts.acknowledge(claim, was_lost, |reply| parts.outbox.push(reply));
            }
            Event::Down(problem) => {
                parts.stores.set_problem(store, Some(problem));
                if let Err(refusal) = parts.stores.check_up(store) {
                    Claiming::new(parts).fail_unsent(store, &refusal);
                    Granting::new(parts).fail_unconfirmed(store, &refusal);
                }
                parts.agenda.news_of_all();
            }
            Event::Up => parts.stores.set_problem(store, None),
            Event::Warnings(_)
            | Event::Recovering { .. }
            | Event::Recovered { .. }
            | Event::Mail(_) => {}
        }
    }

    /// One slice of a departure. A stopping daemon has nobody else to serve, and does them all.
    fn depart(&mut self) {
        Leaving::new(&mut self.parts).slice();
        while self.parts.terms.is_stopping() && self.parts.connections.are_departing() {
            self.settle();
            Leaving::new(&mut self.parts).slice();
        }
    }

    fn stop(&mut self) {
        self.parts.terms.stop();
        // The stores finish the releases that they have been given.
        self.parts.stores.set_window(Window::UNLIMITED);
        Leaving::new(&mut self.parts).abandon_all_waits();
        self.settle();
        self.depart();
        self.settle();
        Holding::new(&mut self.parts).lose_what_ends_with_daemon();
    }

    fn settle(&mut self) {
        while let Some(task) = self.parts.agenda.pop() {
            let parts = &mut self.parts;
            match task {
                Task::Claim(id) => Claiming::new(parts).advance(id),
                Task::Grant(id) => Granting::new(parts).grant(id),
                Task::Announce(id) => Announcing::new(parts).announce(id),
                Task::Refuse(id, refusal) => self.refuse(id, Some(refusal)),
                Task::Abandon(id) => self.refuse(id, None),
                Task::End(id) => Releasing::new(parts).end(id),
                Task::Wake(id) => Holding::new(parts).wake(id),
                Task::Dropped(claim) => Holding::new(parts).dropped(claim),
                Task::Replan(id) => Queueing::new(parts).replan(id),
                Task::Serve(lock) => Queueing::new(parts).serve(&lock),
                Task::Untangle(id) => self.untangle(id),
                Task::GiveBack(claim, by) => parts.claims.give_back(claim, by, &mut parts.stores),
                Task::Judge(id) => Judging::new(parts).judge(id),
            }
        }
    }

    fn refuse(&mut self, id: GrantId, refusal: Option<Refusal>) {
        if self.parts.requests.get(id).is_some() {
            Queueing::new(&mut self.parts).remove(id, refusal);
        } else {
            Releasing::new(&mut self.parts).withdraw(id, refusal);
        }
    }

    fn untangle(&mut self, id: GrantId) {
        let parts = &mut self.parts;
        match Untangling::new(parts).remedy(id) {
            Some(Remedy::Refuse(refusal)) => self.refuse(id, Some(refusal)),
            Some(Remedy::Reorder { overtakers, yielders }) => {
                overtakers.into_iter().for_each(|id| Queueing::new(parts).let_overtake(id));
                yielders.into_iter().for_each(|id| Claiming::new(parts).claim_afresh(id));
            }
            None => {}
        }
    }
}

#[cfg(test)]
impl Table {
    pub(super) fn set_window(&mut self, window: Window) {
        self.parts.stores.set_window(window);
    }

    pub(super) fn terms(&self) -> &Terms {
        &self.parts.terms
    }

    #[track_caller]
    pub(super) fn assert_empty(&self) {
        self.parts.assert_empty();
    }
}
