//! The least that a daemon could do: it has Redis take and free keys in Redisson's layout, with no
//! token, renewal, queue or check for lost data. A request is a verb's byte and a key's eight.

use std::{
    io::{Read, Write},
    os::unix::net::{UnixListener, UnixStream},
    path::Path,
    thread,
};

use redis::{Client, Script};

use crate::Outcome;

const LOCK: &str = "
    if redis.call('EXISTS', KEYS[1]) == 1 then return 0 end
    redis.call('HSET', KEYS[1], 'holder', '1')
    return redis.call('PEXPIRE', KEYS[1], '30000')";
const UNLOCK: &str = "
    if redis.call('HDEL', KEYS[1], 'holder') == 0 then return 0 end
    redis.call('PUBLISH', KEYS[1], '0')
    return 1";

pub fn start(socket: &Path, redis_port: u16) -> Outcome {
    let listener = UnixListener::bind(socket)?;
    println!("listening");
    thread::spawn(move || {
        for app in listener.incoming() {
            thread::spawn(move || relay(app?, redis_port));
        }
    });
    Ok(())
}

fn relay(mut app: UnixStream, redis_port: u16) -> Outcome {
    let mut redis = Client::open(("127.0.0.1", redis_port))?.get_connection()?;
    let (lock, unlock) = (Script::new(LOCK), Script::new(UNLOCK));
    let mut request = [0; 9];
    loop {
        app.read_exact(&mut request)?;
        let script = if request[0] == b'L' { &lock } else { &unlock };
        let has_worked: u8 = script.key(&request[1..]).invoke(&mut redis)?;
        app.write_all(&[has_worked])?;
    }
}
