//! One connection to a master. It is tried until it stands, and nothing on it is ever sent again.

use std::{convert::Infallible, time::Duration};

use redis::Value;
use sidelock_protocol::Moment;
use tokio::{sync::mpsc, time::sleep};

use super::{Network, Report, Task, connection::Connection, within};
use crate::store::redis::url::Address;

/// The pause after the first failure to connect. It doubles up to a quarter of the patience.
const FIRST_PAUSE: Duration = Duration::from_millis(20);

/// Silence after which a link is asked for a sign of life. That also keeps idle timeouts away.
const HEARTBEAT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Work,
    /// So that neither a storm of claims nor a wait for replicas delays a renewal.
    Renewal,
    Listening,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkId {
    pub node: NodeId,
    pub role: Role,
    serial: u64,
}

pub enum LinkEvent {
    /// An attempt to connect failed, and another follows.
    Refused(String),
    /// With the server's `INFO`.
    Ready(Value),
    Value(Value),
    Broken(String),
}

pub struct Link {
    pub id: LinkId,
    pub patience: Duration,
    pub is_ready: bool,
    /// When it was opened, last heard from, or asked something after a rest.
    pub quiet_since: Moment,
    opened: Moment,
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    _task: Task,
}

impl Link {
    pub fn open(node: NodeId, role: Role, to: &Address, patience: Duration, via: &Network) -> Self {
        Self::start(LinkId { node, role, serial: 0 }, to, patience, via, Duration::ZERO)
    }

    pub fn reopen(&mut self, to: &Address, via: &Network) {
        // Or a server that drops every connection at once would be called in a tight loop.
        let pause = FIRST_PAUSE.saturating_sub(Moment::now().since(self.opened));
        let id = LinkId { serial: self.id.serial + 1, ..self.id };
        *self = Self::start(id, to, self.patience, via, pause);
    }

    fn start(id: LinkId, to: &Address, patience: Duration, via: &Network, pause: Duration) -> Self {
        let (outgoing, commands) = mpsc::unbounded_channel();
        let (address, network) = (to.clone(), via.clone());
        let task = Task::spawn(async move {
            sleep(pause).await;
            let connection = connect(id, &address, patience, &network).await;
            let Err(why) = relay(id, connection, commands, &network).await;
            network.report(Report::Link(id, LinkEvent::Broken(why)));
        });
        let now = Moment::now();
        Self { id, patience, is_ready: false, quiet_since: now, opened: now, outgoing, _task: task }
    }

    pub fn send(&self, commands: Vec<u8>) {
        // If the task has ended, its `Broken` is on the way.
        let _ = self.outgoing.send(commands);
    }

    pub fn is_due_for_heartbeat(&self, now: Moment) -> bool {
        self.is_ready && now.since(self.quiet_since) >= HEARTBEAT
    }

    /// Only of a link that owes an answer.
    pub fn has_stalled(&self, now: Moment) -> bool {
        now.since(self.quiet_since) >= self.patience
    }
}

async fn connect(id: LinkId, to: &Address, patience: Duration, network: &Network) -> Connection {
    let mut pause = FIRST_PAUSE;
    loop {
        match within(patience, network.connector().master(to)).await {
            Ok((connection, info)) => {
                network.report(Report::Link(id, LinkEvent::Ready(info)));
                return connection;
            }
            Err(why) => network.report(Report::Link(id, LinkEvent::Refused(why))),
        }
        sleep(pause).await;
        pause = (pause * 2).min(patience / 4);
    }
}

async fn relay(
    id: LinkId,
    Connection { mut writer, mut reader }: Connection,
    mut commands: mpsc::UnboundedReceiver<Vec<u8>>,
    network: &Network,
) -> Result<Infallible, String> {
    let writing = async {
        loop {
            writer.send(&commands.recv().await.ok_or("the link was dropped")?).await?;
        }
    };
    let reading = async {
        loop {
            network.report(Report::Link(id, LinkEvent::Value(reader.next().await?)));
        }
    };
    tokio::select! {
        biased;
        ended = writing => ended,
        ended = reading => ended,
    }
}
