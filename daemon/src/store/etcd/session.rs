//! One etcd lease, and the requests about the keys on it.

use std::{collections::HashSet, time::Duration};

use etcd_client::{
    Client, Compare,
    CompareOp::{Equal, Less},
    Error, GetOptions, KeyValue, KvClient, LeaseTimeToLiveOptions, PutOptions, Txn, TxnOp,
    TxnOpResponse, TxnResponse, WatchFilterType, WatchOptions,
};
use futures_util::future::join_all;
use sidelock_protocol::{Key, Moment};
use tokio::sync::watch;

use super::{
    dial::confirm_quorum,
    layout::{self, Layout, Seat},
};
use crate::store::queued::{Mark, Occupant, STRAYS_PER_REVIEW, Secret, Session, Standing, Trouble};

/// etcd refuses a longer lease.
const MAX_TTL: u64 = 9_000_000_000;

pub struct Lease {
    client: watch::Sender<Client>,
    layout: Layout,
    id: i64,
    life: Duration,
}

fn whole_seconds(time: Duration) -> i64 {
    (time.as_secs() + u64::from(time.subsec_nanos() > 0)).min(MAX_TTL) as i64
}

fn names_under() -> Option<GetOptions> {
    Some(GetOptions::new().with_prefix().with_keys_only())
}

impl Seat {
    fn is_ours(&self) -> [Compare; 1] {
        [Compare::value(&*self.path, Equal, &*self.value)]
    }

    fn put(&self, lease: i64) -> TxnOp {
        TxnOp::put(&*self.path, &*self.value, Some(PutOptions::new().with_lease(lease)))
    }

    fn read_line(&self) -> TxnOp {
        TxnOp::get(&*self.line, names_under())
    }

    /// Reads the answer to a transaction that ends with [`Self::read_line`].
    fn standing(&self, answer: &TxnResponse) -> Standing {
        let Some(TxnOpResponse::Get(listing)) = answer.op_responses().pop() else {
            return Standing::Gone;
        };
        let line = layout::entries(&self.line, listing.kvs());
        match line.iter().position(|&(path, _)| path == self.path) {
            None => Standing::Gone,
            Some(0) => Standing::First { stamp: line[0].1 as u64 },
            Some(place) => {
                Standing::Behind { first: line[0].0.into(), previous: line[place - 1].0.into() }
            }
        }
    }
}

impl Lease {
    pub async fn grant(
        mut client: Client,
        layout: Layout,
        life: Duration,
    ) -> Result<Self, Trouble> {
        let granted = client.lease_grant(whole_seconds(life), None).await?;
        let life = Duration::from_secs(granted.ttl().unsigned_abs());
        Ok(Self { client: watch::Sender::new(client), layout, id: granted.id(), life })
    }

    pub fn move_to(&self, client: Client) {
        self.client.send_replace(client);
    }

    fn client(&self) -> Client {
        self.client.borrow().clone()
    }

    fn kv(&self) -> KvClient {
        self.client.borrow().kv_client()
    }

    async fn get(&self, path: &str) -> Result<Option<KeyValue>, Trouble> {
        Ok(self.kv().get(path, None).await?.take_kvs().pop())
    }

