//! Where the daemon listens when nobody says.

use std::{
    env, fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

const SYSTEM_FOLDER: &str = "/run/sidelock";
const FILE_NAME: &str = "sidelock.sock";

/// `$SIDELOCK_SOCKET`, else the system's socket where its folder exists, else this user's own.
///
/// Fails if the folder in `/tmp` belongs to another user, who could pose as the daemon.
pub fn default_socket() -> io::Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    if let Some(path) = variable("SIDELOCK_SOCKET") {
        return Ok(path.into());
    }
    if Path::new(SYSTEM_FOLDER).is_dir() {
        return Ok(Path::new(SYSTEM_FOLDER).join(FILE_NAME));
    }
    if let Some(folder) = variable("XDG_RUNTIME_DIR") {
        return Ok(Path::new(&folder).join("sidelock").join(FILE_NAME));
    }
    let uid = rustix::process::geteuid().as_raw();
    let folder = PathBuf::from(format!("/tmp/sidelock-{uid}"));
    match fs::symlink_metadata(&folder) {
        Ok(found) if found.uid() != uid => Err(io::Error::new(
            io::ErrorKind::PermissionDenied,
            format!("{} belongs to another user; set SIDELOCK_SOCKET", folder.display()),
        )),
        _ => Ok(folder.join(FILE_NAME)),
    }
}
