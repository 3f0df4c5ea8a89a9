//! Who the session is, and who may touch the nodes that it makes.

use std::sync::{Arc, Mutex};

use tokio::sync::watch;
use zookeeper_client::{Acl, Acls, Client, CreateMode, Error};

use crate::store::queued::{Trouble, lock};

/// A user name and its password.
pub type Login = Option<(String, String)>;

pub struct Rights {
    login: watch::Receiver<Login>,
    /// What the session has been given. The library repeats it on each new connection.
    presented: Mutex<Login>,
    acl: Mutex<Arc<[Acl]>>,
}

impl Rights {
    pub fn new(login: watch::Receiver<Login>) -> Self {
        Self { login, presented: Mutex::default(), acl: Mutex::default() }
    }

    /// That of the root, which everything below it gets.
    pub fn acl(&self) -> Arc<[Acl]> {
        lock(&self.acl).clone()
    }

    /// Follows a change of password or of the root's ACL, and makes the root if it is missing.
    pub async fn refresh(&self, client: &Client, root: &str) -> Result<(), Trouble> {
        let login = self.login.borrow().clone();
        if let Some((user, password)) = &login
            && login != *lock(&self.presented)
        {
            client.auth("digest", format!("{user}:{password}").as_bytes()).await?;
            lock(&self.presented).clone_from(&login);
        }
        let mut answer = client.get_acl(root).await;
        if answer == Err(Error::NoNode) {
            let acl = if login.is_some() { Acls::creator_all() } else { Acls::anyone_all() };
            client.mkdir(root, &CreateMode::Persistent.with_acls(acl)).await?;
            answer = client.get_acl(root).await;
        }
        // Without the right to administer a node, its ACL comes with each digest masked.
        let is_masked = |acl: &Acl| acl.scheme() == "digest" && acl.id().ends_with(":x");
        match answer {
            Ok((acl, _)) if !acl.iter().any(is_masked) => *lock(&self.acl) = acl.into(),
            // Locks that are held stay so; the server refuses what the session may no longer do.
            Ok(_) | Err(Error::NoAuth) if !self.acl().is_empty() => {}
            Ok(_) | Err(Error::NoAuth) => {
                return Err(Trouble::Refused(format!(
                    "this user needs all permissions on {root}; check the user name and password"
                )));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}
