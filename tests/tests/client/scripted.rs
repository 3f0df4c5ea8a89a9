//! The rules of a restart that turn on the order of frames, against a daemon that the test plays.

use std::{
    io::{ErrorKind, Read, Write},
    net::Shutdown,
    os::unix::net::{UnixListener, UnixStream},
    thread::{self, JoinHandle},
    time::Duration,
};

use serde_json::{Value, json};
use sidelock_client::{Client, Error, Guard};
use sidelock_tests::{PATIENCE, eventually, frame};
use tempfile::TempDir;

const LONG_MS: u64 = 600_000;

struct Stage {
    listener: UnixListener,
    client: Client,
    _folder: TempDir,
}

impl Stage {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let socket = folder.path().join("socket");
        let listener = UnixListener::bind(&socket).unwrap();
        listener.set_nonblocking(true).unwrap();
        let client = Client::builder().socket(socket).build().unwrap();
        Self { listener, client, _folder: folder }
    }

    fn request(&self, key: &str) -> JoinHandle<Result<Guard, Error>> {
        let request = self.client.lock([key]).wait(Duration::from_millis(LONG_MS));
        thread::spawn(|| request.blocking())
    }

    fn accept(&self) -> Peer {
        let mut accepted = None;
        eventually("the client connects", || {
            accepted = self.listener.accept().ok();
            accepted.is_some()
        });
        let mut peer = Peer(accepted.unwrap().0);
        peer.0.set_read_timeout(Some(PATIENCE)).unwrap();
        peer.expect("hello");
        peer
    }

    fn welcome(&self) -> Peer {
        let mut peer = self.accept();
        peer.send(json!({"id": 1, "ok": true, "version": 1, "scope": "cluster"}));
        peer
    }

    /// A guard on `a`, and the connection that it came on.
    fn hold(&self, valid_ms: u64) -> (Guard, Peer) {
        let request = self.request("a");
        let mut peer = self.welcome();
        let acquire = peer.expect("acquire");
        peer.grant(&acquire, 7, valid_ms);
        (request.join().unwrap().unwrap(), peer)
    }
}

struct Peer(UnixStream);

impl Peer {
    #[track_caller]
    fn expect(&mut self, op: &str) -> Value {
        let mut length = [0; 4];
        self.0.read_exact(&mut length).unwrap();
        let mut body = (&self.0).take(u32::from_be_bytes(length).into());
        let request = serde_json::to_value(rmpv::decode::read_value(&mut body).unwrap()).unwrap();
        assert_eq!(request["op"], op, "{request}");
        request
    }

    fn send(&mut self, message: Value) {
        self.0.write_all(&frame(&message)).unwrap();
    }

    fn grant(&mut self, request: &Value, grant: u64, valid_ms: u64) {
        self.send(json!({
            "id": request["id"], "ok": true, "grant": grant, "ticket": "t", "grace_ms": 100,
            "tokens": {request["keys"][0].as_str().unwrap(): 5}, "valid_ms": valid_ms,
        }));
    }

    fn is_open(&mut self) -> bool {
        self.0.set_nonblocking(true).unwrap();
        let rest = self.0.read_to_end(&mut Vec::new());
        rest.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}

#[test]
fn resumes_go_first_and_waits_follow_with_the_time_that_is_left() {
    let stage = Stage::new();
    let _earlier = stage.request("b");
    let mut old = stage.welcome();
    old.expect("acquire");
    let (later, acquire) = (stage.request("a"), old.expect("acquire"));
    old.grant(&acquire, 7, LONG_MS);
    let _guard = later.join().unwrap().unwrap();

    drop(old);

    let mut new = stage.welcome();
    assert_eq!(new.expect("resume")["keys"], json!(["a"]));
    assert!(new.expect("acquire")["wait_ms"].as_u64().unwrap() < LONG_MS);
}

#[test]
fn the_old_socket_stays_open_until_its_grant_is_resumed() {
    let stage = Stage::new();
    let (_guard, mut old) = stage.hold(LONG_MS);

    old.0.shutdown(Shutdown::Write).unwrap();

    let mut new = stage.welcome();
    let resume = new.expect("resume");
    assert!(old.is_open());
    new.grant(&resume, 1, LONG_MS);
    eventually("the old socket closes", || !old.is_open());
}

#[test]
fn a_grant_whose_release_was_written_is_never_resumed() {
    let stage = Stage::new();
    let (guard, mut old) = stage.hold(LONG_MS);
    let release = thread::spawn(|| guard.release_blocking());
    old.expect("release");

    drop(old);

    release.join().unwrap().unwrap();
    let _next = stage.request("b");
    stage.welcome().expect("acquire");
}

#[test]
fn a_grant_whose_release_could_not_be_written_is_resumed_and_then_released() {
    let stage = Stage::new();
    let (guard, old) = stage.hold(LONG_MS);
    old.0.shutdown(Shutdown::Read).unwrap();

    drop(guard);
    drop(old);

    let mut new = stage.welcome();
    let resume = new.expect("resume");
    new.grant(&resume, 1, LONG_MS);
    assert_eq!(new.expect("release")["grant"], 1);
}

#[test]
fn a_resume_that_is_answered_after_the_loss_is_released_and_revives_nothing() {
    let stage = Stage::new();
    let (guard, mut old) = stage.hold(2000);
    old.0.shutdown(Shutdown::Write).unwrap();
    let mut new = stage.welcome();
    let resume = new.expect("resume");
    guard.lost_blocking();
    assert!(old.is_open());

    new.grant(&resume, 1, LONG_MS);

    eventually("the reply is read", || !old.is_open());
    assert!(!guard.is_valid());
    drop(guard);
    assert_eq!(new.expect("release")["grant"], 1);
}

#[test]
fn a_grant_that_is_stale_on_arrival_is_not_handed_out_until_the_daemon_vouches_for_it() {
    for (valid_ms, is_granted) in [(LONG_MS, true), (0, false)] {
        let stage = Stage::new();
        let request = stage.request("a");
        let mut peer = stage.welcome();
        let acquire = peer.expect("acquire");
        peer.send(json!({"event": "from a newer daemon"}));
        peer.grant(&acquire, 7, 0);

        let check = peer.expect("check");
        peer.send(json!({"id": check["id"], "ok": true, "valid_ms": [valid_ms]}));

        assert_eq!(request.join().unwrap().is_ok(), is_granted);
        assert_eq!(peer.expect("release")["grant"], 7);
    }
}

#[test]
fn a_connection_that_is_turned_away_fails_its_requests_with_the_reason() {
    let stage = Stage::new();
    let request = stage.request("a");

    stage.accept().send(json!({"id": 0, "ok": false, "error": "limit", "message": "too many"}));

    assert!(matches!(request.join().unwrap(), Err(Error::Limit(why)) if why == "too many"));
}
