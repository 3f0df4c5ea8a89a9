//! The hops of a cycle with no work in them, made with plain blocking calls.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    os::unix::net::UnixStream,
    thread,
    time::{Duration, Instant},
};

use crate::{Outcome, median_micros};

pub fn run(redis_port: u16, length: Duration) -> Outcome {
    let (mut app, daemon) = UnixStream::pair()?;
    let redis = TcpStream::connect(("127.0.0.1", redis_port))?;
    redis.set_nodelay(true)?;
    thread::spawn(move || relay(daemon, redis));
    let (end, mut times) = (Instant::now() + length, Vec::new());
    while let Some(start) = Some(Instant::now()).filter(|&now| now < end) {
        for _ in ["lock", "unlock"] {
            app.write_all(&[0])?;
            app.read_exact(&mut [0])?;
        }
        times.push(start.elapsed());
    }
    println!("{}", median_micros(times));
    Ok(())
}

fn relay(mut app: UnixStream, mut redis: TcpStream) -> io::Result<()> {
    loop {
        app.read_exact(&mut [0])?;
        redis.write_all(b"PING\r\n")?;
        redis.read_exact(&mut [0; b"+PONG\r\n".len()])?;
        app.write_all(&[0])?;
    }
}
