//! Keeps a session alive, starts another when it ends, and reports the store's health.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, sleep_until};

use super::{
    Backend, Session, Trouble,
    link::{Link, lock},
    tenure::Tenure,
};
use crate::{claim::Event, text::age};

/// Between any two rounds, so that failing requests cannot make the keeper spin.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

struct Keeper<'a, B: Backend> {
    backend: &'a B,
    link: &'a Link<B::Session>,
    /// What the table was last told.
    health: Option<Event>,
    warnings: Vec<String>,
    failing_since: Option<Instant>,
}

pub async fn keep<B: Backend>(backend: &B, link: &Link<B::Session>) {
    let mut keeper =
        Keeper { backend, link, health: None, warnings: Vec::new(), failing_since: None };
    loop {
        match backend.connect().await.and_then(|session| keeper.vet(session)) {
            Ok(session) => {
                let tenure = Arc::new(Tenure::new(session));
                keeper.maintain(&tenure).await;
                link.tenure.send_replace(None);
                tenure.pulse.send_replace(None);
                sleep(SHORTEST_PAUSE).await;
            }
            Err(trouble) => keeper.back_off(trouble).await,
        }
    }
}

impl<B: Backend> Keeper<'_, B> {
    /// Servers put bounds on a session's life.
    fn vet(&mut self, session: B::Session) -> Result<B::Session, Trouble> {
        let (life, lease) = (session.life(), self.link.lease);
        let mismatch = format!("its sessions last {}, and the lease is {}", age(life), age(lease));
        if life < lease / 2 {
            return Err(Trouble::Refused(format!("{mismatch}; set a shorter lease")));
        }
        let warning = (life.abs_diff(lease) >= Duration::from_secs(1)).then(|| {
            format!("{} frees a dead host's locks by its own clock: {mismatch}", self.link.name)
        });
        if self.warnings != warning.as_slice() {
            self.warnings = Vec::from_iter(warning);
            self.link.outlet.send(Event::Warnings(self.warnings.clone()));
        }
        Ok(session)
    }

    /// Returns when the session has ended.
    async fn maintain(&mut self, tenure: &Arc<Tenure<B::Session>>) {
        let interval = tenure.session.life().min(self.link.lease) / B::Session::RENEWALS_PER_LIFE;
        loop {
            match self.renew(tenure).await {
                Ok(()) => {
                    // From the answer, as ZooKeeper's heartbeats are counted.
                    let due = Instant::now() + interval;
                    self.failing_since = None;
                    self.report(Event::Up);
                    sleep(SHORTEST_PAUSE).await;
                    tokio::select! {
                        () = sleep_until(due) => {}
                        () = self.link.alarm.notified() => {}
                    }
                }
                Err(Trouble::Ended) => return,
                Err(trouble) => {
                    let reconnected = self.backend.reconnect(&tenure.session).await;
                    self.back_off(reconnected.err().unwrap_or(trouble)).await;
                }
            }
        }
    }

    async fn renew(&self, tenure: &Arc<Tenure<B::Session>>) -> Result<(), Trouble> {
        let (link, session) = (self.link, &tenure.session);
        let expires = link.in_time(session.renew()).await?;
        tenure.pulse.send_replace(Some(expires));
        link.tenure.send_if_modified(|current| current.replace(tenure.clone()).is_none());
        let listed = link.in_time(session.review(|| tenure.secrets())).await?;
        let claims = tenure.call_roll(&listed);
        if !claims.is_empty() {
            link.outlet.send(Event::Extended { claims, expires });
        }
        *lock(&link.problem) = None;
        Ok(())
    }

    async fn back_off(&mut self, trouble: Trouble) {
        let failing_for = self.failing_since.get_or_insert_with(Instant::now).elapsed();
        // Requests wait out an election, rather than fail.
        if self.health != Some(Event::Up) || failing_for >= self.link.patience() / 2 {
            self.report(Event::Down(self.link.explain(&trouble)));
        }
        if let Trouble::Unreachable(why) | Trouble::Refused(why) = trouble {
            *lock(&self.link.problem) = Some(why);
        }
        let longest = (self.link.lease / 10).min(Duration::from_secs(1));
        sleep((failing_for / 4).min(longest).max(SHORTEST_PAUSE)).await;
    }

    fn report(&mut self, health: Event) {
        if self.health.as_ref() != Some(&health) {
            self.link.outlet.send(health.clone());
            self.health = Some(health);
        }
    }
}
