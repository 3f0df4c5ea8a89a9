//! `sidelock check`

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use clap::Args;
use futures_util::future::join_all;
use sidelock_protocol::{Key, Scope};
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};

use super::{Exit, Failure, connection::Connection, print, runtime, status};
use crate::{
    claim::Event,
    config::{Config, Flags},
    settings::Settings,
    store::{self, Context, Message, Outlet, Store, StoreConfig},
    text::{age, escaped},
};

/// Where the package puts the config.
const PACKAGED_CONFIG: &str = "/etc/sidelock/sidelock.toml";
const STORE_PATIENCE: Duration = Duration::from_secs(10);
const PROBE_KEY: &str = "sidelock-check";

/// Check the config, then try the socket and each store
///
/// Takes the flags of `serve`. With neither --config nor --store it reads
/// /etc/sidelock/sidelock.toml, if that exists. It takes no lock.
#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    flags: Flags,
}

enum Finding {
    Fine(String),
    Warning(String),
    Broken(Failure),
}

impl Check {
    pub fn run(mut self, socket: Option<PathBuf>) -> Result<(), Failure> {
        let flags = &mut self.flags;
        if flags.config.is_none() && flags.store.is_none() && Path::new(PACKAGED_CONFIG).exists() {
            flags.config = Some(PACKAGED_CONFIG.into());
        }
        let runtime = runtime()?;
        let Config { settings, stores, .. } = runtime.block_on(async { flags.load(socket) })?;
        let mut findings = vec![Finding::Fine(match &flags.config {
            Some(path) => format!("config {} is valid", path.display()),
            None => "no config file is in use".into(),
        })];
        findings.extend(try_socket(&settings, &stores));
        let tries = settings.stores.iter().zip(&stores);
        let tries = tries.map(|((name, config), store)| try_store(&settings, name, config, store));
        findings.extend(runtime.block_on(join_all(tries)).into_iter().flatten());
        // A name lookup that hangs must not hold up the report.
        runtime.shutdown_background();
        report(findings)
    }
}

fn report(findings: Vec<Finding>) -> Result<(), Failure> {
    let mut outcome = Ok(());
    for finding in findings {
        let (mark, text) = match finding {
            Finding::Fine(text) => ("ok  ", text),
            Finding::Warning(text) => ("warn", text),
            Finding::Broken(Failure { exit, message }) => {
                outcome = outcome.and(Err(exit.because("mend what is marked FAIL")));
                ("FAIL", message)
            }
        };
        print(format!("{mark}  {}\n", escaped(&text)))?;
    }
    outcome
}

fn try_socket(settings: &Settings, stores: &[Store]) -> Vec<Finding> {
    let running = match Connection::open(&settings.socket).and_then(|mut daemon| daemon.status()) {
        Ok(running) => running,
        Err(failure) => return vec![Finding::Broken(failure)],
    };
    let (socket, daemon) = (settings.socket.display(), status::identity(&running));
    let mut findings = vec![Finding::Fine(format!("socket {socket} answers: {daemon}"))];
    let wanted = settings.stores.iter().zip(stores).map(|((name, _), store)| (name, &store.url));
    if !wanted.eq(running.stores.iter().map(|store| (&store.name, &store.url))) {
        findings.push(Finding::Warning(
            "the daemon runs with other stores than these; see `sidelock status`, and restart it \
             if it should use these"
                .into(),
        ));
    }
    for store in running.stores.iter().filter(|store| !store.up) {
        let problem = format!("in the running daemon, store {}", status::health(store));
        findings.push(Finding::Broken(Exit::Unavailable.because(problem)));
    }
    findings
}

async fn try_store(
    settings: &Settings,
    name: &str,
    config: &StoreConfig,
    store: &Store,
) -> Vec<Finding> {
    let subject = format!("store {name} ({})", store.url);
    let silent = |_| Err(format!("no answer in {}", age(STORE_PATIENCE)));
    let mut warnings = Vec::new();
    let outcome = timeout(STORE_PATIENCE, probe(settings, config, &mut warnings)).await;
    let verdict = match outcome.unwrap_or_else(silent) {
        Ok(()) if store.scope == Scope::Host => Finding::Warning(format!(
            "{subject} covers this host only; use a URL such as redis://host:6379 to lock across \
             hosts"
        )),
        Ok(()) => Finding::Fine(format!("{subject} answers")),
        Err(problem) => Finding::Broken(Exit::Unavailable.because(format!(
            "{subject} cannot be used: {problem}; see that it runs, and that its URL and \
             credentials are right"
        ))),
    };
    let warnings = warnings.iter().map(|text| Finding::Warning(format!("{subject}: {text}")));
    [verdict].into_iter().chain(warnings).collect()
}

/// Connects as the daemon would, and reads one key.
async fn probe(
    settings: &Settings,
    config: &StoreConfig,
    warnings: &mut Vec<String>,
) -> Result<(), String> {
    let (messages, inbox) = mpsc::unbounded_channel();
    let (outlet, mut events) = mpsc::unbounded_channel();
    let (host, lease, outlet) = (settings.host.clone(), settings.lease, Outlet::new(0, outlet));
    let opened = store::open(config, Context { host, lease, inbox, outlet });
    tokio::spawn(opened.map_err(|error| error.0)?.task);
    let key = Key::new(PROBE_KEY).map_err(|error| error.to_string())?;
    let (answer, mut answered) = oneshot::channel();
    let mut question = Some(Message::Inspect(key, answer));
    loop {
        tokio::select! {
            biased;
            Some((_, event)) = events.recv() => match event {
                Event::Up => {
                    if let Some(question) = question.take() {
                        let _ = messages.send(question);
                    }
                }
                Event::Down(problem) => return Err(problem.to_string()),
                Event::Warnings(new) => *warnings = new,
                _ => {}
            },
            holders = &mut answered => {
                let holders = holders.map_err(|_| "it did not answer")?;
                return holders.map(drop).map_err(|refusal| refusal.message);
            }
        }
    }
}
