//! What all the tasks of one store share, from one session to the next.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use sidelock_protocol::{ErrorKind, Refusal};
use tokio::{
    sync::{Notify, Semaphore, watch},
    time::{Instant, sleep_until, timeout},
};

use super::{Attempt, Trouble, tenure::Tenure};
use crate::store::Outlet;

/// Enough to fill the server's group commit, and few enough that a renewal is never far back.
const ATTEMPTS_IN_FLIGHT: usize = 128;

/// How long a request may wait for its turn while the store is serving others.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Short enough to leave time for another server before the lease is in danger.
pub fn attempt_time(lease: Duration) -> Duration {
    (lease / 4).clamp(Duration::from_secs(1), Duration::from_secs(2))
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Link<S> {
    pub name: &'static str,
    pub lease: Duration,
    pub outlet: Outlet,
    /// `None` between sessions.
    pub tenure: watch::Sender<Option<Arc<Tenure<S>>>>,
    /// Has the keeper renew and review at once.
    pub alarm: Notify,
    /// Why the last attempt failed, if it did.
    pub problem: Mutex<Option<String>>,
    last_success: Mutex<Instant>,
    in_flight: Semaphore,
}

impl<S> Link<S> {
    pub fn new(name: &'static str, lease: Duration, outlet: Outlet) -> Self {
        Self {
            name,
            lease,
            outlet,
            tenure: watch::Sender::new(None),
            alarm: Notify::new(),
            problem: Mutex::new(None),
            last_success: Mutex::new(Instant::now()),
            in_flight: Semaphore::new(ATTEMPTS_IN_FLIGHT),
        }
    }

    /// The store's timeout, which outlasts an election.
    pub fn patience(&self) -> Duration {
        self.lease.clamp(Duration::from_secs(3), Duration::from_secs(5))
    }

    /// Ends when the store has served nobody for its timeout. A large batch may take longer.
    pub async fn stalled(&self, asked: Instant) -> Trouble {
        loop {
            let quiet_since = asked.max(*lock(&self.last_success));
            let deadline = (quiet_since + self.patience()).min(asked + LONGEST_WAIT);
            if deadline <= Instant::now() {
                return self.unreachable();
            }
            sleep_until(deadline).await;
        }
    }

    pub fn unreachable(&self) -> Trouble {
        Trouble::Unreachable(lock(&self.problem).clone().unwrap_or_else(|| "no answer".into()))
    }

    pub fn refusal(&self, trouble: Trouble) -> Refusal {
        ErrorKind::Unavailable.because(self.explain(&trouble))
    }

    pub fn explain(&self, trouble: &Trouble) -> String {
        let name = self.name;
        match trouble {
            Trouble::Unreachable(why) => format!("cannot reach {name}: {why}"),
            Trouble::Refused(why) => format!("{name} refused: {why}"),
            Trouble::Ended => format!("this host's lease in {name} ran out"),
        }
    }

    pub async fn current(
        &self,
        give_up: impl Future<Output = Trouble>,
    ) -> Result<Arc<Tenure<S>>, Trouble> {
        let mut tenure = self.tenure.subscribe();
        tokio::select! {
            biased;
            Some(tenure) = async { tenure.wait_for(Option::is_some).await.ok()?.clone() } => {
                Ok(tenure)
            }
            trouble = give_up => Err(trouble),
        }
    }

    pub async fn in_time<T>(&self, attempt: impl Attempt<T>) -> Result<T, Trouble> {
        let limit = attempt_time(self.lease);
        let silent = || Trouble::Unreachable(format!("no answer in {limit:?}"));
        timeout(limit, attempt).await.unwrap_or_else(|_| Err(silent()))
    }

    /// Attempts until there is an answer, once more after each renewal. `give_up` never cuts an
    /// attempt short, or the request that undoes it could overtake it.
    pub async fn insist<T, A: Attempt<T>>(
        &self,
        tenure: &Tenure<S>,
        give_up: impl Future<Output = Trouble>,
        mut attempt: impl FnMut() -> A,
    ) -> Result<T, Trouble> {
        tokio::pin!(give_up);
        loop {
            let mut pulse = tenure.pulse.subscribe();
            if pulse.borrow().is_none() {
                return Err(Trouble::Ended);
            }
            let permit = tokio::select! {
                biased;
                trouble = &mut give_up => return Err(trouble),
                permit = self.in_flight.acquire() => permit,
            };
            match self.in_time(attempt()).await {
                Err(Trouble::Unreachable(why)) => *lock(&self.problem) = Some(why),
                answer => {
                    *lock(&self.last_success) = Instant::now();
                    return answer;
                }
            }
            drop(permit);
            self.alarm.notify_one();
            tokio::select! {
                trouble = &mut give_up => return Err(trouble),
                _ = pulse.changed() => {}
            }
        }
    }
}
