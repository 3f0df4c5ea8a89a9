//! Failures as they travel.

use serde::{Deserialize, Serialize};

/// The stable word of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    Busy,
    Unavailable,
    Lost,
    Invalid,
    Denied,
    Limit,
    Deadlock,
    Cancelled,
    /// A word from a newer daemon.
    #[serde(other)]
    Other,
}

impl ErrorKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Busy => "busy",
            Self::Unavailable => "unavailable",
            Self::Lost => "lost",
            Self::Invalid => "invalid",
            Self::Denied => "denied",
            Self::Limit => "limit",
            Self::Deadlock => "deadlock",
            Self::Cancelled => "cancelled",
            Self::Other => "other",
        }
    }

    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { error: self, message: message.into(), key: None, holder: None }
    }
}

/// The body of a reply with `ok: false`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Refusal {
    pub error: ErrorKind,
    pub message: String,
    /// With `busy`: the key that was in the way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<crate::Key>,
    /// With `busy`: who has that key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder: Option<String>,
}
