//! A client that says exactly what a test tells it to.

use std::{
    collections::VecDeque,
    io::{Read, Write},
    os::unix::net::UnixStream,
    path::Path,
};

use serde_json::{Value, json};

use crate::PATIENCE;

pub fn frame(message: &Value) -> Vec<u8> {
    let body = rmp_serde::to_vec(message).unwrap();
    [&(body.len() as u32).to_be_bytes(), &body[..]].concat()
}

pub struct Wire {
    pub stream: UnixStream,
    last_id: u64,
    unclaimed: VecDeque<Value>,
}

impl Wire {
    pub fn connect(socket: &Path) -> Self {
        let stream = UnixStream::connect(socket).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self { stream, last_id: 0, unclaimed: VecDeque::new() }
    }

    /// Numbers the request, sends it and returns its id.
    pub fn send(&mut self, mut request: Value) -> u64 {
        self.last_id += 1;
        request["id"] = self.last_id.into();
        self.stream.write_all(&frame(&request)).unwrap();
        self.last_id
    }

    #[track_caller]
    pub fn call(&mut self, request: Value) -> Value {
        let id = self.send(request);
        self.reply(id)
    }

    /// Tries the keys once, and returns the reply.
    #[track_caller]
    pub fn try_keys(&mut self, keys: &[&str]) -> Value {
        self.call(json!({"op": "acquire", "keys": keys}))
    }

    /// Waits for the keys, and returns the grant's reply.
    #[track_caller]
    pub fn hold(&mut self, keys: &[&str]) -> Value {
        let reply = self.call(json!({"op": "acquire", "keys": keys, "wait_ms": -1}));
        assert_eq!(reply["ok"], true, "{reply}");
        reply
    }

    #[track_caller]
    pub fn release(&mut self, granted: &Value) -> Value {
        self.call(json!({"op": "release", "grant": granted["grant"]}))
    }

    pub fn status(&mut self) -> Value {
        self.call(json!({"op": "status"}))
    }

    #[track_caller]
    pub fn reply(&mut self, id: u64) -> Value {
        self.find(|message| message["id"] == id)
    }

    #[track_caller]
    pub fn event(&mut self) -> Value {
        self.find(|message| message["event"].is_string())
    }

    /// The next frame on the socket, or `None` at its end. `bin` values become arrays.
    #[track_caller]
    pub fn read(&mut self) -> Option<Value> {
        let mut length = [0; 4];
        if self.stream.read(&mut length[..1]).expect("the daemon sent nothing") == 0 {
            return None;
        }
        self.stream.read_exact(&mut length[1..]).unwrap();
        let mut body = vec![0; u32::from_be_bytes(length) as usize];
        self.stream.read_exact(&mut body).unwrap();
        Some(serde_json::to_value(rmpv::decode::read_value(&mut &body[..]).unwrap()).unwrap())
    }

    #[track_caller]
    fn find(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        if let Some(index) = self.unclaimed.iter().position(&wanted) {
            return self.unclaimed.remove(index).unwrap();
        }
        loop {
            match self.read().expect("the daemon closed the connection") {
                message if wanted(&message) => return message,
                message => self.unclaimed.push_back(message),
            }
        }
    }
}
