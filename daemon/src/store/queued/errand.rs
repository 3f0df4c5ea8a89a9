//! One claim's task: what it is asked, and what it tells the table.

use std::sync::Arc;

use sidelock_protocol::{ErrorKind, HolderKind, Key, Moment, Refusal};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use super::{Mark, Occupant, Secret, Session, Trouble, link::Link, seated::Seated, turns::Turn};
use crate::claim::{ClaimId, Event};

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Try,
    Wait,
    Resume,
}

/// The channel that carries them closes when the daemon stops.
#[derive(Clone, Copy)]
pub struct Orders {
    pub release: bool,
    pub keep: Moment,
}

impl Orders {
    pub const NONE: Self = Self { release: false, keep: Moment::BOOT };
}

pub struct Errand<S> {
    pub link: Arc<Link<S>>,
    pub claim: ClaimId,
    pub key: Key,
    pub secret: Secret,
    pub goal: Goal,
    pub orders: watch::Receiver<Orders>,
}

impl<S: Session> Errand<S> {
    /// Returns `was_lost`.
    pub async fn run(self, turn: Turn) -> bool {
        let asked = Instant::now();
        let tenure = tokio::select! {
            biased;
            () = turn.comes() => self.link.current(self.overdue(asked)).await,
            trouble = self.overdue(asked) => Err(trouble),
        };
        let tenure = match tenure {
            Ok(tenure) => tenure,
            Err(trouble) => return self.fail(self.link.refusal(trouble)),
        };
        let seat =
            tenure.session.seat(&self.key, Mark { secret: self.secret, owner: rand::random() });
        let Some(doubt) = tenure.enrol(self.claim, self.secret, S::size(&seat)) else {
            return self.fail(ErrorKind::Limit.because(format!(
                "this host's locks would be over the limit of {} bytes of paths in {}",
                S::ROOM,
                self.link.name
            )));
        };
        Seated { errand: &self, tenure: &tenure, seat, doubt, asked }.run(turn).await
    }

    pub fn is_called_off(&self) -> bool {
        self.orders.borrow().release || self.orders.has_changed().is_err()
    }

    /// Ends on a release, and when the daemon stops.
    pub async fn called_off(&self) -> Trouble {
        let _ = self.orders.clone().wait_for(|orders| orders.release).await;
        self.link.unreachable()
    }

    /// Ends when the first answer can wait no longer.
    pub async fn overdue(&self, asked: Instant) -> Trouble {
        let resumes = self.goal == Goal::Resume;
        tokio::select! {
            trouble = self.called_off() => trouble,
            trouble = self.link.stalled(asked), if !resumes => trouble,
            () = sleep_until(asked + self.link.lease), if resumes => self.link.unreachable(),
        }
    }

    pub fn tell(&self, event: Event) {
        if !self.is_called_off() {
            self.link.outlet.send(event);
        }
    }

    /// Returns `was_lost`, which is false for a claim that never held.
    pub fn fail(&self, refusal: Refusal) -> bool {
        let claim = self.claim;
        self.tell(match self.goal {
            Goal::Resume => Event::Lost { claim },
            Goal::Try | Goal::Wait => Event::Failed { claim, refusal },
        });
        false
    }

    pub fn tell_blocked(&self, Occupant { holder, .. }: Occupant) {
        let holder = match holder.kind {
            HolderKind::Sidelock => format!("host {}", holder.name),
            _ => format!("another {} client ({})", self.link.name, holder.name),
        };
        self.tell(Event::Blocked { claim: self.claim, holder });
    }
}
