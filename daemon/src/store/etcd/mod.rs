//! etcd, in the layout of `etcdctl lock`: a claim is the key `<lock>/<id>` on a lease, and the one
//! with the lowest create revision holds. That revision is its stamp.

mod dial;
mod layout;
mod session;

use std::time::Duration;

use etcd_client::Error;
use tonic::Code;

use super::{
    Context, Opened, StoreConfig, StoreError,
    queued::{self, Address, Backend, Dialect, Trouble},
};
use dial::Dialler;
use session::Lease;

pub fn open(config: &StoreConfig, context: Context) -> Result<Opened, StoreError> {
    queued::open::<Etcd>(config, context)
}

struct Etcd {
    dialler: Dialler,
    layout: layout::Layout,
    lease: Duration,
}

impl Backend for Etcd {
    type Session = Lease;

    const DIALECT: Dialect = Dialect { name: "etcd", scheme: "etcd", default_port: 2379 };

    fn new(address: Address, host: String, lease: Duration) -> Result<Self, StoreError> {
        let layout = layout::Layout::new(&address.root, host);
        Ok(Self { dialler: Dialler::new(&address, layout.probe(), lease)?, layout, lease })
    }

    fn reload(&self, address: Address) -> Result<(), StoreError> {
        self.dialler.reload(&address)
    }

    async fn connect(&self) -> Result<Lease, Trouble> {
        let grant = |client| Lease::grant(client, self.layout.clone(), self.lease);
        self.dialler.dial(grant).await
    }

    async fn reconnect(&self, lease: &Lease) -> Result<(), Trouble> {
        lease.move_to(self.dialler.dial(|client| async { Ok(client) }).await?);
        Ok(())
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        let Error::GRpcStatus(status) = &error else {
            return Self::Unreachable(root_cause(&error));
        };
        let why = match std::error::Error::source(status) {
            Some(source) => root_cause(source),
            None => status.message().trim_start_matches("etcdserver: ").to_owned(),
        };
        match status.code() {
            Code::PermissionDenied | Code::OutOfRange | Code::InvalidArgument
                // A token from before a change of roles; a new connection gets a new one.
                if !why.contains("revision of auth store") => Self::Refused(why),
            _ => Self::Unreachable(why),
        }
    }
}

/// The outer errors say only "transport error".
fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
