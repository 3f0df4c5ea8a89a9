//! The table's end of each store: its health, and the commands on their way to it.

use sidelock_protocol::{ErrorKind, Moment, Refusal, Scope};

use super::backlog::{Backlog, Window};
use crate::{
    claim::Command,
    table::{Output, StoreId},
};

struct Store {
    name: String,
    scope: Scope,
    problem: Option<String>,
    last_kept: Moment,
    backlog: Backlog,
}

pub struct Stores(Vec<Store>);

impl Stores {
    pub fn new(stores: Vec<(String, Scope)>) -> Self {
        let store = |(name, scope)| {
            let backlog = Backlog::new(Window::USUAL);
            Store { name, scope, problem: None, last_kept: Moment::BOOT, backlog }
        };
        Self(stores.into_iter().map(store).collect())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn name(&self, store: StoreId) -> &str {
        &self.0[store.0].name
    }

    pub fn named(&self, name: &str) -> Option<StoreId> {
        self.0.iter().position(|store| store.name == name).map(StoreId)
    }

    pub fn ends_with_daemon(&self, store: StoreId) -> bool {
        self.0[store.0].scope == Scope::Host
    }

    pub fn set_problem(&mut self, store: StoreId, problem: Option<String>) {
        self.0[store.0].problem = problem;
    }

    pub fn check_up(&self, store: StoreId) -> Result<(), Refusal> {
        let down =
            |problem| ErrorKind::Unavailable.because(format!("the store is down: {problem}"));
        self.0[store.0].problem.as_ref().map(down).map_or(Ok(()), Err)
    }

    /// When the store last confirmed a `Keep`. While it does, it is busy and not silent.
    pub fn last_kept(&self, store: StoreId) -> Moment {
        self.0[store.0].last_kept
    }

    pub fn note_kept(&mut self, store: StoreId, now: Moment) {
        self.0[store.0].last_kept = now;
    }

    pub fn backlog(&mut self, store: StoreId) -> &mut Backlog {
        &mut self.0[store.0].backlog
    }

    /// Sends a `Keep` or an `Expire`.
    pub fn tell(&mut self, store: StoreId, command: Command) {
        self.backlog(store).pass(command);
    }

    pub fn unanswered(&self) -> usize {
        self.0.iter().map(|store| store.backlog.unanswered()).sum()
    }

    pub fn set_window(&mut self, window: Window) {
        self.0.iter_mut().for_each(|store| store.backlog.set_window(window));
    }

    pub fn pop(&mut self) -> Option<Output> {
        let mut stores = self.0.iter_mut().enumerate();
        stores.find_map(|(index, store)| Some(Output::Store(StoreId(index), store.backlog.pop()?)))
    }

    #[cfg(test)]
    pub fn have_no_backlog(&self) -> bool {
        self.0.iter().all(|store| store.backlog.is_empty())
    }
}
