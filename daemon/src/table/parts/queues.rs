//! Everyone on this host who holds or wants each key.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    ops::{Bound, Range},
};

use sidelock_protocol::{GrantId, Key, Mode};
use smallvec::SmallVec;

use crate::{
    by_id::ById,
    claim::ClaimId,
    table::{LockName, StoreId, collections::IdSet},
};

/// A set that knows how many of its members are in each mode.
struct Group<Id> {
    ids: IdSet<Id>,
    modes: SmallVec<[(Mode, u32); 1]>,
}

impl<Id> Default for Group<Id> {
    fn default() -> Self {
        Self { ids: IdSet::Empty, modes: SmallVec::new() }
    }
}

impl<Id: Copy + Ord> Group<Id> {
    fn insert(&mut self, id: Id, mode: Mode) {
        if self.ids.insert(id) {
            match self.modes.iter_mut().find(|(other, _)| *other == mode) {
                Some((_, count)) => *count += 1,
                None => self.modes.push((mode, 1)),
            }
        }
    }

    fn remove(&mut self, id: Id, mode: Mode) {
        if self.ids.remove(id) {
            self.modes.retain(|(other, count)| {
                *count -= u32::from(*other == mode);
                *count > 0
            });
        }
    }

    fn sole_exclusive(&self) -> Option<Id> {
        self.ids.iter().next().filter(|_| self.modes[..] == [(Mode::Exclusive, 1)])
    }

    fn admits(&self, mode: Mode, others: usize) -> bool {
        self.modes.iter().all(|&(held, _)| mode.admits(held, self.ids.len() + others))
    }
}

#[derive(Default)]
struct Crowd {
    /// The claims behind grants.
    held: Group<ClaimId>,
    /// The requests that were admitted, and are now the store's to answer.
    admitted: Group<GrantId>,
    /// The requests that are not admitted yet, in arrival order.
    queued: BTreeSet<GrantId>,
    /// Those in `queued` that may leave it out of order.
    overtakers: BTreeSet<GrantId>,
}

impl Crowd {
    fn request_count(&self) -> usize {
        self.admitted.ids.len() + self.queued.len()
    }

    fn is_empty(&self) -> bool {
        self.request_count() + self.held.ids.len() == 0
    }

    /// Its short form, if it has one.
    fn sole(&self) -> Option<Form> {
        let is_sole = self.request_count() + self.held.ids.len() == 1;
        let held = self.held.sole_exclusive().map(Form::Held);
        held.or_else(|| self.admitted.sole_exclusive().map(Form::Admitted)).filter(|_| is_sole)
    }
}

/// Most keys have one exclusive holder or request and nobody else, which needs no [`Crowd`].
#[derive(Clone, Copy)]
enum Form<C = u64> {
    Held(ClaimId),
    Admitted(GrantId),
    Crowd(C),
}

/// A [`Form`] in half the room. No count of ids comes near the two bits that this takes.
#[derive(Clone, Copy)]
struct Packed(u64);

impl Packed {
    fn new(form: Form) -> Self {
        Self(match form {
            Form::Held(claim) => claim.0 << 2,
            Form::Admitted(request) => request.0 << 2 | 1,
            Form::Crowd(number) => number << 2 | 2,
        })
    }

    fn form(self) -> Form {
        match (self.0 >> 2, self.0 & 3) {
            (claim, 0) => Form::Held(ClaimId(claim)),
            (request, 1) => Form::Admitted(GrantId(request)),
            (number, _) => Form::Crowd(number),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Queue<'a>(Form<&'a Crowd>);

impl<'a> Queue<'a> {
    fn crowd(self) -> Option<&'a Crowd> {
        if let Form::Crowd(crowd) = self.0 { Some(crowd) } else { None }
    }

    fn sole_request(self) -> Option<GrantId> {
        if let Form::Admitted(id) = self.0 { Some(id) } else { None }
    }

    pub fn holders(self) -> impl Iterator<Item = ClaimId> {
        let sole = if let Form::Held(claim) = self.0 { Some(claim) } else { None };
        sole.into_iter().chain(self.crowd().into_iter().flat_map(|crowd| crowd.held.ids.iter()))
    }

    pub fn holder_count(self) -> usize {
        self.crowd().map_or(self.sole_request().is_none().into(), |crowd| crowd.held.ids.len())
    }

    pub fn admitted(self) -> impl Iterator<Item = GrantId> {
        let crowd = self.crowd().into_iter().flat_map(|crowd| crowd.admitted.ids.iter());
        self.sole_request().into_iter().chain(crowd)
    }

    pub fn queued(self, arrivals: Range<GrantId>) -> impl Iterator<Item = GrantId> {
        self.crowd().into_iter().flat_map(move |c| c.queued.range(arrivals.clone()).copied())
    }

    pub fn first_queued(self) -> Option<GrantId> {
        self.crowd()?.queued.first().copied()
    }

    /// The queued requests that may be next.
    pub fn candidates(self) -> impl Iterator<Item = GrantId> {
        let overtakers = self.crowd().into_iter().flat_map(|crowd| &crowd.overtakers);
        self.first_queued().into_iter().chain(overtakers.copied())
    }

    pub fn requests(self) -> impl Iterator<Item = GrantId> {
        self.admitted().chain(self.crowd().into_iter().flat_map(|crowd| &crowd.queued).copied())
    }

    pub fn request_count(self) -> usize {
        self.crowd().map_or(self.sole_request().is_some().into(), Crowd::request_count)
    }

    pub fn holders_admit(self, mode: Mode) -> bool {
        self.crowd().map_or(self.holder_count() == 0, |crowd| crowd.held.admits(mode, 0))
    }

    pub fn holders_can_share_with(self, mode: Mode) -> bool {
        let shares = |&(held, _): &(Mode, u32)| held == mode && mode != Mode::Exclusive;
        self.crowd().map_or(self.holder_count() == 0, |crowd| crowd.held.modes.iter().all(shares))
    }

    /// Whether `mode` would fit even if every admitted request were granted.
    pub fn has_room(self, mode: Mode) -> bool {
        self.crowd().is_some_and(|Crowd { held, admitted, .. }| {
            held.admits(mode, admitted.ids.len()) && admitted.admits(mode, held.ids.len())
        })
    }

    /// The number of permits that the key is in use with.
    pub fn permits(self) -> Option<u32> {
        let crowd = self.crowd()?;
        crowd.held.modes.iter().chain(&crowd.admitted.modes).find_map(|(mode, _)| match mode {
            Mode::Counted(permits) => Some(*permits),
            _ => None,
        })
    }
}

/// Each change says whether requests still queue on the key.
pub struct Queues {
    /// One for each store. Trees, so that a listing can start anywhere.
    by_key: Vec<BTreeMap<Key, Packed>>,
    crowds: ById<u64, Crowd>,
    last_crowd: u64,
}

impl Queues {
    pub fn new(stores: usize) -> Self {
        Self { by_key: vec![BTreeMap::new(); stores], crowds: ById::default(), last_crowd: 0 }
    }

