//! How a subcommand fails.

use std::process::ExitCode;

use sidelock_protocol::{ErrorKind, Refusal};

use crate::{config::ConfigError, server::ServeError, text::escaped};

/// Exit codes, as in sysexits.h.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Usage = 64,
    Unavailable = 69,
    System = 71,
    CannotCreate = 73,
    Io = 74,
    TryAgain = 75,
    Protocol = 76,
    Denied = 77,
    Config = 78,
}

/// `message` says what happened and what to do, and is safe to print.
#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub message: String,
}

impl Exit {
    pub fn because(self, message: impl AsRef<str>) -> Failure {
        Failure { exit: self, message: escaped(message.as_ref()).to_string() }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let exit = match refusal.error {
            ErrorKind::Invalid => Exit::Usage,
            ErrorKind::Unavailable => Exit::Unavailable,
            ErrorKind::Denied => Exit::Denied,
            _ => Exit::TryAgain,
        };
        exit.because(refusal.message)
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Exit::Config.because(error.to_string())
    }
}

impl From<ServeError> for Failure {
    fn from(error: ServeError) -> Self {
        let exit = match error {
            ServeError::Store { .. } => Exit::Config,
            _ => Exit::CannotCreate,
        };
        exit.because(error.to_string())
    }
}
