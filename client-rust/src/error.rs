//! Why a request failed, and why a grant ended early.

use std::time::Duration;

use sidelock_protocol::{ErrorKind, Moment, Refusal};

/// The texts are for people, and may change.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Someone else has a key, and the wait ran out.
    #[error("{message}")]
    #[non_exhaustive]
    Busy { key: String, holder: String, message: String },
    /// The daemon or its store cannot be reached. Nothing was granted.
    #[error("{0}")]
    Unavailable(String),
    /// The grant ended before its release, so the work may have overlapped another holder's.
    #[error(transparent)]
    Lost(#[from] Loss),
    /// The request is wrong: a bad key, an unknown store, a lock kind that the store lacks.
    #[error("{0}")]
    Invalid(String),
    /// The daemon's rules keep this user from a key.
    #[error("{0}")]
    Denied(String),
    /// The request is over the limit that the text names.
    #[error("{0}")]
    Limit(String),
    /// Waiting could never end. The text spells out the cycle.
    #[error("{0}")]
    Deadlock(String),
}

impl Error {
    pub(crate) fn refused(refusal: Refusal) -> Self {
        let Refusal { error, message, key, holder, .. } = refusal;
        match error {
            ErrorKind::Busy => Self::Busy {
                key: key.map(|key| key.to_string()).unwrap_or_default(),
                holder: holder.unwrap_or_default(),
                message,
            },
            ErrorKind::Lost => Self::Lost(Loss::new(message, Moment::BOOT)),
            ErrorKind::Invalid => Self::Invalid(message),
            ErrorKind::Denied => Self::Denied(message),
            ErrorKind::Limit => Self::Limit(message),
            ErrorKind::Deadlock => Self::Deadlock(message),
            _ => Self::Unavailable(message),
        }
    }
}

/// The end of a grant before its release. Stop the work, then drop the guard.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Loss {
    message: String,
    stop_by: Moment,
}

impl Loss {
    pub(crate) fn new(message: String, stop_by: Moment) -> Self {
        Self { message, stop_by }
    }

    /// What is left of the time to stop. Others are kept out until it ends, unless the store
    /// itself has dropped the key or, being the embedded one, has died with its daemon.
    pub fn grace(&self) -> Duration {
        self.stop_by.since(Moment::now())
    }
}