    fn unpack(&self, packed: Packed) -> Queue<'_> {
        Queue(match packed.form() {
            Form::Held(claim) => Form::Held(claim),
            Form::Admitted(request) => Form::Admitted(request),
            Form::Crowd(number) => Form::Crowd(&self.crowds[number]),
        })
    }

    pub fn get(&self, (store, key): &LockName) -> Option<Queue<'_>> {
        Some(self.unpack(*self.by_key[store.0].get(key)?))
    }

    #[track_caller]
    pub fn of(&self, lock: &LockName) -> Queue<'_> {
        self.get(lock).expect("a key that is held or wanted has a queue")
    }

    pub fn count(&self) -> usize {
        self.by_key.iter().map(BTreeMap::len).sum()
    }

    /// In byte order of their keys.
    pub fn starting_at(
        &self,
        store: StoreId,
        start: Bound<&str>,
    ) -> impl Iterator<Item = (&Key, Queue<'_>)> {
        let onwards = self.by_key[store.0].range::<str, _>((start, Bound::Unbounded));
        onwards.map(|(key, &packed)| (key, self.unpack(packed)))
    }

    pub fn enqueue(&mut self, lock: &LockName, id: GrantId, overtakes: bool) {
        self.change(lock, |crowd| {
            crowd.queued.insert(id);
            if overtakes {
                crowd.overtakers.insert(id);
            }
        });
    }

    pub fn admit(&mut self, lock: &LockName, id: GrantId, mode: Mode) -> bool {
        self.change(lock, |crowd| {
            crowd.queued.remove(&id);
            crowd.overtakers.remove(&id);
            crowd.admitted.insert(id, mode);
        })
    }

    pub fn remove_request(&mut self, lock: &LockName, id: GrantId, mode: Mode) -> bool {
        self.change(lock, |crowd| {
            crowd.queued.remove(&id);
            crowd.overtakers.remove(&id);
            crowd.admitted.remove(id, mode);
        })
    }

    /// Puts a claim in the place of the request that won it, if any. Returns the holders so far,
    /// if they leave it no room.
    pub fn add_holder(
        &mut self,
        lock: &LockName,
        request: Option<GrantId>,
        claim: ClaimId,
        mode: Mode,
    ) -> Vec<ClaimId> {
        let mut rivals = Vec::new();
        self.change(lock, |crowd| {
            if let Some(id) = request {
                crowd.admitted.remove(id, mode);
                if !crowd.held.admits(mode, 0) {
                    rivals.extend(crowd.held.ids.iter());
                }
            }
            crowd.held.insert(claim, mode);
        });
        rivals
    }

    pub fn remove_holder(&mut self, lock: &LockName, claim: ClaimId, mode: Mode) -> bool {
        self.change(lock, |crowd| crowd.held.remove(claim, mode))
    }

    fn change(&mut self, (store, key): &LockName, change: impl FnOnce(&mut Crowd)) -> bool {
        let entry = self.by_key[store.0].entry(key.clone());
        let before =
            if let Entry::Occupied(entry) = &entry { Some(entry.get().form()) } else { None };
        let mut few = Crowd::default();
        match before {
            Some(Form::Held(claim)) => few.held.insert(claim, Mode::Exclusive),
            Some(Form::Admitted(request)) => few.admitted.insert(request, Mode::Exclusive),
            _ => {}
        }
        let number = if let Some(Form::Crowd(number)) = before { Some(number) } else { None };
        let crowd = number.map_or(&mut few, |number| &mut self.crowds[number]);
        change(crowd);
        let is_awaited = !crowd.queued.is_empty();
        let sole = crowd.sole();
        let after = if crowd.is_empty() || sole.is_some() {
            number.into_iter().for_each(|number| drop(self.crowds.remove(number)));
            sole
        } else {
            Some(Form::Crowd(number.unwrap_or_else(|| {
                self.last_crowd += 1;
                self.crowds.insert(self.last_crowd, few);
                self.last_crowd
            })))
        };
        match (entry, after) {
            (Entry::Occupied(mut entry), Some(form)) => _ = entry.insert(Packed::new(form)),
            (Entry::Vacant(entry), Some(form)) => _ = entry.insert(Packed::new(form)),
            (Entry::Occupied(entry), None) => _ = entry.remove(),
            (Entry::Vacant(_), None) => {}
        }
        is_awaited
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.count() == 0 && self.crowds.is_empty()
    }
}
