//! What a request is told when its wait has run out.
//!
//! `busy` must be true. So a request that is held back only by another, which the store has not
//! answered yet, *rides* on that one and is judged when the answer is in.

use sidelock_protocol::{ErrorKind, GrantId, Key, Refusal};

use super::{
    Table,
    state::{Phase, Stage, Waiter},
};
use crate::text::age;

enum Verdict {
    Refuse(Refusal),
    Ride(GrantId),
}

fn busy(key: &Key, holder: String, message: String) -> Verdict {
    let mut refusal = ErrorKind::Busy.because(message);
    (refusal.key, refusal.holder) = (Some(key.clone()), Some(holder));
    Verdict::Refuse(refusal)
}

fn held_elsewhere(key: &Key, holder: &Result<String, String>) -> Verdict {
    match holder {
        Ok(holder) => busy(key, holder.clone(), format!("{key} is held by {holder}")),
        Err(why) => Verdict::Refuse(ErrorKind::Unavailable.because(why)),
    }
}

impl Table {
    pub(super) fn judge(&mut self, id: GrantId) {
        match self.verdict(id) {
            Some(Verdict::Refuse(refusal)) => self.refuse(id, refusal),
            Some(Verdict::Ride(on)) => self.riders.entry(on).or_default().push(id),
            None => {}
        }
    }

    pub(super) fn dismiss_riders(&mut self, id: GrantId) {
        self.agenda.overdue.extend(self.riders.remove(&id).unwrap_or_default());
    }

    /// `None` if the request is gone, or the store is about to answer it.
    fn verdict(&mut self, id: GrantId) -> Option<Verdict> {
        if let Err(refusal) = self.reachable(self.waiters.get(&id)?.store) {
            return Some(Verdict::Refuse(refusal));
        }
        // Brings `obstacle` up to date. It cannot be true: every line has been served.
        self.may_be_admitted(id);
        let waiter = &self.waiters[id];
        match &waiter.stage {
            Stage::Claiming(progress) => {
                let (part, holder) = progress.blocked.as_ref()?;
                let local = self.held_here(waiter, *part);
                Some(local.unwrap_or_else(|| held_elsewhere(&waiter.parts[*part].key, holder)))
            }
            Stage::Queued { obstacle } => (0..waiter.parts.len())
                .find_map(|part| self.held_here(waiter, part))
                .or_else(|| self.behind_earlier(id, waiter, *obstacle)),
            Stage::Outside => None,
        }
    }

    fn held_here(&self, waiter: &Waiter, part: usize) -> Option<Verdict> {
        let line = self.lines.get(&waiter.lock(part))?;
        if waiter.parts[part].reenters || line.holders_admit(waiter.mode) {
            return None;
        }
        let id = *self.claims[line.held.iter().next()?].grants().first()?;
        let grant = &self.grants[id];
        let (key, client) = (&waiter.parts[part].key, &grant.origin.client);
        let mut message = match grant.phase {
            Phase::Resuming { .. } => return Some(Verdict::Ride(id)),
            Phase::Kept => {
                format!(
                    "{key} is kept by {client} for {} more",
                    age(grant.keep_until.since(self.now))
                )
            }
            _ => format!("{key} is held by {client} for {}", age(self.now.since(grant.granted))),
        };
        if line.held.len() > 1 {
            message += &format!(", and by {} more", line.held.len() - 1);
        }
        Some(busy(key, client.to_string(), message))
    }

    fn behind_earlier(&self, id: GrantId, waiter: &Waiter, part: usize) -> Option<Verdict> {
        let line = self.lines.get(&waiter.lock(part))?;
        let earlier_id = match line.queue.first() {
            Some(&first) if first < id && (waiter.fair || line.has_room(waiter.mode)) => first,
            _ => line.claiming.iter().next()?,
        };
        let (key, earlier) = (&waiter.parts[part].key, &self.waiters[earlier_id]);
        let undecided = match &earlier.stage {
            Stage::Claiming(progress) => match &progress.blocked {
                Some((part, holder)) if earlier.parts[*part].key == *key => {
                    return Some(held_elsewhere(key, holder));
                }
                blocked => blocked.is_none(),
            },
            _ => earlier.deadline <= self.now,
        };
        let client = &earlier.origin.client;
        Some(if undecided {
            Verdict::Ride(earlier_id)
        } else {
            busy(
                key,
                client.to_string(),
                format!("{key} is promised to an earlier request of {client}"),
            )
        })
    }
}
