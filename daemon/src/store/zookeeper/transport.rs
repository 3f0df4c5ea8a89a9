//! Plain TCP, or TLS where the binary has it.

use zookeeper_client::{Client, Connector, Error};
#[cfg(feature = "zookeeper-tls")]
use zookeeper_client::{TlsCa, TlsCerts, TlsDynamicCerts, TlsIdentity, TlsOptions};

use crate::store::{StoreError, queued::Address};

pub enum Transport {
    Plain,
    #[cfg(feature = "zookeeper-tls")]
    Tls(TlsDynamicCerts),
}

impl Transport {
    pub fn new(address: &Address) -> Result<Self, StoreError> {
        match &address.tls {
            None => Ok(Self::Plain),
            #[cfg(feature = "zookeeper-tls")]
            Some(files) => Ok(Self::Tls(TlsDynamicCerts::new(certificates(files)?))),
            #[cfg(not(feature = "zookeeper-tls"))]
            Some(_) => Err(StoreError(
                "this binary was built without TLS for ZooKeeper; build with \
                 `--features zookeeper-tls`, or use the packaged binary"
                    .into(),
            )),
        }
    }

    pub fn reload(&self, address: &Address) -> Result<(), StoreError> {
        match (self, &address.tls) {
            #[cfg(feature = "zookeeper-tls")]
            (Self::Tls(current), Some(files)) => certificates(files).map(|new| current.update(new)),
            _ => Ok(()),
        }
    }

    pub async fn connect(&self, connector: Connector, endpoints: &str) -> Result<Client, Error> {
        match self {
            Self::Plain => connector.connect(endpoints).await,
            #[cfg(feature = "zookeeper-tls")]
            Self::Tls(certificates) => {
                let options = TlsOptions::new().with_certs(certificates.clone());
                connector.with_tls(options).secure_connect(endpoints).await
            }
        }
    }
}

#[cfg(feature = "zookeeper-tls")]
fn certificates(files: &crate::store::queued::Tls) -> Result<TlsCerts, StoreError> {
    let parse = || {
        let builder = TlsCerts::builder().with_ca(TlsCa::from_pem(&files.ca)?);
        match &files.identity {
            Some((cert, key)) => builder.with_identity(TlsIdentity::from_pem(cert, key)?).build(),
            None => builder.build(),
        }
    };
    parse().map_err(|error| StoreError(format!("cannot use the certificates: {error}")))
}
