//! An authority, and one certificate from it for both ends of a loopback connection.

use std::{path::PathBuf, process::Command};

use sidelock::store::StoreConfig;
use tempfile::TempDir;

pub struct Certificates {
    pub ca: PathBuf,
    pub cert: PathBuf,
    pub key: PathBuf,
    _folder: TempDir,
}

impl Certificates {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        for particulars in [
            "-subj /CN=authority -keyout ca.key -out ca.pem",
            "-subj /CN=loopback -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false",
        ] {
            let made = Command::new("openssl")
                .args("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '))
                .args(particulars.split(' '))
                .current_dir(&folder)
                .output()
                .unwrap();
            assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        }
        let [ca, cert, key] =
            ["ca.pem", "cert.pem", "key.pem"].map(|name| folder.path().join(name));
        Self { ca, cert, key, _folder: folder }
    }

    pub fn config(&self, url: String) -> StoreConfig {
        StoreConfig {
            ca_file: Some(self.ca.clone()),
            cert_file: Some(self.cert.clone()),
            key_file: Some(self.key.clone()),
            ..StoreConfig::new(url)
        }
    }
}
