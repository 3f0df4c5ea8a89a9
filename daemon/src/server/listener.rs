//! The socket file: made safely, replaced when stale, and never taken from a live daemon.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io,
    os::unix::{
        fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt},
        net::UnixListener,
    },
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use rustix::{
    fs::{FlockOperation, OFlags, flock},
    io::Errno,
    net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType},
};

use super::ServeError;
use crate::settings::Settings;

/// The kernel cuts it down to its own limit.
const BACKLOG: i32 = 65_535;

/// How long a new daemon waits for one that has closed its socket and is finishing its stop.
const HANDOVER: Duration = Duration::from_secs(10);

pub struct Listener {
    pub(super) socket: UnixListener,
    /// `None` if the socket is another process's to keep.
    pub(super) file: Option<SocketFile>,
}

pub(super) struct SocketFile {
    path: PathBuf,
    /// Held until the daemon exits, so that two daemons cannot both find the socket stale.
    _lock: File,
}

impl Listener {
    pub fn inherited(socket: UnixListener) -> Self {
        Self { socket, file: None }
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

pub fn bind(settings: &Settings) -> Result<Listener, ServeError> {
    let path = &settings.socket;
    let failed = |source| ServeError::Socket { path: path.clone(), source };
    let address = SocketAddrUnix::new(path)
        .map_err(|_| failed(io::Error::other("a socket's path may have 108 bytes at most")))?;
    make_folder(path).map_err(failed)?;
    let lock = lock_out_others(path, &address).map_err(failed)?;
    let lock = lock.ok_or_else(|| ServeError::AlreadyRunning(path.clone()))?;
    let socket = listen(path, &address, settings.socket_mode).map_err(failed)?;
    Ok(Listener { socket, file: Some(SocketFile { path: path.clone(), _lock: lock }) })
}

fn make_folder(socket: &Path) -> io::Result<()> {
    let folder = socket.parent().unwrap_or(socket);
    let uid = rustix::process::geteuid().as_raw();
    let private = folder.ends_with(format!("sidelock-{uid}"));
    DirBuilder::new().recursive(true).mode(if private { 0o700 } else { 0o755 }).create(folder)?;
    if private && fs::symlink_metadata(folder)?.uid() != uid {
        return Err(io::Error::other("its folder belongs to another user"));
    }
    Ok(())
}

/// `None` if another daemon has the socket.
fn lock_out_others(socket: &Path, address: &SocketAddrUnix) -> io::Result<Option<File>> {
    let mut path = socket.as_os_str().to_owned();
    path.push(".lock");
    let no_follow = OFlags::NOFOLLOW.bits() as i32;
    let lock =
        File::options().create(true).append(true).mode(0o600).custom_flags(no_follow).open(path)?;
    let deadline = Instant::now() + HANDOVER;
    loop {
        let locked = match flock(&lock, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::WOULDBLOCK) => false,
            outcome => outcome.map(|()| true)?,
        };
        if is_listening(address)? || (!locked && Instant::now() >= deadline) {
            return Ok(None);
        }
        if locked {
            return Ok(Some(lock));
        }
        thread::sleep(Duration::from_millis(10));
    }
}

fn new_socket() -> io::Result<std::os::fd::OwnedFd> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    Ok(net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?)
}

fn is_listening(address: &SocketAddrUnix) -> io::Result<bool> {
    match net::connect(new_socket()?, address) {
        // A full backlog is a daemon too, if a frozen one.
        Ok(()) | Err(Errno::AGAIN) => Ok(true),
        Err(Errno::NOENT | Errno::CONNREFUSED) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

fn listen(path: &Path, address: &SocketAddrUnix, mode: u32) -> io::Result<UnixListener> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.file_type().is_socket() => fs::remove_file(path)?,
        Ok(_) => return Err(io::Error::other("something that is not a socket is there")),
        Err(_) => {}
    }
    let socket = new_socket()?;
    net::bind(&socket, address)?;
    // Nobody can connect before `listen`, so the mode is never wider than this.
    fs::set_permissions(path, Permissions::from_mode(mode))?;
    net::listen(&socket, BACKLOG)?;
    Ok(socket.into())
}
