//! ZooKeeper, in the layout of Curator's `InterProcessMutex`: a claim is an ephemeral sequential
//! node in its key's folder, and the lowest number holds. Its stamp is the zxid that made the node,
//! since numbers start again when a folder is made anew.

mod heartbeat;
mod layout;
mod rights;
mod seat;
mod session;

use std::time::Duration;

use sidelock_protocol::Moment;
use tokio::sync::watch;
use zookeeper_client::{Client, Error};

use super::{
    Context, Opened, StoreConfig, StoreError,
    queued::{self, Address, Backend, Dialect, Trouble, attempt_time},
};
use layout::Layout;
use rights::{Login, Rights};
use session::ZooSession;

pub fn open(config: &StoreConfig, context: Context) -> Result<Opened, StoreError> {
    queued::open::<ZooKeeper>(config, context)
}

struct ZooKeeper {
    endpoints: String,
    login: watch::Sender<Login>,
    layout: Layout,
    lease: Duration,
}

fn login(address: &Address) -> Result<Login, StoreError> {
    if address.tls.is_some() {
        return Err(StoreError("sidelock does not speak TLS to ZooKeeper".into()));
    }
    Ok(address.login.clone())
}

impl Backend for ZooKeeper {
    type Session = ZooSession;

    const DIALECT: Dialect = Dialect { name: "ZooKeeper", scheme: "zk", default_port: 2181 };

    fn new(address: Address, host: String, lease: Duration) -> Result<Self, StoreError> {
        Ok(Self {
            endpoints: address.endpoints.join(","),
            login: watch::Sender::new(login(&address)?),
            layout: Layout::new(address.root, &host)?,
            lease,
        })
    }

    fn reload(&self, address: Address) -> Result<(), StoreError> {
        self.login.send_replace(login(&address)?);
        Ok(())
    }

    async fn connect(&self) -> Result<ZooSession, Trouble> {
        let connector = Client::connector()
            .with_session_timeout(self.lease.min(Duration::from_millis(i32::MAX as u64)))
            .with_connection_timeout(attempt_time(self.lease))
            .with_fail_eagerly()
            // Closing the session would free the locks of a daemon that is only restarting.
            .with_detached();
        let sent = Moment::now();
        match connector.connect(&self.endpoints).await {
            Ok(client) => {
                let rights = Rights::new(self.login.subscribe());
                Ok(ZooSession::new(client, self.layout.clone(), rights, sent))
            }
            // The library does not say what went wrong with each server.
            Err(Error::NoHosts | Error::Timeout) => Err(Trouble::Unreachable(format!(
                "no server at {} gives a session",
                self.endpoints
            ))),
            Err(error) => Err(error.into()),
        }
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        match error {
            Error::NoAuth
            | Error::AuthFailed
            | Error::InvalidAcl
            | Error::QuotaExceeded
            | Error::NoChildrenForEphemerals
            | Error::BadArguments(_) => Self::Refused(error.to_string()),
            Error::Unimplemented => Self::Refused("sidelock needs version 3.6 or later".into()),
            _ => Self::Unreachable(error.to_string()),
        }
    }
}
