//! One claim, and the stages of its life.

use std::{mem, time::Duration};

use sidelock_protocol::{Key, Mode, Moment};

use super::{
    packer::{Item, Word},
    step::Verb,
    terms::millis,
};
use crate::{
    claim::ClientId,
    rare::{Rare, Usual},
    store::redis::layout::Mark,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Asking {
        word: Word,
        is_sent: bool,
    },
    /// It has been told to wait. Unless the server was recovering, it has a place in the queue.
    Waiting {
        word: Word,
    },
    /// One that is no longer wanted is released as soon as it is ours.
    Resuming {
        is_wanted: bool,
    },
    Held {
        is_renewing: bool,
    },
    Releasing(Release),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Release {
    /// Otherwise it may hold the key, have a place in its queue, or neither.
    pub was_held: bool,
    /// The table has yet to hear `Released`.
    pub is_owed: bool,
    /// An earlier try may have worked, or the server forgot it, so its absence proves nothing.
    pub may_be_gone: bool,
    /// Later claims on the key may have overtaken it.
    pub is_late: bool,
    /// It repeats a release that the server may have forgotten.
    pub is_repeat: bool,
}

/// What a claim that is exclusive, held and not kept has no need of.
#[derive(Clone, PartialEq)]
struct Particulars {
    mode: Mode,
    /// When the present stage has gone on too long without an answer.
    deadline: Moment,
    keep_until: Moment,
    /// It is to end at `keep_until`, and no later.
    is_final: bool,
}

impl Usual for Particulars {
    const USUAL: &Self = &Self {
        mode: Mode::Exclusive,
        deadline: Moment::NEVER,
        keep_until: Moment::BOOT,
        is_final: false,
    };
}

pub struct Claim {
    key: Key,
    mark: Mark,
    client: ClientId,
    stage: Stage,
    stamp: u64,
    /// Until when nobody else can have had the key, by this host's clock.
    safe_until: Moment,
    /// Redis has had it in the present generation.
    is_confirmed: bool,
    rare: Rare<Particulars>,
}

const _: () = assert!(size_of::<Claim>() <= 64, "each held key takes one");

impl Claim {
    pub fn new(key: Key, mark: Mark, mode: Mode, client: ClientId) -> Self {
        Self {
            key,
            mark,
            client,
            stage: Stage::Releasing(Release::default()),
            stamp: 0,
            safe_until: Moment::BOOT,
            is_confirmed: false,
            rare: Rare::new(Particulars { mode, ..*Particulars::USUAL }),
        }
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    pub fn mark(&self) -> Mark {
        self.mark
    }

    pub fn mode(&self) -> Mode {
        self.rare.mode
    }

    pub fn client(&self) -> ClientId {
        self.client
    }

    pub fn stage(&self) -> Stage {
        self.stage
    }

    pub fn stage_mut(&mut self) -> &mut Stage {
        &mut self.stage
    }

    pub fn enter(&mut self, stage: Stage, deadline: Moment) {
        self.stage = stage;
        self.rare.change(|it| it.deadline = deadline);
    }

    pub fn is_overdue(&self, now: Moment) -> bool {
        self.rare.deadline <= now
    }

    /// Whatever it left in Redis has ended by itself.
    pub fn has_run_out(&self, now: Moment, lease: Duration) -> bool {
        (self.rare.deadline + lease).max(self.rare.keep_until) <= now
    }

    pub fn verb(&self) -> Verb {
        match self.stage {
            Stage::Asking { .. } | Stage::Waiting { .. } => Verb::Claim,
            Stage::Resuming { .. } => Verb::Resume,
            Stage::Held { .. } => Verb::Renew,
            Stage::Releasing(_) => Verb::Release,
        }
    }

    /// True if it is held and no renewal was on its way.
    pub fn starts_renewing(&mut self) -> bool {
        match &mut self.stage {
            Stage::Held { is_renewing } => !mem::replace(is_renewing, true),
            _ => false,
        }
    }

    pub fn set_stamp(&mut self, stamp: u64) {
        self.stamp = stamp;
    }

    pub fn stamp(&self) -> u64 {
        self.stamp
    }

    pub fn confirm(&mut self, safe_until: Moment) {
        self.outlasts(safe_until);
        self.is_confirmed = true;
    }

    /// Redis may have forgotten it, or a release of it may have worked.
    pub fn begin_generation(&mut self) {
        self.is_confirmed = false;
        if let Stage::Releasing(release) = &mut self.stage {
            release.may_be_gone = true;
        }
    }

    /// Nobody else can have the key before then.
    pub fn outlasts(&mut self, until: Moment) {
        self.safe_until = self.safe_until.max(until);
    }

    pub fn keep(&mut self, until: Moment) {
        self.rare.change(|it| it.keep_until = it.keep_until.max(until));
    }

    pub fn end_at(&mut self, moment: Moment) {
        self.rare.change(|it| (it.keep_until, it.is_final) = (moment, true));
    }

    pub fn is_final(&self) -> bool {
        self.rare.is_final
    }

    pub fn is_safe(&self, now: Moment) -> bool {
        now < self.safe_until
    }

    fn may_be_put_back(&self, now: Moment) -> bool {
        self.is_safe(now) && !(self.rare.is_final && self.rare.keep_until <= now)
    }

    /// A recovery must wait for it.
    pub fn needs_confirming(&self, now: Moment) -> bool {
        match self.stage {
            Stage::Held { .. } | Stage::Resuming { is_wanted: true } => {
                !self.is_confirmed && self.may_be_put_back(now)
            }
            Stage::Releasing(release) => release.is_repeat,
            _ => false,
        }
    }

    pub fn item<'a>(&'a self, now: Moment, lease: Duration, old_field: &'a str) -> Item<'a> {
        let (word, is_new) = match self.stage {
            Stage::Asking { word, .. } => (word, true),
            Stage::Waiting { word } => (word, false),
            Stage::Releasing(Release { was_held: true, .. }) => (Word::Release, false),
            Stage::Releasing(Release { is_repeat: true, .. }) => (Word::LeaveAgain, false),
            _ => (Word::Leave, false),
        };
        let kept = self.rare.keep_until.since(now);
        let life_ms = match self.rare.is_final {
            true => -(millis(kept).max(1) as i64),
            false => millis(kept.max(lease)) as i64,
        };
        let stamp = self.may_be_put_back(now).then_some(self.stamp);
        let (mark, mode) = (&self.mark, self.mode());
        Item { key: self.key.as_str(), mark, mode, word, is_new, life_ms, stamp, old_field }
    }
}
