//! The commands that wait for their turn at one store.
//!
//! A store times a command from when it gets it. So it is given only as many as it can answer
//! promptly, and the rest wait here, where no clock runs. Connections take turns. The commands on
//! one key keep their order, whoever made them.

use std::{
    collections::{BTreeMap, VecDeque},
    mem,
};

use sidelock_protocol::Key;

use crate::{
    by_id::ById,
    claim::{ClaimId, Command, Event},
    table::ConnectionId,
};

/// How many commands may be unanswered.
#[derive(Clone, Copy)]
pub struct Window {
    pub connection: usize,
    /// A connection that has none unanswered may exceed it.
    pub store: usize,
}

impl Window {
    /// A batch of a thousand keys takes one round trip, and a slow store, at a few thousand
    /// commands a second, answers a full window within its timeout.
    pub const USUAL: Self = Self { connection: 1024, store: 4096 };
    pub const UNLIMITED: Self = Self { connection: usize::MAX, store: usize::MAX };
}

/// A key, and a number that rises with each command. That of a `Claim` is its claim's.
type Place = (Key, u64);

#[derive(Default)]
struct Share {
    unanswered: usize,
    /// May include places whose command has gone.
    places: VecDeque<Place>,
    in_turns: bool,
    in_idle: bool,
}

struct Unanswered {
    connection: ConnectionId,
    is_release: bool,
}

pub struct Backlog {
    window: Window,
    waiting: BTreeMap<Place, Command>,
    shares: ById<ConnectionId, Share>,
    turns: VecDeque<ConnectionId>,
    /// Those with nothing unanswered, who need not wait for room.
    idle: VecDeque<ConnectionId>,
    unanswered: ById<ClaimId, Unanswered>,
    ready: VecDeque<Command>,
}

impl Backlog {
    pub fn new(window: Window) -> Self {
        let (waiting, shares, turns, idle, unanswered, ready) = Default::default();
        Self { window, waiting, shares, turns, idle, unanswered, ready }
    }

    /// Takes a `Claim`, `Resume` or `Release`.
    pub fn push(&mut self, connection: ConnectionId, key: &Key, number: u64, command: Command) {
        let share = self.shares.or_default(connection);
        let has_room =
            share.unanswered < self.window.connection && self.unanswered.len() < self.window.store;
        if self.waiting.is_empty() && has_room {
            return self.send(connection, command);
        }
        share.places.push_back((key.clone(), number));
        self.waiting.insert((key.clone(), number), command);
        self.review(connection);
    }

    /// Takes a command about a held claim, which the store fits in among its renewals.
    pub fn pass(&mut self, command: Command) {
        self.ready.push_back(command);
    }

    /// Says whether the `Claim` was still here, so that the store never hears of it.
    pub fn call_off(&mut self, key: &Key, claim: ClaimId) -> bool {
        if self.waiting.is_empty() {
            return false;
        }
        let place = (key.clone(), claim.0);
        // A `Resume` must go, since only its `Release` frees the key.
        matches!(self.waiting.get(&place), Some(Command::Claim { .. }))
            && self.waiting.remove(&place).is_some()
    }

    /// The claims whose `Claim` is still here.
    pub fn unsent_claims(&self) -> impl Iterator<Item = ClaimId> {
        self.waiting.values().filter_map(|command| match command {
            Command::Claim { claim, .. } => Some(*claim),
            _ => None,
        })
    }

    /// Makes room for another command, if the event answers one.
    pub fn hear(&mut self, event: &Event) {
        let (claim, is_release) = match *event {
            Event::Released { claim, .. } => (claim, true),
            Event::Claimed { claim, .. }
            | Event::Blocked { claim, .. }
            | Event::Doubted { claim, .. }
            | Event::Failed { claim, .. }
            | Event::Lost { claim } => (claim, false),
            _ => return,
        };
        if self.unanswered.get(claim).is_some_and(|sent| sent.is_release == is_release) {
            self.forget(claim);
        }
    }

    pub fn unanswered(&self) -> usize {
        self.unanswered.len()
    }

    pub fn set_window(&mut self, window: Window) {
        self.window = window;
        let connections: Vec<_> = self.shares.iter().map(|(connection, _)| connection).collect();
        connections.into_iter().for_each(|connection| self.review(connection));
    }

    /// The next command for the store. Turns are taken only now, when the input that may call a
    /// claim off has had its full effect.
    pub fn pop(&mut self) -> Option<Command> {
        while self.ready.is_empty() {
            let connection = if let Some(connection) = self.idle.pop_front() {
                self.shares[connection].in_idle = false;
                connection
            } else if self.unanswered.len() < self.window.store {
                let connection = self.turns.pop_front()?;
                self.shares[connection].in_turns = false;
                connection
            } else {
                return None;
            };
            self.take_turn(connection);
        }
        self.ready.pop_front()
    }

    /// If an earlier command on the same key waits, the turn goes to that.
    fn take_turn(&mut self, connection: ConnectionId) {
        let share = &mut self.shares[connection];
        while share.places.front().is_some_and(|place| !self.waiting.contains_key(place)) {
            share.places.pop_front();
        }
        if share.unanswered < self.window.connection
            && let Some((key, _)) = share.places.front()
            && let Some((first, _)) = self.waiting.range((key.clone(), 0)..).next()
            && let Some(command) = self.waiting.remove(&first.clone())
        {
            self.send(connection, command);
        }
        self.review(connection);
    }

    fn send(&mut self, connection: ConnectionId, command: Command) {
        let (claim, is_release) = match command {
            Command::Release { claim } => (claim, true),
            Command::Claim { claim, .. } | Command::Resume { claim, .. } => (claim, false),
            Command::Keep { .. } | Command::Expire { .. } => return self.pass(command),
        };
        self.shares[connection].unanswered += 1;
        // After a `Release` the store need not answer the `Claim`.
        self.forget(claim);
        self.unanswered.insert(claim, Unanswered { connection, is_release });
        self.ready.push_back(command);
    }

    fn forget(&mut self, claim: ClaimId) {
        if let Some(Unanswered { connection, .. }) = self.unanswered.remove(claim) {
            self.shares[connection].unanswered -= 1;
            self.review(connection);
        }
    }

    /// Gives the connection the place among the turns that it is due, or forgets it.
    fn review(&mut self, connection: ConnectionId) {
        let share = &mut self.shares[connection];
        if share.places.is_empty() {
            if share.unanswered == 0 && !share.in_turns && !share.in_idle {
                self.shares.remove(connection);
            }
        } else if share.unanswered == 0 {
            if !mem::replace(&mut share.in_idle, true) {
                self.idle.push_back(connection);
            }
        } else if share.unanswered < self.window.connection
            && !mem::replace(&mut share.in_turns, true)
        {
            self.turns.push_back(connection);
        }
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }
}
