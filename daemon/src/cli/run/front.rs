//! The process that the user started.

use std::{io, process::ExitCode};

use libc::{SI_KERNEL, SIGCHLD, SIGINT, SIGQUIT};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::{
    iterator::{SignalsInfo, exfiltrator::WithRawSiginfo},
    low_level::emulate_default_handler,
};

use super::{
    system::signals_to_handle,
    tree::{Tree, exit_code},
};

pub fn attend(supervisor: Pid, tree: &Tree) -> io::Result<ExitCode> {
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(signals_to_handle())?;
    let mut interrupted = false;
    let status = loop {
        let status = tree.reap(supervisor);
        for info in if status.is_some() { signals.pending() } else { signals.wait() } {
            match (info.si_signo, Signal::from_named_raw(info.si_signo)) {
                // Typed at the terminal, which has sent it to the command too.
                (SIGINT | SIGQUIT, _) if info.si_code == SI_KERNEL => interrupted = true,
                (number, Some(signal)) if number != SIGCHLD && status.is_none() => {
                    let _ = kill_process(supervisor, signal);
                }
                _ => {}
            }
        }
        if let Some(status) = status {
            break status;
        }
    };
    if status.signaled() {
        // Nothing watches the lock any more, so there is no time for SIGTERM.
        tree.kill();
    }
    let code = exit_code(status);
    if interrupted && i32::from(code) == 128 + SIGINT {
        // A shell ends its script on Ctrl-C only if the job died of it.
        emulate_default_handler(SIGINT)?;
    }
    Ok(code.into())
}
