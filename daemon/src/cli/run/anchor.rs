//! Keeps the supervisor's sockets open for as long as the front lives.
//!
//! A descriptor that is sent and not yet received is still open. So the supervisor sends each of
//! its sockets down a socket pair, whose far end the front merely has.

use std::{
    io::{self, IoSlice},
    mem::MaybeUninit,
    os::{fd::BorrowedFd, unix::net::UnixDatagram},
};

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

/// The grant is on one of the latest connections. A datagram socket queues ten messages.
const SOCKETS_KEPT: usize = 8;

pub struct Anchor {
    near: UnixDatagram,
    far: UnixDatagram,
    kept: usize,
}

impl Anchor {
    pub fn new() -> io::Result<Self> {
        let (near, far) = UnixDatagram::pair()?;
        Ok(Self { near, far, kept: 0 })
    }

    pub fn keep_open(&mut self, socket: BorrowedFd<'_>) {
        // Receiving with no room for the descriptor closes it.
        if self.kept == SOCKETS_KEPT && self.far.recv(&mut [0]).is_ok() {
            self.kept -= 1;
        }
        let sockets = [socket];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut rights = SendAncillaryBuffer::new(&mut space);
        rights.push(SendAncillaryMessage::ScmRights(&sockets));
        if sendmsg(&self.near, &[IoSlice::new(&[0])], &mut rights, SendFlags::DONTWAIT).is_ok() {
            self.kept += 1;
        }
    }
}
