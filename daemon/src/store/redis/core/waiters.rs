//! The claims that wait for keys, and when they ask again.
//!
//! A wake-up moves only this host's first claim on the key, so its cost does not grow with the
//! queue. Every claim also polls, which keeps its place alive and makes up for a lost wake-up.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap, HashMap},
    mem,
    time::Duration,
};

use rustc_hash::FxHashMap;
use sidelock_protocol::{Key, Mode, Moment};

use super::{
    packer::Word,
    step::{Step, Verb},
    terms::{STEP_TIMEOUT, Terms},
    turn::{Report, Turn},
};
use crate::{
    claim::{ClaimId, ClientId, Event},
    store::redis::script::Obstacle,
};

/// Shared claims that one wake-up moves. Each that gets in causes another wake-up.
const READERS_WOKEN: usize = 64;

/// How often the first in line asks when no wake-up can reach it. A free key waits that long.
const DEAF_POLL: Duration = Duration::from_millis(100);

/// Routine polls take their turns as one client, so that they crowd out nobody's first request.
const ROUTINE: ClientId = ClientId(u32::MAX);

struct Place {
    key: Key,
    client: ClientId,
    mode: Mode,
    /// 0 until Redis has given it one.
    arrival: u64,
    holder: String,
    /// `None` while a step is on its way.
    poll_at: Option<Moment>,
    /// When the last step set out.
    asked: Moment,
    is_doubted: bool,
}

/// What the server's subscriptions say of a key.
#[derive(Clone, Copy)]
pub struct Hearing {
    /// A wake-up has come since the step set out.
    pub was_woken: bool,
    pub is_deaf: bool,
}

pub struct Waiters {
    places: FxHashMap<ClaimId, Place>,
    /// By arrival in Redis.
    queues: HashMap<Key, BTreeSet<(u64, ClaimId)>>,
    polls: BinaryHeap<Reverse<(Moment, ClaimId)>>,
    poll: Duration,
    fair_poll: Duration,
}

impl Waiters {
    pub fn new(terms: &Terms) -> Self {
        Self {
            places: FxHashMap::default(),
            queues: HashMap::new(),
            polls: BinaryHeap::new(),
            poll: terms.poll(),
            fair_poll: terms.lease / 3,
        }
    }

    pub fn awaits(&self, key: &Key) -> bool {
        self.queues.contains_key(key)
    }

    pub fn add(&mut self, step: Step, key: &Key, mode: Mode, now: Moment) {
        let (client, holder) = (step.client, String::new());
        let place = Place {
            key: key.clone(),
            client,
            mode,
            arrival: 0,
            holder,
            poll_at: None,
            asked: now,
            is_doubted: false,
        };
        self.places.insert(step.id, place);
    }

    /// Notes Redis's answer and plans the next poll. True if the claim had lost its place.
    pub fn blocked(
        &mut self,
        id: ClaimId,
        word: Word,
        obstacle: &Obstacle,
        hearing: Hearing,
        turn: &mut Turn,
    ) -> bool {
        let Some(place) = self.places.get_mut(&id) else {
            return false;
        };
        let (holder, arrival) = (obstacle.describe(), obstacle.arrival());
        if mem::take(&mut place.is_doubted)
            || place.holder.is_empty()
            || obstacle.is_holder() && place.holder != holder
        {
            place.holder.clone_from(&holder);
            turn.tell(Event::Blocked { claim: id, holder });
        }
        let earlier = mem::replace(&mut place.arrival, arrival);
        let queue = self.queues.entry(place.key.clone()).or_default();
        queue.remove(&(earlier, id));
        queue.insert((arrival, id));
        let pause = match queue.first() == Some(&(arrival, id)) {
            // The wake-up came on another connection, and may have overtaken this reply.
            true if hearing.was_woken => Duration::ZERO,
            true if hearing.is_deaf => DEAF_POLL.min(self.poll).min(obstacle.ends_in()),
            true => self.poll.min(obstacle.ends_in()),
            false if word == Word::Fair => self.fair_poll,
            false => self.poll,
        };
        let due = turn.now() + pause;
        place.poll_at = Some(due);
        self.polls.push(Reverse((due, id)));
        earlier != 0 && earlier != arrival
    }

    /// Tells the table once that nobody knows whether the key is held.
    pub fn doubt(&mut self, id: ClaimId, why: &str, turn: &mut Turn) {
        if let Some(place) = self.places.get_mut(&id)
            && !mem::replace(&mut place.is_doubted, true)
        {
            turn.tell(Event::Doubted { claim: id, why: why.into() });
        }
    }

    pub fn is_unanswered(&self, id: ClaimId, now: Moment) -> bool {
        let place = self.places.get(&id);
        place.is_some_and(|place| place.poll_at.is_none() && place.asked + STEP_TIMEOUT <= now)
    }

    pub fn next_deadline(&self) -> Moment {
        self.polls.peek().map_or(Moment::NEVER, |Reverse((due, _))| *due)
    }

    pub fn poll_due(&mut self, turn: &mut Turn) {
        while self.next_deadline() <= turn.now()
            && let Some(Reverse((due, id))) = self.polls.pop()
        {
            if self.places.get(&id).is_some_and(|place| place.poll_at == Some(due)) {
                self.poll(id, Some(ROUTINE), turn);
            }
        }
    }

    fn poll(&mut self, id: ClaimId, share: Option<ClientId>, turn: &mut Turn) {
        if let Some(place) = self.places.get_mut(&id)
            && place.poll_at.take().is_some()
        {
            place.asked = turn.now();
            turn.report(Report::Due(Step::new(id, Verb::Claim, share.unwrap_or(place.client))));
        }
    }

    pub fn wake(&mut self, key: &str, turn: &mut Turn) {
        let waiters = self.queues.get(key).into_iter().flatten().map(|&(_, id)| id);
        let is_reader = |id: &ClaimId| self.places[id].mode == Mode::Shared;
        let readers = waiters.clone().take(READERS_WOKEN).take_while(is_reader).count();
        for id in waiters.take(readers.max(1)).collect::<Vec<_>>() {
            self.poll(id, None, turn);
        }
    }

    pub fn wake_all(&mut self, turn: &mut Turn) {
        for id in self.places.keys().copied().collect::<Vec<_>>() {
            self.poll(id, None, turn);
        }
    }

    /// Does nothing to a claim that is not waiting.
    pub fn remove(&mut self, id: ClaimId, now: Moment) {
        let Some(place) = self.places.remove(&id) else {
            return;
        };
        let Some(queue) = self.queues.get_mut(&place.key) else {
            return;
        };
        let was_first = queue.first() == Some(&(place.arrival, id));
        queue.remove(&(place.arrival, id));
        let Some(&(_, next)) = queue.first() else {
            self.queues.remove(&place.key);
            return;
        };
        // A wake-up that was meant for the next may have been spent on this one.
        let due = now + if place.mode == Mode::Exclusive { self.poll } else { Duration::ZERO };
        if let Some(planned) = self.places.get_mut(&next).and_then(|place| place.poll_at.as_mut())
            && was_first
            && due < *planned
        {
            *planned = due;
            self.polls.push(Reverse((due, next)));
        }
    }

    pub fn shrink(&mut self) {
        if self.places.is_empty() {
            (self.places, self.queues, self.polls) = Default::default();
        }
    }
}
