//! One ZooKeeper session, and the requests about its nodes.
//!
//! A request is sent when its future is made, and a session's requests are served in order. So
//! several are made before the first is awaited, and share one round trip.

use std::{collections::HashSet, sync::Mutex, time::Duration};

use futures_util::future::join_all;
use sidelock_protocol::{Key, Moment};
use zookeeper_client::{Acls, Client, CreateMode, Error, MultiWriteError::OperationFailed};

use super::{
    heartbeat::Heartbeats,
    layout::{self, Layout},
    rights::Rights,
    seat::{Memory, Seat},
};
use crate::store::queued::{
    Mark, Occupant, STRAYS_PER_REVIEW, Secret, Session, Standing, Trouble, lock,
};

/// A folder's counter has 31 bits, and its order breaks when that overflows.
const LAST_NUMBER: i64 = i32::MAX as i64 - 1_000_000;

pub struct ZooSession {
    client: Client,
    layout: Layout,
    rights: Rights,
    heartbeats: Mutex<Heartbeats>,
}

/// `None` for a node that does not exist.
fn found<T>(answer: Result<T, Error>) -> Result<Option<T>, Error> {
    match answer {
        Err(Error::NoNode) => Ok(None),
        answer => answer.map(Some),
    }
}

impl ZooSession {
    pub fn new(client: Client, layout: Layout, rights: Rights, connect_sent: Moment) -> Self {
        let heartbeats = Mutex::new(Heartbeats::new(client.session_timeout(), connect_sent));
        Self { client, layout, rights, heartbeats }
    }

    fn line(&self, folder: &str) -> impl Future<Output = Result<Vec<String>, Error>> {
        let children = self.client.list_children(folder);
        async { Ok(layout::line(found(children.await)?.unwrap_or_default())) }
    }

    /// The line as the leader has it: a follower may be behind.
    async fn latest_line(&self, folder: &str) -> Result<Vec<String>, Error> {
        self.client.sync(folder).await?;
        self.line(folder).await
    }

    /// Looks for a node that a request with no answer may have made.
    async fn recover(&self, seat: &Seat) -> Result<(), Error> {
        let Memory { asked: true, node: None, .. } = *lock(&seat.memory) else {
            return Ok(());
        };
        let line = self.latest_line(&seat.folder).await?;
        if let Some(name) = line.into_iter().find(|name| name.starts_with(&seat.stem))
            && let Some(stat) = self.client.check_stat(&seat.path(&name)).await?
        {
            lock(&seat.memory).node = Some((name, stat.czxid));
        }
        Ok(())
    }

    /// Makes the last of `folders` and the node in it. `None` if a parent is missing.
    async fn create(&self, seat: &Seat, folders: &[&str]) -> Result<Option<Standing>, Trouble> {
        let (acl, stem, data) = (self.rights.acl(), seat.path(&seat.stem), &self.layout.data);
        let [container, sequential] = [CreateMode::Container, CreateMode::EphemeralSequential]
            .map(|mode| mode.with_acls(Acls::new(&acl)));
        lock(&seat.memory).asked = true;
        let made = join_all(folders.iter().map(|path| self.client.create(path, &[], &container)));
        let node = self.client.create(&stem, data.as_bytes(), &sequential);
        let line = self.line(&seat.folder);

        let made = made.await;
        let Some((stat, number)) = found(node.await)? else {
            let is_race = |error: &Error| matches!(error, Error::NoNode | Error::NodeExists);
            let fault = made.into_iter().filter_map(Result::err).find(|error| !is_race(error));
            return fault.map_or(Ok(None), |error| Err(error.into()));
        };
        let is_worn = !(0..LAST_NUMBER).contains(&number.into_i64());
        *lock(&seat.memory) = Memory {
            asked: true,
            node: Some((format!("{}{number}", seat.stem), stat.czxid)),
            made: made.iter().rev().take_while(|made| made.is_ok()).count().max(is_worn.into()),
        };
        if is_worn {
            let why = "has used up its sequence numbers; they start again once it is empty";
            return Err(Trouble::Refused(format!("{} {why}", seat.folder)));
        }
        Ok(Some(seat.standing(&line.await?)))
    }
}

impl Session for ZooSession {
    type Seat = Seat;

    /// The transaction that ends a session lists its nodes. If that is over `jute.maxbuffer`,
    /// 1 MiB by default, the servers fail on it.
    const ROOM: usize = 1_000_000;
    /// Often, because a heartbeat counts only some time later.
    const RENEWALS_PER_LIFE: u32 = 12;

    fn life(&self) -> Duration {
        self.client.session_timeout()
    }

