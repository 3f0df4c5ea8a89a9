//! A claim joins its key's line, moves to the front, and leaves.

use std::{future::pending, sync::Arc};

use sidelock_protocol::{ErrorKind, Moment};
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};

use super::{
    Attempt, Occupant, Session, Standing, Trouble,
    errand::{Errand, Goal},
    tenure::{Phase, Tenure},
    turns::Turn,
};
use crate::claim::{Event, Proof};

/// An errand that has its session.
pub struct Seated<'a, S: Session> {
    pub errand: &'a Errand<S>,
    pub tenure: &'a Tenure<S>,
    pub seat: S::Seat,
    /// Rings when the session's listing lacks the entry.
    pub doubt: Arc<Notify>,
    pub asked: Instant,
}

enum Outcome {
    Won {
        stamp: u64,
    },
    /// A try that found the key taken.
    Blocked(Occupant),
    Gone,
}

impl<S: Session> Seated<'_, S> {
    pub async fn run(self, turn: Turn) -> bool {
        let (errand, mut turn, mut entered) = (self.errand, Some(turn), false);
        let outcome = match self.enter(&mut entered).await {
            Ok(Ok(standing)) => self.advance(standing, &mut turn).await,
            Ok(Err(holder)) => Ok(Outcome::Blocked(holder)),
            Err(trouble) => Err(trouble),
        };
        let refusal = match outcome {
            Ok(Outcome::Won { stamp }) => {
                drop(turn);
                self.set_phase(Phase::Held);
                let (proof, expires) = (Proof::from_slice(&errand.secret), self.tenure.expires());
                errand.tell(Event::Claimed { claim: errand.claim, stamp, proof, expires });
                return self.hold().await;
            }
            Ok(Outcome::Blocked(holder)) => {
                let withdrawal = self.withdraw(entered);
                tokio::pin!(withdrawal);
                let is_done = tokio::select! {
                    _ = &mut withdrawal => true,
                    _ = errand.overdue(self.asked) => false,
                };
                errand.tell_blocked(holder);
                if !is_done {
                    withdrawal.await;
                }
                return false;
            }
            Ok(Outcome::Gone) => ErrorKind::Unavailable.because(format!(
                "this host's place in the queue for {} was removed from {}",
                errand.key, errand.link.name
            )),
            Err(trouble) => errand.link.refusal(trouble),
        };
        errand.fail(refusal);
        // The holder of a claim that was being resumed still runs, and will ask the next daemon.
        if errand.goal != Goal::Resume || !errand.is_called_off() || errand.orders.borrow().release
        {
            self.withdraw(entered).await;
        }
        false
    }

    /// The inner error is who stopped a try before it joined the line.
    async fn enter(&self, entered: &mut bool) -> Result<Result<Standing, Occupant>, Trouble> {
        let (session, seat) = (&self.tenure.session, &self.seat);
        // Tries that joined a busy line could keep blocking each other after its holder had left.
        if self.errand.goal == Goal::Try
            && let Some((_, holder)) = self.ask(true, || session.holder(&self.errand.key)).await?
        {
            return Ok(Err(holder));
        }
        *entered = true;
        if self.errand.goal != Goal::Resume {
            return self.ask(true, || session.enter(seat)).await.map(Ok);
        }
        let found = self.ask(true, || session.take_over(seat)).await?;
        // Only a holder's secret is ever given out, and no entry can get ahead of it.
        Ok(Ok(if found { Standing::First { stamp: 0 } } else { Standing::Gone }))
    }

    /// Moves up the line. A try keeps its turn, as it may have to leave again.
    async fn advance(
        &self,
        mut standing: Standing,
        turn: &mut Option<Turn>,
    ) -> Result<Outcome, Trouble> {
        let (errand, session) = (self.errand, &self.tenure.session);
        let mut named = None;
        if errand.goal == Goal::Wait {
            turn.take();
        }
        loop {
            let mut pulse = self.tenure.pulse.subscribe();
            let owes_answer = named.is_none();
            match &standing {
                Standing::Gone => return Ok(Outcome::Gone),
                &Standing::First { stamp } if self.is_fresh() => return Ok(Outcome::Won { stamp }),
                // The session may have ended since it was last renewed.
                Standing::First { .. } => tokio::select! {
                    _ = pulse.changed() => {}
                    trouble = self.give_up(owes_answer) => return Err(trouble),
                },
                Standing::Behind { first, .. } if named.as_ref() != Some(first) => {
                    if let Some(holder) = self.ask(owes_answer, || session.occupant(first)).await? {
                        if errand.goal != Goal::Wait {
                            return Ok(Outcome::Blocked(holder));
                        }
                        self.set_phase(Phase::Waiting);
                        errand.tell_blocked(holder);
                        named = Some(first.clone());
                        continue;
                    }
                }
                Standing::Behind { previous, .. } => self.wait_behind(previous).await?,
            }
            standing = self.ask(named.is_none(), || session.standing(&self.seat)).await?;
        }
    }

    /// Whether the session lasts long enough to grant a lock on.
    fn is_fresh(&self) -> bool {
        let life = self.tenure.session.life().min(self.errand.link.lease);
        // A new holder can wait for a renewal. One that is resuming has a deadline of its own.
        let needed = if self.errand.goal == Goal::Resume { life / 3 } else { life / 2 };
        self.tenure.expires() > Moment::now() + needed
    }

    async fn wait_behind(&self, previous: &str) -> Result<(), Trouble> {
        let (link, mut pulse) = (&self.errand.link, self.tenure.pulse.subscribe());
        let watch = async {
            if self.tenure.session.watch(previous).await.is_err() {
                pulse.mark_unchanged();
                link.alarm.notify_one();
                let _ = pulse.changed().await;
            }
        };
        tokio::select! {
            () = watch => Ok(()),
            () = self.doubt.notified() => Ok(()),
            // In case a watch has gone silent.
            () = sleep(link.lease) => Ok(()),
            () = self.tenure.ended() => Err(Trouble::Ended),
            trouble = self.errand.called_off() => Err(trouble),
        }
    }

    async fn give_up(&self, owes_answer: bool) -> Trouble {
        match owes_answer {
            true => self.errand.overdue(self.asked).await,
            false => self.errand.called_off().await,
        }
    }

    pub async fn ask<T, A: Attempt<T>>(
        &self,
        owes_answer: bool,
        attempt: impl FnMut() -> A,
    ) -> Result<T, Trouble> {
        self.errand.link.insist(self.tenure, self.give_up(owes_answer), attempt).await
    }

    pub fn set_phase(&self, phase: Phase) {
        self.tenure.set_phase(self.errand.claim, phase);
    }

    /// Removes the entry, however long that takes, and says whether it had gone before.
    pub async fn withdraw(&self, entered: bool) -> bool {
        let Self { errand, tenure, seat, .. } = self;
        self.set_phase(Phase::Moving);
        let (was_safe, mut attempts) = (tenure.expires() > Moment::now(), 0);
        let leave = || {
            attempts += 1;
            tenure.session.leave(seat)
        };
        let left = match entered {
            true => errand.link.insist(tenure, pending(), leave).await,
            false => Ok(true),
        };
        // An attempt that lands after all this leaves an entry for the next review to remove.
        tenure.dismiss(errand.claim);
        match left {
            // An attempt with no answer may have removed it.
            Ok(found) => !found && (attempts == 1 || !was_safe),
            Err(Trouble::Ended) => !was_safe,
            Err(_) => false,
        }
    }
}
