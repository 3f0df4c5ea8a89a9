//! Child processes, and ports for them.

use std::{
    mem,
    net::TcpListener,
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixListener},
    },
    process::{Child, Command, ExitStatus},
    thread,
    time::Duration,
};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};

use crate::eventually;

/// A child that is killed on drop.
pub struct Process(pub Child);

impl Process {
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        match command.spawn() {
            Ok(child) => Self(child),
            Err(error) => panic!("cannot start {command:?}: {error}; tests/run installs it"),
        }
    }

    pub fn signal(&mut self, signal: Signal) {
        // Once it is reaped, the pid may be another process's.
        if self.is_running() {
            kill_process(Pid::from_child(&self.0), signal).unwrap();
        }
    }

    pub fn pause(&mut self, time: Duration) {
        self.signal(Signal::STOP);
        thread::sleep(time);
        self.signal(Signal::CONT);
    }

    pub fn is_running(&mut self) -> bool {
        self.0.try_wait().unwrap().is_none()
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the process has ended", || !self.is_running());
        self.0.wait().unwrap()
    }

    pub fn kill(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A loopback port that stays this process's, so that a server can restart on it.
///
/// It lies below the ephemeral range, where no outgoing connection takes it, and an abstract socket
/// named after it keeps other test processes off.
pub fn free_port() -> u16 {
    loop {
        let port = rand::random_range(10_000..30_000);
        let name = SocketAddr::from_abstract_name(format!("sidelock-test-port-{port}")).unwrap();
        if let Ok(reservation) = UnixListener::bind_addr(&name)
            && TcpListener::bind(("127.0.0.1", port)).is_ok()
        {
            mem::forget(reservation);
            return port;
        }
    }
}
