//! The least that a daemon could do: for each byte it pings Redis, and then answers with a byte.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    os::unix::net::{UnixListener, UnixStream},
    path::Path,
    thread,
};

use crate::Outcome;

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

fn relay(mut app: UnixStream, redis_port: u16) -> io::Result<()> {
    let mut redis = TcpStream::connect(("127.0.0.1", redis_port))?;
    redis.set_nodelay(true)?;
    loop {
        app.read_exact(&mut [0])?;
        redis.write_all(b"PING\r\n")?;
        redis.read_exact(&mut [0; b"+PONG\r\n".len()])?;
        app.write_all(&[0])?;
    }
}
