//! The Rust client: blocking when alone, and async tasks on one thread otherwise.

use std::{
    path::PathBuf,
    process,
    time::{Duration, Instant},
};

use sidelock_client::Client;
use tokio::task::JoinSet;

use crate::Outcome;

pub fn run(socket: PathBuf, tasks: usize, length: Duration) -> Outcome {
    let client = Client::builder().socket(socket).build()?;
    let end = Instant::now() + length;
    let times = if tasks == 1 { alone(&client, end)? } else { together(client, tasks, end)? };
    println!("{} {}", times.len() as f64 / length.as_secs_f64(), median_micros(times));
    Ok(())
}

fn median_micros(mut times: Vec<Duration>) -> f64 {
    times.sort_unstable();
    times[times.len() / 2].as_secs_f64() * 1e6
}

fn fresh_key(task: usize, cycle: usize) -> [String; 1] {
    [format!("order:{}-{task}-{cycle}", process::id())]
}

fn alone(client: &Client, end: Instant) -> Outcome<Vec<Duration>> {
    let mut times = Vec::new();
    while let Some(start) = Some(Instant::now()).filter(|&now| now < end) {
        client.lock(fresh_key(0, times.len())).blocking()?.release_blocking()?;
        times.push(start.elapsed());
    }
    Ok(times)
}

#[tokio::main(flavor = "current_thread")]
async fn together(client: Client, tasks: usize, end: Instant) -> Outcome<Vec<Duration>> {
    let running: JoinSet<_> = (0..tasks).map(|task| cycle(client.clone(), task, end)).collect();
    Ok(running.join_all().await.into_iter().collect::<Outcome<Vec<_>>>()?.concat())
}

async fn cycle(client: Client, task: usize, end: Instant) -> Outcome<Vec<Duration>> {
    let mut times = Vec::new();
    while let Some(start) = Some(Instant::now()).filter(|&now| now < end) {
        client.lock(fresh_key(task, times.len())).await?.release().await?;
        times.push(start.elapsed());
    }
    Ok(times)
}
