//! A proxy that acts as a longer wire: each chunk is late, and none waits for another's delay.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use crate::Outcome;

const ADDED: Duration = Duration::from_millis(1);
const CHUNKS_IN_FLIGHT: usize = 4096;

/// An empty chunk closes the connection.
type Chunk = (Instant, Arc<TcpStream>, Vec<u8>);

pub fn start(redis_port: u16) -> Outcome {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("{}", listener.local_addr()?.port());
    let (wire, far_end) = mpsc::sync_channel::<Chunk>(CHUNKS_IN_FLIGHT);
    thread::spawn(move || {
        for (due, redis, bytes) in far_end {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if bytes.is_empty() || (&*redis).write_all(&bytes).is_err() {
                let _ = redis.shutdown(Shutdown::Both);
            }
        }
    });
    thread::spawn(move || -> io::Result<()> {
        loop {
            let client = Arc::new(listener.accept()?.0);
            let redis = Arc::new(TcpStream::connect(("127.0.0.1", redis_port))?);
            client.set_nodelay(true).and(redis.set_nodelay(true))?;
            let (wire, asking, answering) = (wire.clone(), client.clone(), redis.clone());
            thread::spawn(move || io::copy(&mut &*answering, &mut &*client));
            thread::spawn(move || send_late(&asking, &redis, &wire));
        }
    });
    Ok(())
}

fn send_late(mut client: &TcpStream, redis: &Arc<TcpStream>, wire: &mpsc::SyncSender<Chunk>) {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let length = client.read(&mut buffer).unwrap_or(0);
        let chunk = (Instant::now() + ADDED, redis.clone(), buffer[..length].to_vec());
        if wire.send(chunk).is_err() || length == 0 {
            return;
        }
    }
}