    async fn renew(&self) -> Result<Moment, Trouble> {
        // A write that changes nothing. One that fails goes through the quorum too.
        let mut write = self.client.new_multi_writer();
        write.add_check_version(self.layout.root(), -1)?;
        let sent = Moment::now();
        match write.commit().await {
            Ok(_) | Err(OperationFailed { source: Error::NoAuth | Error::NoNode, .. }) => {}
            Err(_) if self.client.state().is_terminated() => return Err(Trouble::Ended),
            Err(error) => return Err(Error::from(error).into()),
        }
        let expires = lock(&self.heartbeats).record(sent, Moment::now());
        self.rights.refresh(&self.client, self.layout.root()).await?;
        Ok(expires)
    }

    async fn review(
        &self,
        wanted: impl FnOnce() -> HashSet<Secret> + Send,
    ) -> Result<HashSet<Secret>, Trouble> {
        let paths = self.client.list_ephemerals("/").await?;
        let wanted = wanted();
        let nodes = paths.iter().filter_map(|path| Some((layout::secret_in(path)?, path)));
        let (listed, strays): (Vec<_>, Vec<_>) =
            nodes.partition(|(secret, _)| wanted.contains(secret));
        for (_, path) in strays.into_iter().take(STRAYS_PER_REVIEW) {
            drop(self.client.delete(path, None));
        }
        Ok(listed.into_iter().map(|(secret, _)| secret).collect())
    }

    fn seat(&self, key: &Key, mark: Mark) -> Seat {
        let (folder, stem) = (self.layout.folder(key), layout::stem(mark));
        Seat { folder, stem, secret: mark.secret, memory: Mutex::default() }
    }

    fn size(seat: &Seat) -> usize {
        // With a slash, the number and the path's length.
        seat.folder.len() + seat.stem.len() + 1 + 10 + 4
    }

    async fn enter(&self, seat: &Seat) -> Result<Standing, Trouble> {
        self.recover(seat).await?;
        if lock(&seat.memory).node.is_some() {
            return self.standing(seat).await;
        }
        let folders = self.layout.descent(&seat.folder);
        // Others remove folders as they fall empty, so a try can miss more than once.
        for missing in [&folders[folders.len() - 1..], &folders, &folders] {
            if let Some(standing) = self.create(seat, missing).await? {
                return Ok(standing);
            }
        }
        Err(Trouble::Unreachable(format!("cannot make {}", seat.folder)))
    }

    async fn standing(&self, seat: &Seat) -> Result<Standing, Trouble> {
        Ok(seat.standing(&self.line(&seat.folder).await?))
    }

    /// A node cannot change sessions, so one with the same number replaces it.
    async fn take_over(&self, seat: &Seat) -> Result<bool, Trouble> {
        loop {
            let line = self.latest_line(&seat.folder).await?;
            let is_the_claims = |name: &&String| layout::secret_in(name) == Some(seat.secret);
            let Some(old) = line.first().filter(is_the_claims) else {
                return Ok(false);
            };
            let new = format!("{}{}", seat.stem, layout::number(old).unwrap_or_default());
            lock(&seat.memory).node = Some((new.clone(), 0));
            if *old == new {
                return Ok(true);
            }
            let (mut swap, data) = (self.client.new_multi_writer(), self.layout.data.as_bytes());
            let acl = self.rights.acl();
            swap.add_create(
                &seat.path(&new),
                data,
                &CreateMode::Ephemeral.with_acls(Acls::new(&acl)),
            )?;
            swap.add_delete(&seat.path(old), None)?;
            if found(swap.commit().await.map_err(Error::from))?.is_some() {
                return Ok(true);
            }
        }
    }

    async fn leave(&self, seat: &Seat) -> Result<bool, Trouble> {
        self.recover(seat).await?;
        let Memory { node: Some((name, _)), made, .. } = lock(&seat.memory).clone() else {
            return Ok(false);
        };
        let path = seat.path(&name);
        let deleted = self.client.delete(&path, None);
        // The server sweeps only 10,000 empty folders a minute. One that is in use stays.
        for folder in self.layout.descent(&seat.folder).into_iter().rev().take(made) {
            drop(self.client.delete(folder, None));
        }
        Ok(found(deleted.await)?.is_some())
    }

    async fn watch(&self, path: &str) -> Result<(), Trouble> {
        if let Some((_, _, watcher)) = found(self.client.get_and_watch_data(path).await)? {
            watcher.changed().await;
        }
        Ok(())
    }

    async fn first(&self, key: &Key) -> Result<Option<String>, Trouble> {
        let folder = self.layout.folder(key);
        Ok(self.latest_line(&folder).await?.first().map(|name| format!("{folder}/{name}")))
    }

    async fn occupant(&self, path: &str) -> Result<Option<Occupant>, Trouble> {
        Ok(found(self.client.get_data(path).await)?.map(|(data, stat)| Occupant {
            holder: layout::holder(path, &data),
            is_lock: stat.ephemeral_owner != 0,
        }))
    }

    async fn remove(&self, path: &str) -> Result<(), Trouble> {
        found(self.client.delete(path, None).await)?;
        Ok(())
    }
}
