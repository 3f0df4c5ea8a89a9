//! The chain of `#[lock_order]` calls that the running code is inside.
//!
//! A call re-enters what its callers hold, without asking the daemon. Sharing one owner would not
//! do: two futures joined inside a locked function would then re-enter each other's keys.

use std::{
    cell::RefCell,
    iter,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use sidelock_protocol::{Mode, Token};

use crate::{Client, Guard};

thread_local! {
    static CURRENT: RefCell<Option<Arc<Frame>>> = const { RefCell::new(None) };
}

/// The fencing token of `key`, if this code runs inside a `#[lock_order]` call that took it.
///
/// A spawned task or thread is not inside the call that spawned it.
pub fn current_token(key: &str) -> Option<Token> {
    Frame::current()?.chain().find_map(|frame| frame.guard.as_ref()?.token_of(key))
}

/// Where and how keys are held.
pub struct Terms {
    pub client: Client,
    pub store: Option<&'static str>,
    pub mode: Mode,
}

pub struct Frame {
    pub guard: Option<Guard>,
    pub terms: Terms,
    pub owner: u64,
    caller: Option<Arc<Frame>>,
    /// A callee has this frame's owner, which lets the daemon see deadlocks through nested calls.
    /// Callees that run beside that one are owners of their own.
    owner_is_lent: AtomicBool,
}

impl Frame {
    pub fn new(terms: Terms) -> Self {
        static LAST_OWNER: AtomicU64 = AtomicU64::new(0);

        let caller = Self::current();
        let owner = match &caller {
            Some(caller) if !caller.owner_is_lent.swap(true, Ordering::AcqRel) => caller.owner,
            _ => LAST_OWNER.fetch_add(1, Ordering::Relaxed) + 1,
        };
        Self { guard: None, terms, owner, caller, owner_is_lent: AtomicBool::new(false) }
    }

    fn current() -> Option<Arc<Self>> {
        CURRENT.with_borrow(Clone::clone)
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |frame| frame.caller.as_deref())
    }

    /// The guard of this call or a caller that holds `key` at least as strictly as this call asks.
    pub fn guard_of(&self, key: &str) -> Option<&Guard> {
        let wanted = &self.terms;
        let covering = self.chain().filter(|Self { terms: held, .. }| {
            Arc::ptr_eq(&held.client.session, &wanted.client.session)
                && held.store == wanted.store
                && (held.mode == Mode::Exclusive || held.mode == wanted.mode)
        });
        covering
            .filter_map(|frame| frame.guard.as_ref())
            .find(|guard| guard.token_of(key).is_some())
    }

    pub fn run<T>(self: &Arc<Self>, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Arc<Frame>>);

        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }

        let _restore = Restore(CURRENT.replace(Some(self.clone())));
        work()
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        // Released first, or the next callee with this owner could re-enter it.
        self.guard = None;
        if let Some(caller) = self.caller.as_ref().filter(|caller| caller.owner == self.owner) {
            caller.owner_is_lent.store(false, Ordering::Release);
        }
    }
}
