//! One connection: its socket, what is yet to be written, and what is yet to be answered.

use std::{
    collections::HashMap,
    io,
    mem::MaybeUninit,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::PathBuf,
    sync::Arc,
};

use bytes::{Buf, BytesMut};
use rustix::{
    io::Errno,
    net::{self, AddressFamily, SendFlags, Shutdown, SocketAddrUnix, SocketFlags, SocketType},
};
use sidelock_protocol::{GrantId, Moment, Release, Request, RequestId, encode_request};

use super::HoldId;
use crate::Error;

const READ_BYTES: usize = 64 << 10;
/// Unwritten bytes at which new requests are refused.
const MAX_BACKLOG_BYTES: usize = 16 << 20;

pub type ConnectHook = Box<dyn FnMut(BorrowedFd<'_>) + Send>;

/// Where the daemon is, and how to greet it.
pub struct Endpoint {
    pub path: PathBuf,
    address: SocketAddrUnix,
    hello: Request,
    on_connect: Option<ConnectHook>,
}

impl Endpoint {
    pub fn new(
        path: PathBuf,
        hello: Request,
        on_connect: Option<ConnectHook>,
    ) -> Result<Self, Error> {
        // Absolute, or a change of directory would move the client to another daemon.
        let address = std::path::absolute(&path)
            .and_then(|absolute| Ok(SocketAddrUnix::new(absolute)?))
            .map_err(|error| Error::Invalid(format!("{path:?} cannot be a socket: {error}")))?;
        Ok(Self { path, address, hello, on_connect })
    }

    pub fn connect(&mut self, now: Moment) -> Result<Link, Error> {
        let socket = self.open().map_err(|error| {
            let path = self.path.display();
            Error::Unavailable(match error.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => {
                    format!("no daemon at {path}; start one with `sidelock serve`")
                }
                _ => format!("cannot connect to the daemon at {path}: {error}"),
            })
        })?;
        if let Some(hook) = &mut self.on_connect {
            hook(socket.as_fd());
        }
        let mut link = Link {
            socket: Arc::new(Socket(socket)),
            welcomed: false,
            unanswered: HashMap::new(),
            grants: HashMap::new(),
            written: 0,
            output: BytesMut::new(),
            broken: false,
            last_id: 0,
        };
        link.send(now, &self.hello, Purpose::Hello)?;
        Ok(link)
    }

    /// Does not block, as `UnixStream::connect` would on the full backlog of a frozen daemon.
    fn open(&self) -> io::Result<OwnedFd> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
        net::connect(&socket, &self.address)?;
        Ok(socket)
    }
}

/// Each grant shares the socket that it came on, which so stays open until none needs it.
pub struct Socket(pub OwnedFd);

impl Socket {
    /// Appends all that has come. False once the daemon has closed its end.
    pub fn read(&self, input: &mut BytesMut) -> bool {
        let mut buffer = [MaybeUninit::uninit(); READ_BYTES];
        loop {
            match rustix::io::read(&self.0, &mut buffer) {
                Ok((bytes, room)) if !bytes.is_empty() => {
                    input.extend_from_slice(bytes);
                    if !room.is_empty() {
                        return true;
                    }
                }
                Err(Errno::AGAIN | Errno::INTR) => return true,
                _ => return false,
            }
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // A forked process may have a copy, which a mere close would leave connected.
        let _ = net::shutdown(&self.0, Shutdown::Both);
    }
}

/// What a request was sent for.
#[derive(Clone, Copy)]
pub enum Purpose {
    Hello,
    Acquire(HoldId),
    Resume(HoldId),
    Check(HoldId),
    Release(HoldId),
    /// Nobody needs the reply.
    Tidying,
}

pub struct Link {
    pub socket: Arc<Socket>,
    /// `hello` has been answered.
    pub welcomed: bool,
    /// Each with the moment that it was queued.
    pub unanswered: HashMap<RequestId, (Purpose, Moment)>,
    pub grants: HashMap<GrantId, HoldId>,
    /// Bytes that the socket has taken.
    pub written: u64,
    output: BytesMut,
    /// A write has failed. A stopping daemon still answers what it read, so reading goes on.
    broken: bool,
    last_id: u64,
}

impl Link {
    pub fn send(
        &mut self,
        now: Moment,
        request: &Request,
        purpose: Purpose,
    ) -> Result<RequestId, Error> {
        if matches!(purpose, Purpose::Acquire(_)) && self.output.len() > MAX_BACKLOG_BYTES {
            return Err(Error::Limit(format!(
                "over the limit of {MAX_BACKLOG_BYTES} bytes of requests that the daemon has not read"
            )));
        }
        self.last_id += 1;
        let id = RequestId(self.last_id);
        encode_request(id, request, &mut self.output)
            .map_err(|error| Error::Limit(error.to_string()))?;
        self.unanswered.insert(id, (purpose, now));
        Ok(id)
    }

    /// Returns where in the stream the frame starts.
    pub fn release(&mut self, now: Moment, grant: GrantId, waive: bool, purpose: Purpose) -> u64 {
        let offset = self.written + self.output.len() as u64;
        let release = Release { grant, waive_keep: waive.then_some(true) };
        // Too small to be refused.
        let _ = self.send(now, &Request::Release(release), purpose);
        self.grants.remove(&grant);
        offset
    }

    /// Writes what the socket takes. True if the rest must wait for room.
    pub fn flush(&mut self) -> bool {
        while !self.output.is_empty() && !self.broken {
            match net::send(&self.socket.0, &self.output, SendFlags::NOSIGNAL) {
                Ok(count) => {
                    self.output.advance(count);
                    self.written += count as u64;
                }
                Err(Errno::PIPE | Errno::CONNRESET) => self.broken = true,
                Err(_) => return true,
            }
        }
        false
    }
}
