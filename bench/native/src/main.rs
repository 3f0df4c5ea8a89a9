//! The parts of the benchmark that run outside the JVM. The Java harness starts them and reads
//! what they print.

mod cycles;
mod delay;
mod relay;

use std::{error::Error, io, path::PathBuf, time::Duration};

use clap::Parser;
use sidelock_client::Client;

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

#[derive(Parser)]
enum Cli {
    /// Locks and unlocks fresh keys; prints cycles a second, and the median in microseconds.
    Cycles { socket: PathBuf, tasks: usize, millis: u64 },
    /// Listens on a Unix socket, says so, and passes locks and unlocks on to Redis.
    Relay { socket: PathBuf, redis_port: u16 },
    /// Prints a loopback port that reaches Redis one millisecond late.
    Delay { redis_port: u16 },
    /// Takes a key, says so, and holds it.
    Hold { socket: PathBuf, key: String },
}

fn main() -> Outcome {
    match Cli::parse() {
        Cli::Cycles { socket, tasks, millis } => {
            cycles::run(socket, tasks, Duration::from_millis(millis))
        }
        Cli::Relay { socket, redis_port } => {
            relay::start(&socket, redis_port).and_then(|()| outlast_harness())
        }
        Cli::Delay { redis_port } => delay::start(redis_port).and_then(|()| outlast_harness()),
        Cli::Hold { socket, key } => {
            let client = Client::builder().socket(socket).build()?;
            let _guard = client.lock([key]).wait(Duration::MAX).blocking()?;
            println!("held");
            outlast_harness()
        }
    }
}

/// Returns when the harness has ended, however it did.
fn outlast_harness() -> Outcome {
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}
