//! Who holds each key and who is next, in arrival order.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::Hash,
    mem,
};

use sidelock_protocol::{Key, Mode, Refusal};

use crate::claim::permits_differ;

pub enum Entry {
    Admitted,
    Blocked,
}

struct Line<Id> {
    /// That of the holders, who all have the same.
    mode: Mode,
    holders: BTreeSet<Id>,
    queue: BTreeMap<u64, (Id, Mode)>,
}

pub struct Ledger<Id> {
    lines: HashMap<Key, Line<Id>>,
    /// The key and arrival number of each claim.
    places: HashMap<Id, (Key, u64)>,
    arrivals: u64,
    admitted: Vec<Id>,
}

impl<Id> Default for Ledger<Id> {
    fn default() -> Self {
        Self { lines: HashMap::new(), places: HashMap::new(), arrivals: 0, admitted: Vec::new() }
    }
}

impl<Id> Line<Id> {
    fn has_room(&self, mode: Mode) -> bool {
        mode.admits(self.mode, self.holders.len())
    }
}

impl<Id: Copy + Ord + Hash> Ledger<Id> {
    pub fn enter(&mut self, id: Id, key: &Key, mode: Mode, wait: bool) -> Result<Entry, Refusal> {
        let line = self.lines.entry(key.clone()).or_insert_with(|| Line {
            mode,
            holders: BTreeSet::new(),
            queue: BTreeMap::new(),
        });
        if let (Mode::Counted(held), Mode::Counted(asked)) = (line.mode, mode)
            && held != asked
        {
            return Err(permits_differ(key, held, asked));
        }
        self.arrivals += 1;
        let entry = if line.queue.is_empty() && line.has_room(mode) {
            line.holders.insert(id);
            self.admitted.push(id);
            Entry::Admitted
        } else if wait {
            line.queue.insert(self.arrivals, (id, mode));
            Entry::Blocked
        } else {
            return Ok(Entry::Blocked);
        };
        self.places.insert(id, (key.clone(), self.arrivals));
        Ok(entry)
    }

    /// Says whether the claim was a holder.
    pub fn leave(&mut self, id: Id) -> bool {
        let Some((key, arrival)) = self.places.remove(&id) else {
            return false;
        };
        let Some(line) = self.lines.get_mut(&key) else {
            return false;
        };
        let held = line.holders.remove(&id);
        line.queue.remove(&arrival);
        while let Some((_, &(next, mode))) = line.queue.first_key_value()
            && line.has_room(mode)
        {
            line.queue.pop_first();
            line.mode = mode;
            line.holders.insert(next);
            self.admitted.push(next);
        }
        if line.holders.is_empty() {
            self.lines.remove(&key);
        }
        held
    }

    pub fn holders(&self, key: &Key) -> Vec<Id> {
        self.lines.get(key).map_or_else(Vec::new, |line| line.holders.iter().copied().collect())
    }

    /// The claims that became holders since the last call.
    pub fn take_admitted(&mut self) -> Vec<Id> {
        mem::take(&mut self.admitted)
    }
}