    /// Puts the entry on a lease, if `may` allows. A put keeps the create revision.
    async fn rebind(
        &self,
        seat: &Seat,
        lease: i64,
        may: impl Fn(&KeyValue) -> bool,
    ) -> Result<bool, Trouble> {
        while let Some(entry) = self.get(&seat.path).await?.filter(&may) {
            // Or a put that was long on its way could undo a later one.
            let unchanged = Compare::mod_revision(&*seat.path, Equal, entry.mod_revision());
            let put = Txn::new().when([unchanged]).and_then([seat.put(lease)]);
            if self.kv().txn(put).await?.succeeded() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn delete_if(&self, path: &[u8], when: impl Into<Vec<Compare>>) -> Result<bool, Trouble> {
        let delete = Txn::new().when(when).and_then([TxnOp::delete(path, None)]);
        Ok(self.kv().txn(delete).await?.succeeded())
    }
}

impl Session for Lease {
    type Seat = Seat;

    /// A lease's keys are listed in one message, and the client takes 4 MiB at most.
    const ROOM: usize = 4_000_000;
    const RENEWALS_PER_LIFE: u32 = 3;
    const CAN_KEEP: bool = true;

    fn life(&self) -> Duration {
        self.life
    }

    async fn renew(&self) -> Result<Moment, Trouble> {
        let (mut client, sent) = (self.client(), Moment::now());
        match client.lease_keep_alive(self.id).await {
            Err(Error::LeaseKeepAliveError(why)) if why == "lease not found" => {
                return Err(Trouble::Ended);
            }
            answer => drop(answer?),
        }
        // A leader renews without asking the others, even one that they have replaced.
        confirm_quorum(&client, &self.layout.probe()).await?;
        Ok(sent + self.life)
    }

    async fn review(
        &self,
        wanted: impl FnOnce() -> HashSet<Secret> + Send,
    ) -> Result<HashSet<Secret>, Trouble> {
        let with_keys = Some(LeaseTimeToLiveOptions::new().with_keys());
        let listing = self.client().lease_time_to_live(self.id, with_keys).await?;
        let (wanted, revision) = (wanted(), listing.header().map_or(0, |header| header.revision()));
        let entries =
            listing.keys().iter().filter_map(|path| Some((layout::secret_in(path)?, &path[..])));
        let mut removals = Vec::new();
        let mut listed = HashSet::new();
        for (secret, path) in entries {
            if wanted.contains(&secret) {
                listed.insert(secret);
            } else if removals.len() < STRAYS_PER_REVIEW {
                // Not if it has been resumed since the listing.
                let untouched = Compare::mod_revision(path, Less, revision + 1);
                let ours = Compare::lease(path, Equal, self.id);
                removals.push(self.delete_if(path, [untouched, ours]));
            }
        }
        join_all(removals).await;
        Ok(listed)
    }

    fn seat(&self, key: &Key, mark: Mark) -> Seat {
        self.layout.seat(key, mark)
    }

    fn size(seat: &Seat) -> usize {
        // With its tag and length.
        seat.path.len() + 3
    }

    async fn enter(&self, seat: &Seat) -> Result<Standing, Trouble> {
        let join = Txn::new()
            .when([Compare::create_revision(&*seat.path, Equal, 0)])
            .and_then([seat.put(self.id), seat.read_line()])
            .or_else([seat.read_line()]);
        Ok(seat.standing(&self.kv().txn(join).await?))
    }

    async fn standing(&self, seat: &Seat) -> Result<Standing, Trouble> {
        let look = Txn::new().when(seat.is_ours()).and_then([seat.read_line()]);
        Ok(seat.standing(&self.kv().txn(look).await?))
    }

    async fn take_over(&self, seat: &Seat) -> Result<bool, Trouble> {
        self.rebind(seat, self.id, |_| true).await
    }

    async fn keep(&self, seat: &Seat, time: Option<Duration>) -> Result<bool, Trouble> {
        let lease = match time {
            Some(time) => self.client().lease_grant(whole_seconds(time), None).await?.id(),
            None => self.id,
        };
        self.rebind(seat, lease, |entry| entry.value() == seat.value.as_bytes()).await
    }

    async fn leave(&self, seat: &Seat) -> Result<bool, Trouble> {
        self.delete_if(seat.path.as_bytes(), seat.is_ours()).await
    }

    async fn watch(&self, path: &str) -> Result<(), Trouble> {
        let mut moved = self.client.subscribe();
        let deleted = async {
            // A watch from a past revision can be 100 ms late, so watch from now and then look.
            let deletions = WatchOptions::new().with_filters([WatchFilterType::NoPut]);
            let mut watch = self.client().watch(path, Some(deletions)).await?;
            while let Some(news) = watch.message().await?.filter(|news| !news.canceled()) {
                if !news.created() || self.get(path).await?.is_none() {
                    return Ok(());
                }
            }
            Err(Trouble::Unreachable("the watch has ended".into()))
        };
        tokio::select! {
            answer = deleted => answer,
            _ = moved.changed() => Ok(()),
        }
    }

    async fn first(&self, key: &Key) -> Result<Option<String>, Trouble> {
        let line = self.layout.line(key);
        let listing = self.kv().get(&*line, names_under()).await?;
        Ok(layout::entries(&line, listing.kvs()).first().map(|&(path, _)| path.into()))
    }

    async fn occupant(&self, path: &str) -> Result<Option<Occupant>, Trouble> {
        Ok(self.get(path).await?.as_ref().map(layout::occupant))
    }

    async fn time_left(&self, path: &str) -> Result<Option<Duration>, Trouble> {
        let Some(entry) = self.get(path).await? else {
            return Ok(None);
        };
        // Negative for a key with no lease.
        let seconds = self.client().lease_time_to_live(entry.lease(), None).await?.ttl();
        Ok(seconds.try_into().ok().map(Duration::from_secs))
    }

    async fn remove(&self, path: &str) -> Result<(), Trouble> {
        self.kv().delete(path, None).await?;
        Ok(())
    }
}
