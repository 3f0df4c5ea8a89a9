//! The connection behind a client.
//!
//! Callers change the [`State`] under a mutex and write to the socket themselves, which never
//! blocks. One thread reads, keeps time and reconnects. It is a thread and not a task, so that a
//! stalled executor cannot keep a grant from being resumed.

mod grant;
mod hold;
mod link;
mod replies;
mod state;
mod timer;

use std::{
    io, mem,
    os::fd::OwnedFd,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use bytes::BytesMut;
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use sidelock_protocol::Moment;

use crate::executor::yield_once;
pub use hold::{HoldId, News, Tokens};
pub use link::{ConnectHook, Endpoint};
use state::State;
use timer::Timer;

/// Rounded up, so that no short wait or lease turns into none.
pub fn millis(time: Duration) -> u64 {
    time.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u64::MAX)
}

/// Once it is dropped, the thread finishes the releases that are under way, and ends.
pub struct Session(Arc<Shared>);

struct Shared {
    inner: Mutex<Inner>,
    /// Wakes the thread.
    bell: OwnedFd,
}

struct Inner {
    state: State,
    /// What the thread sleeps for. While it is awake, it writes what callers queue.
    sleep: Option<Sleep>,
    closing: bool,
}

#[derive(Clone, Copy)]
struct Sleep {
    until: Moment,
    until_writable: bool,
}

impl Session {
    pub fn start(endpoint: Endpoint) -> io::Result<Self> {
        let shared = Arc::new(Shared {
            inner: Mutex::new(Inner { state: State::new(endpoint), sleep: None, closing: false }),
            bell: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
        });
        let (session, timer) = (Self(shared.clone()), Timer::new()?);
        thread::Builder::new().name("sidelock".into()).spawn(move || shared.tend(timer))?;
        Ok(session)
    }

    /// Changes the state. The frames that this queues are written when the [`Flush`] is dropped.
    pub fn queue<T>(&self, change: impl FnOnce(&mut State, Moment) -> T) -> (T, Flush<'_>) {
        let mut inner = self.0.lock();
        let output = change(&mut inner.state, Moment::now());
        let crowded = inner.state.link.as_ref().is_some_and(|link| link.unanswered.len() > 1);
        tell(inner);
        (output, Flush { shared: &self.0, crowded })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.0.lock().closing = true;
        self.0.ring();
    }
}

pub struct Flush<'a> {
    shared: &'a Shared,
    crowded: bool,
}

impl Flush<'_> {
    /// On a busy connection, lets other tasks add their frames to the same write.
    pub async fn soon(self) {
        if self.crowded {
            yield_once().await;
        }
    }
}

impl Drop for Flush<'_> {
    fn drop(&mut self) {
        let mut inner = self.shared.lock();
        let Some(sleep) = inner.sleep else { return };
        let stalled = inner.state.flush();
        if inner.state.alarm() < sleep.until || (stalled && !sleep.until_writable) {
            inner.sleep = None;
            drop(inner);
            self.shared.ring();
        }
    }
}

/// Wakes those who have news, with the mutex free for whatever they do next.
fn tell(mut inner: MutexGuard<'_, Inner>) {
    let untold = mem::take(&mut inner.state.untold);
    drop(inner);
    for news in untold {
        news.tell();
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn ring(&self) {
        let _ = rustix::io::write(&self.bell, &1_u64.to_ne_bytes());
    }

    fn tend(&self, mut timer: Timer) {
        let mut input = BytesMut::new();
        loop {
            let mut inner = self.lock();
            if inner.closing && inner.state.holds.is_empty() {
                inner.state.flush();
                return;
            }
            let until = timer.go_off_by(inner.state.alarm());
            let sleep = Sleep { until, until_writable: inner.state.flush() };
            inner.sleep = Some(sleep);
            let socket = inner.state.link.as_ref().map(|link| link.socket.clone());
            drop(inner);

            self.sleep(sleep, &timer, socket.as_deref());
            // Taken before the read, so that no timer fires while its answer lies in the socket.
            let now = Moment::now();
            let open = socket.is_some_and(|socket| socket.read(&mut input));

            let mut inner = self.lock();
            inner.sleep = None;
            if !inner.state.take_frames(now, &mut input) || !open {
                input = BytesMut::new();
                inner.state.disconnect(now);
            }
            inner.state.tick(now);
            tell(inner);
        }
    }

    fn sleep(&self, sleep: Sleep, timer: &Timer, socket: Option<&link::Socket>) {
        let mut wanted = PollFlags::IN;
        wanted.set(PollFlags::OUT, sleep.until_writable);
        let bell = PollFd::new(&self.bell, PollFlags::IN);
        let socket = socket.map_or(bell.clone(), |socket| PollFd::new(&socket.0, wanted));
        let mut watched = [bell, socket, PollFd::new(&timer.descriptor, PollFlags::IN)];
        let _ = poll(&mut watched, None);
        if !watched[0].revents().is_empty() {
            let _ = rustix::io::read(&self.bell, &mut [0; 8]);
        }
    }
}
