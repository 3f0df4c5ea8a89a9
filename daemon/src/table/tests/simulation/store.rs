//! A model of a store that several hosts share, with leases that end at the earliest moment allowed.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use sidelock_protocol::{ErrorKind, Key, Moment, Token};

use super::LEASE;
use crate::{
    claim::{ClaimId, Command, Event, HAND_OFF_BITS, Proof},
    store::embedded::ledger::{Entry, Ledger},
};

/// One life of one host's daemon.
pub type Run = usize;

/// What travels from a host to the store.
#[derive(Clone, Debug)]
pub enum Order {
    Command(Command),
    Renew(Vec<ClaimId>),
    Evict(Key),
}

struct Slot {
    key: Key,
    caller: (Run, ClaimId),
    expires: Moment,
    /// `None` while it waits.
    stamp: Option<u64>,
    /// After `Expire` it is not renewed.
    is_expiring: bool,
}

#[derive(Default)]
pub struct Store {
    ledger: Ledger<u64>,
    /// By the number that is also their proof.
    slots: BTreeMap<u64, Slot>,
    by_caller: BTreeMap<(Run, ClaimId), u64>,
    by_stamp: BTreeMap<u64, u64>,
    counter: u64,
    /// Claims that were held, and went without a release.
    vanished: BTreeSet<(Run, ClaimId)>,
    /// During a recovery: when it began, and the claims that it has put off.
    recovery: Option<(Moment, Vec<(Run, Command)>)>,
    /// Stamps of claims that were taken away within their lease.
    evicted: BTreeSet<u64>,
    events: Vec<(Run, Event)>,
}

const RECOVERING: &str = "the store is recovering";

fn stamp_of(token: Token) -> u64 {
    token.0 as u64 >> HAND_OFF_BITS
}

impl Store {
    /// Safe to repeat, as a real store's scripts are.
    pub fn execute(&mut self, run: Run, sent: Moment, order: Order) {
        let expires = sent + LEASE;
        match order {
            Order::Command(command @ Command::Claim { claim, wait, .. })
                if self.recovery.is_some() =>
            {
                if wait {
                    self.recovery
                        .iter_mut()
                        .for_each(|(_, put_off)| put_off.push((run, command.clone())));
                    self.events.push((run, Event::Doubted { claim, why: RECOVERING.into() }));
                } else {
                    let refusal = ErrorKind::Unavailable.because(RECOVERING);
                    self.events.push((run, Event::Failed { claim, refusal }));
                }
            }
            Order::Command(Command::Claim { claim, key, mode, wait, .. }) => {
                if let Some(id) = self.find(run, claim) {
                    return self.report(id);
                }
                self.counter += 1;
                match self.ledger.enter(self.counter, &key, mode, wait) {
                    Ok(entry) => {
                        if matches!(entry, Entry::Blocked) {
                            let holder = "another host".into();
                            self.events.push((run, Event::Blocked { claim, holder }));
                        }
                        if wait || matches!(entry, Entry::Admitted) {
                            let caller = (run, claim);
                            let slot =
                                Slot { key, caller, expires, stamp: None, is_expiring: false };
                            self.by_caller.insert(caller, self.counter);
                            self.slots.insert(self.counter, slot);
                        }
                    }
                    Err(refusal) => self.events.push((run, Event::Failed { claim, refusal })),
                }
            }
            Order::Command(Command::Resume { claim, proof, .. }) => {
                let id = u64::from_be_bytes(proof[..].try_into().unwrap());
                match self.slots.get_mut(&id) {
                    Some(slot) => {
                        self.by_caller.remove(&slot.caller);
                        self.by_caller.insert((run, claim), id);
                        slot.is_expiring = false;
                        (slot.caller, slot.expires) = ((run, claim), slot.expires.max(expires));
                        self.report(id);
                    }
                    None => self.events.push((run, Event::Lost { claim })),
                }
            }
            Order::Command(Command::Keep { claim, until }) => match self.slot(run, claim) {
                Some(slot) => {
                    slot.expires = slot.expires.max(until);
                    self.events.push((run, Event::Kept { claim, until }));
                }
                None => self.events.push((run, Event::Lost { claim })),
            },
            Order::Command(Command::Expire { claim, at }) => {
                if let Some(slot) = self.slot(run, claim) {
                    (slot.expires, slot.is_expiring) = (at, true);
                }
            }
            Order::Command(Command::Release { claim }) => {
                if let Some((_, put_off)) = &mut self.recovery {
                    put_off.retain(|(by, command)| {
                        !matches!(command, Command::Claim { claim: own, .. } if (*by, *own) == (run, claim))
                    });
                }
                let was_lost = self.vanished.remove(&(run, claim));
                self.find(run, claim).into_iter().for_each(|id| drop(self.remove(id)));
                self.events.push((run, Event::Released { claim, was_lost }));
            }
            Order::Renew(claims) => claims.into_iter().for_each(|c| self.renew(run, c, expires)),
            Order::Evict(key) => {
                for id in self.ledger.holders(&key) {
                    self.evicted.extend(self.slots[&id].stamp);
                    self.vanish(id);
                }
            }
        }
        self.stamp_admitted();
    }

