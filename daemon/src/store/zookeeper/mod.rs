//! ZooKeeper, in the layout of Curator's `InterProcessMutex`: a claim is an ephemeral sequential
//! node in its key's folder, and the lowest number holds. Its stamp is the zxid that made the node,
//! since numbers start again when a folder is made anew.

mod heartbeat;
mod layout;
mod session;

use std::time::Duration;

use sidelock_protocol::Moment;
use tokio::{sync::watch, time::timeout};
use zookeeper_client::{Acl, Acls, Client, CreateMode, Error};

use super::{
    Context, Opened, StoreConfig, StoreError,
    queued::{self, Address, Backend, Dialect, Trouble, attempt_time},
};
use layout::Layout;
use session::ZooSession;

pub fn open(config: &StoreConfig, context: Context) -> Result<Opened, StoreError> {
    queued::open::<ZooKeeper>(config, context)
}

struct ZooKeeper {
    endpoints: String,
    /// `user:password`, for the `digest` scheme.
    login: watch::Sender<Option<String>>,
    layout: Layout,
    lease: Duration,
}

fn login(address: &Address) -> Result<Option<String>, StoreError> {
    if address.tls.is_some() {
        return Err(StoreError("sidelock does not speak TLS to ZooKeeper".into()));
    }
    Ok(address.login.as_ref().map(|(user, password)| format!("{user}:{password}")))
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
        let mut connector = Client::connector()
            .with_session_timeout(self.lease.min(Duration::from_millis(i32::MAX as u64)))
            .with_connection_timeout(attempt_time(self.lease))
            .with_fail_eagerly()
            // Closing the session would free the locks of a daemon that is only restarting.
            .with_detached();
        let login = self.login.borrow().clone();
        if let Some(login) = &login {
            connector = connector.with_auth("digest", login.as_bytes());
        }
        let sent = Moment::now();
        let client = connector.connect(&self.endpoints).await.map_err(|error| match error {
            Error::NoHosts | Error::Timeout => {
                Trouble::Unreachable(format!("no server at {} gives a session", self.endpoints))
            }
            error => error.into(),
        })?;
        let prepared = prepare_root(&client, self.layout.root(), login.is_some());
        let acl = timeout(attempt_time(self.lease), prepared).await.unwrap_or(Err(Error::Timeout));
        // Without the right to administer a node, its ACL comes with each digest masked.
        let is_masked = |acl: &Acl| acl.scheme() == "digest" && acl.id().ends_with(":x");
        match acl {
            Ok(acl) if !acl.iter().any(is_masked) => {
                Ok(ZooSession::new(client, self.layout.clone(), acl, sent))
            }
            Ok(_) | Err(Error::NoAuth) => Err(Trouble::Refused(format!(
                "this user needs all permissions on {}; check the user name and password",
                self.layout.root()
            ))),
            Err(error) => Err(error.into()),
        }
    }
}

/// Makes the root if it is missing, and returns its ACL, which everything below it gets.
async fn prepare_root(client: &Client, root: &str, has_login: bool) -> Result<Vec<Acl>, Error> {
    if client.check_stat(root).await?.is_none() {
        let open = CreateMode::Persistent.with_acls(Acls::anyone_all());
        let private = CreateMode::Persistent.with_acls(Acls::creator_all());
        client.mkdir(root, if has_login { &private } else { &open }).await?;
    }
    Ok(client.get_acl(root).await?.0)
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
