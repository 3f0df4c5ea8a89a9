//! Socket activation, readiness and the watchdog. Without systemd, none of it does anything.

use std::os::unix::net::UnixListener;

use listenfd::ListenFd;
use sd_notify::NotifyState;
use tokio::{task::spawn_blocking, time::sleep};
use tracing::warn;

use super::{Exit, Failure};

pub fn inherited_socket() -> Result<Option<UnixListener>, Failure> {
    let mut sockets = ListenFd::from_env();
    let wrong = |problem| {
        Exit::Config.because(format!(
            "cannot use what systemd passed: {problem}; give the socket unit one ListenStream= path"
        ))
    };
    match sockets.len() {
        0 | 1 => sockets.take_unix_listener(0).map_err(|error| wrong(error.to_string())),
        count => Err(wrong(format!("{count} sockets"))),
    }
}

/// Sends from another thread, because a busy systemd blocks the sender.
pub async fn notify(state: NotifyState<'static>) {
    if std::env::var_os("NOTIFY_SOCKET").is_some()
        && let Ok(Err(error)) = spawn_blocking(move || sd_notify::notify(&[state])).await
    {
        warn!("cannot notify systemd: {error}");
    }
}

/// Runs on the thread that renews the leases, so it falls silent when they would.
pub async fn feed_watchdog() {
    let Some(timeout) = sd_notify::watchdog_enabled() else {
        return;
    };
    loop {
        sleep(timeout / 3).await;
        notify(NotifyState::Watchdog).await;
    }
}