    fn renew(&mut self, run: Run, claim: ClaimId, expires: Moment) {
        let Some(id) = self.find(run, claim) else {
            if self.recovery.is_none() || self.vanished.contains(&(run, claim)) {
                self.events.push((run, Event::Lost { claim }));
            }
            return;
        };
        let slot = self.slots.get_mut(&id).unwrap();
        if slot.is_expiring {
            return;
        }
        slot.expires = slot.expires.max(expires);
        if slot.stamp.is_some() {
            // Stands in for the poll that finds a claim whose wake-up was missed.
            self.report(id);
            self.events.push((run, Event::Extended { claims: vec![claim], expires }));
        }
    }

    fn find(&self, run: Run, claim: ClaimId) -> Option<u64> {
        self.by_caller.get(&(run, claim)).copied()
    }

    fn slot(&mut self, run: Run, claim: ClaimId) -> Option<&mut Slot> {
        self.slots.get_mut(&self.find(run, claim)?)
    }

    fn remove(&mut self, id: u64) -> Slot {
        let slot = self.slots.remove(&id).unwrap();
        self.by_caller.remove(&slot.caller);
        slot.stamp.and_then(|stamp| self.by_stamp.remove(&stamp));
        self.ledger.leave(id);
        slot
    }

    fn vanish(&mut self, id: u64) {
        let slot = self.remove(id);
        self.vanished.extend(slot.stamp.map(|_| slot.caller));
    }

    pub fn begin_recovery(&mut self, now: Moment) {
        self.recovery = Some((now, Vec::new()));
        for slot in self.slots.values().filter(|slot| slot.stamp.is_none()) {
            let (run, claim) = slot.caller;
            self.events.push((run, Event::Doubted { claim, why: RECOVERING.into() }));
        }
    }

    pub fn end_recovery(&mut self, now: Moment) {
        let waiting = self.slots.iter().filter(|(_, slot)| slot.stamp.is_none());
        waiting.map(|(&id, _)| id).collect::<Vec<_>>().into_iter().for_each(|id| self.report(id));
        for (run, command) in self.recovery.take().unwrap().1 {
            self.execute(run, now, Order::Command(command));
        }
    }

    pub fn recovering_since(&self) -> Option<Moment> {
        self.recovery.as_ref().map(|&(since, _)| since)
    }

    fn report(&mut self, id: u64) {
        let Slot { caller: (run, claim), expires, stamp, .. } = self.slots[&id];
        let proof = Proof::from_iter(id.to_be_bytes());
        self.events.push(match stamp {
            Some(stamp) => (run, Event::Claimed { claim, stamp, proof, expires }),
            None => (run, Event::Blocked { claim, holder: "another host".into() }),
        });
    }

    fn stamp_admitted(&mut self) {
        for id in self.ledger.take_admitted() {
            if let Some(slot) = self.slots.get_mut(&id) {
                self.counter += 1;
                slot.stamp = Some(self.counter);
                self.by_stamp.insert(self.counter, id);
                self.report(id);
            }
        }
    }

    pub fn expire(&mut self, now: Moment) {
        let ended = self.slots.iter().filter(|(_, slot)| slot.expires <= now);
        ended.map(|(&id, _)| id).collect::<Vec<_>>().into_iter().for_each(|id| self.vanish(id));
        self.stamp_admitted();
    }

    pub fn next_expiry(&self) -> Option<Moment> {
        self.slots.values().map(|slot| slot.expires).min()
    }

    pub fn take_events(&mut self) -> Vec<(Run, Event)> {
        mem::take(&mut self.events)
    }

    pub fn backs(&self, key: &Key, token: Token) -> bool {
        self.by_stamp.get(&stamp_of(token)).is_some_and(|id| self.slots[id].key == *key)
    }

    pub fn was_evicted(&self, token: Token) -> bool {
        self.evicted.contains(&stamp_of(token))
    }
}
