use std::{path::PathBuf, time::Duration};

use clap::Parser;
use futures_util::StreamExt;
use sidelock::{
    server::{self, Observation, Observer, Server},
    settings::Settings,
};
use sidelock_protocol::Activity;
use signal_hook::consts::{SIGINT, SIGTERM};

#[derive(Parser)]
enum Cli {
    Serve {
        #[arg(long, env = "SIDELOCK_SOCKET")]
        socket: PathBuf,
        #[arg(long, env = "SIDELOCK_STORE", default_value = "embedded")]
        store: String,
        #[arg(long, default_value = "30s", value_parser = humantime::parse_duration)]
        lease: Duration,
    },
}

struct Unobserved;

impl Observer for Unobserved {
    fn observe(&mut self, _: &Observation) {}

    fn activity(&self) -> Option<Activity> {
        None
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let Cli::Serve { socket, store, lease } = Cli::parse();
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let mut settings = Settings { lease, ..Settings::new(socket) };
    settings.stores[0].1.url = store;
    let mut signals = signal_hook_tokio::Signals::new([SIGINT, SIGTERM])?;
    let listener = server::bind(&settings)?;
    let server = Server::new(settings, listener, Box::new(Unobserved))?;
    let handle = server.handle();
    tokio::spawn(async move {
        signals.next().await;
        handle.stop().await;
    });
    server.run().await;
    Ok(())
}
