//! A claim at the front of its line, until it is released or lost.

use std::future::pending;

use sidelock_protocol::Moment;
use tokio::time::sleep;
use tracing::warn;

use super::{Session, Standing, Trouble, seated::Seated, tenure::Phase};
use crate::{claim::Event, text::escaped};

impl<S: Session> Seated<'_, S> {
    /// Returns `was_lost`.
    pub async fn hold(&self) -> bool {
        let errand = self.errand;
        if let Ok(false) | Err(Trouble::Ended) = self.stay().await {
            errand.tell(Event::Lost { claim: errand.claim });
            self.tenure.dismiss(errand.claim);
            return true;
        }
        // If the store refuses to show the entry, the claim stays as it is and runs out unrenewed.
        self.set_phase(Phase::Moving);
        errand.called_off().await;
        // At a stop the claim stays enrolled, or a last review would remove its entry.
        let is_released = errand.orders.borrow().release;
        is_released && self.withdraw(true).await
    }

    /// Returns when the claim is called off, or with false when its entry has gone.
    async fn stay(&self) -> Result<bool, Trouble> {
        let (errand, session, seat) = (self.errand, &self.tenure.session, &self.seat);
        let mut orders = errand.orders.clone();
        // A session that is renewed on time outlasts its daemon by this much.
        let covered = session.life() - session.life() / S::RENEWALS_PER_LIFE;
        let (mut obeyed, mut kept_until) = (Moment::BOOT, None::<Moment>);
        loop {
            let ordered = *orders.borrow_and_update();
            if ordered.release {
                return Ok(true);
            }
            if ordered.keep > obeyed.max(Moment::now() + covered) {
                obeyed = ordered.keep;
                kept_until = self.keep(ordered.keep).await?;
                if kept_until.is_none() {
                    return Ok(false);
                }
            }
            let rejoin_in = kept_until.map(|until| (until - covered).since(Moment::now()));
            let is_there = tokio::select! {
                changed = orders.changed() => match changed {
                    Ok(()) => continue,
                    Err(_) => return Ok(true),
                },
                () = self.tenure.ended() => false,
                () = self.doubt.notified() => {
                    let standing = self.ask(false, || session.standing(seat)).await?;
                    matches!(standing, Standing::First { .. })
                }
                () = sleep(rejoin_in.unwrap_or_default()), if rejoin_in.is_some() => {
                    let found = self.ask(false, || session.keep(seat, None)).await?;
                    kept_until = None;
                    self.set_phase(Phase::Held);
                    found
                }
            };
            if !is_there {
                return Ok(false);
            }
            // Never past the session's expiry, as the entry may go back to the session.
            let expires = self.tenure.expires().min(kept_until.unwrap_or(Moment::NEVER));
            errand.tell(Event::Extended { claims: vec![errand.claim], expires });
        }
    }

    /// Takes the entry out of the session. Returns how long it is safe, or `None` if it has gone.
    async fn keep(&self, until: Moment) -> Result<Option<Moment>, Trouble> {
        let (errand, session) = (self.errand, &self.tenure.session);
        self.set_phase(Phase::Kept);
        // Not less than the table may have been told already.
        let until = until.max(Moment::now() + session.life());
        // A stopping daemon goes through with this: that is when it matters.
        let released = async {
            if errand.orders.clone().wait_for(|orders| orders.release).await.is_err() {
                pending::<()>().await;
            }
            errand.link.unreachable()
        };
        let attempt = || session.keep(&self.seat, Some(until.since(Moment::now())));
        match errand.link.insist(self.tenure, released, attempt).await {
            Ok(found) => Ok(found.then_some(until)),
            Err(refused @ Trouble::Refused(_)) => {
                let (key, why) = (escaped(errand.key.as_str()), errand.link.explain(&refused));
                warn!("{key} will not outlast this daemon: {why}");
                Ok(Some(Moment::BOOT))
            }
            Err(trouble) => Err(trouble),
        }
    }
}
