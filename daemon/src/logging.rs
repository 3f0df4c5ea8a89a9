//! The daemon's log. A thread of its own writes it, so a full pipe or a stopped terminal costs log
//! lines and never a lease.

use std::{
    io::{self, IsTerminal, Write},
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use clap::ValueEnum;
use tracing::{Level, warn};
use tracing_subscriber::{Layer, Registry, filter::Targets, fmt, prelude::*, reload};

const MAX_QUEUED_BYTES: usize = 1 << 20;
/// How long an exit waits for the last lines.
const LAST_WORDS: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum LogLevel {
    Error,
    #[value(alias = "warning")]
    Warn,
    #[default]
    Info,
    Debug,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// Dropping it waits a moment for the lines that are not written yet.
pub struct Log {
    queue: Arc<Queue>,
    level: LevelHandle,
}

#[derive(Clone)]
pub struct LevelHandle(reload::Handle<Targets, Registry>);

struct Queue {
    lines: Sender<Vec<u8>>,
    bytes: AtomicUsize,
    dropped: AtomicU64,
}

impl Log {
    pub fn start(level: LogLevel, format: LogFormat) -> io::Result<Self> {
        let (sender, lines) = mpsc::channel();
        let queue = Arc::new(Queue { lines: sender, bytes: 0.into(), dropped: 0.into() });
        let (filter, level) = reload::Layer::new(level.filter());
        let layer = fmt::layer().with_writer(queue.clone()).with_target(false);
        let layer = match format {
            LogFormat::Text if io::stderr().is_terminal() => layer.boxed(),
            LogFormat::Text => layer.with_ansi(false).boxed(),
            LogFormat::Json => layer.json().flatten_event(true).boxed(),
        };
        let subscriber = tracing_subscriber::registry().with(filter).with(layer);
        tracing::subscriber::set_global_default(subscriber).map_err(io::Error::other)?;
        let shared = queue.clone();
        thread::Builder::new().name("log".into()).spawn(move || shared.drain(&lines))?;
        Ok(Self { queue, level: LevelHandle(level) })
    }

    pub fn level(&self) -> LevelHandle {
        self.level.clone()
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let deadline = Instant::now() + LAST_WORDS;
        while self.queue.bytes.load(Relaxed) > 0 && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

impl LevelHandle {
    pub fn set(&self, level: LogLevel) {
        // It fails only once the subscriber is gone, and that lives for ever.
        let _ = self.0.reload(level.filter());
    }
}

impl LogLevel {
    /// Leaves libraries out: they know nothing of escaping keys or hiding passwords.
    fn filter(self) -> Targets {
        let level = match self {
            Self::Error => Level::ERROR,
            Self::Warn => Level::WARN,
            Self::Info => Level::INFO,
            Self::Debug => Level::DEBUG,
        };
        Targets::new().with_target(env!("CARGO_CRATE_NAME"), level)
    }
}

impl Queue {
    fn drain(&self, lines: &Receiver<Vec<u8>>) {
        for line in lines {
            let _ = io::stderr().write_all(&line);
            if self.bytes.fetch_sub(line.len(), Relaxed) == line.len()
                && let dropped @ 1.. = self.dropped.swap(0, Relaxed)
            {
                warn!("dropped {dropped} log lines, because standard error was not read in time");
            }
        }
    }
}

/// The subscriber writes each line in one call.
impl Write for &Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.bytes.load(Relaxed) < MAX_QUEUED_BYTES {
            self.bytes.fetch_add(line.len(), Relaxed);
            let _ = self.lines.send(line.into());
        } else {
            self.dropped.fetch_add(1, Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
