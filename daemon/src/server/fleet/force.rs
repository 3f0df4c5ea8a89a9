//! Takes a lock from its holders, on any host.
//!
//! It first finds their tokens, and then has their own daemons end those grants. So each holder is
//! told and has its grace, and the next one is never hit. Only what no daemon answers for is
//! removed from the store behind its holder's back.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use sidelock_protocol::latest::{
    ErrorKind, Force, Forced, HolderKind, Key, Moment, Refusal, StoreHolder, Token,
};
use tokio::time::sleep;

use super::asking::{PATIENCE, inquire};
use crate::{
    fleet::{Audience, Order, Question, Reply},
    mail::DaemonId,
    server::Shared,
    store::{Message, Sighting},
    table::StoreId,
    text::age,
};

/// A key that changes hands is for a moment held by nobody that a daemon knows.
const LOOKS: usize = 3;
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

pub struct Operator {
    pub uid: u32,
    pub pid: i32,
}

#[derive(Default)]
struct Holders {
    /// Those that can be told, by daemon, with its host.
    known: BTreeMap<DaemonId, (String, Vec<Token>)>,
    /// The others, as the store has them.
    unknown: Vec<Sighting>,
    /// Whether the hosts of those have all answered.
    have_answered: bool,
}

pub async fn force(
    shared: Shared,
    store: StoreId,
    Force { key, token, only_if_told, .. }: Force,
    Operator { uid, pid }: Operator,
) -> Result<Forced, Refusal> {
    let Holders { mut known, mut unknown, have_answered } =
        settled_holders(&shared, store, &key).await?;
    if let Some(token) = token {
        known.values_mut().for_each(|(_, tokens)| tokens.retain(|&other| other == token));
        known.retain(|_, (_, tokens)| !tokens.is_empty());
        unknown.retain(|found| known.is_empty() && is_sidelock(found));
    }
    let untold = unknown.iter().find(|found| is_sidelock(found)).map(|found| &found.holder);
    if let Some(holder) = untold.filter(|_| token.is_some() || only_if_told == Some(true)) {
        let no_mail = shared.lock().fleet.by_store[store.0].no_mail.clone();
        return Err(cannot_tell(&key, holder, have_answered, no_mail));
    }

    let mut forced = Forced { released: !known.is_empty(), untold: false };
    if forced.released {
        let tokens = known.values().flat_map(|(_, tokens)| tokens).copied().collect();
        let order = Question::Force(Order { key: key.clone(), tokens, uid, pid });
        // Longer than a grace and a release, unless that host's lease is several times this one's.
        let patience = shared.lock().settings.lease.max(PATIENCE * 2);
        let audience = Audience::Daemons(known.keys().copied().collect());
        for (from, _) in inquire(&shared, store, audience, order, patience).await.replies() {
            known.remove(&from.daemon);
        }
        if let Some((host, _)) = known.values().next() {
            return Err(ErrorKind::Unavailable.because(format!(
                "host {host} was asked to release {key}, and has not said in {} that it did; see \
                 `sidelock who`",
                age(patience)
            )));
        }
    }
    if !unknown.is_empty() {
        let entries = unknown.iter().map(|found| found.entry.clone()).collect();
        forced.untold =
            shared.ask_store(store, |answer| Message::Evict(key.clone(), entries, answer)).await?;
        let may_have_missed = !forced.untold || unknown.len() > 1;
        forced.released |= forced.untold;
        // Once some were released, a holder on another host is rightly the next.
        let was_missed = |now: &Sighting| {
            !forced.released || unknown.iter().any(|seen| seen.holder.name == now.holder.name)
        };
        if may_have_missed && inspect(&shared, store, &key).await?.iter().any(was_missed) {
            let done = match forced.released {
                true => "only some of its holders were released",
                false => "nothing was done",
            };
            return Err(ErrorKind::Unavailable.because(format!(
                "{key} was resumed or changed hands meanwhile, so {done}; see `sidelock who`"
            )));
        }
    }
    Ok(forced)
}

async fn inspect(shared: &Shared, store: StoreId, key: &Key) -> Result<Vec<Sighting>, Refusal> {
    shared.ask_store(store, |answer| Message::Inspect(key.clone(), answer)).await
}

fn is_sidelock(found: &Sighting) -> bool {
    found.holder.kind == HolderKind::Sidelock
}

async fn settled_holders(shared: &Shared, store: StoreId, key: &Key) -> Result<Holders, Refusal> {
    for _ in 1..LOOKS {
        let found = holders(shared, store, key).await?;
        if !found.have_answered || !found.unknown.iter().any(is_sidelock) {
            return Ok(found);
        }
        sleep(BETWEEN_LOOKS).await;
    }
    holders(shared, store, key).await
}

async fn holders(shared: &Shared, store: StoreId, key: &Key) -> Result<Holders, Refusal> {
    // There can be no other, so this works while the store is down.
    let sole = shared.lock().table.listing().exclusive_token(Moment::now(), &(store, key.clone()));
    if let Some(token) = sole {
        let me = shared.lock().fleet.by_store[store.0].me.clone();
        return Ok(Holders {
            known: [(me.daemon, (me.host, vec![token]))].into(),
            ..Holders::default()
        });
    }
    let mut unknown = inspect(shared, store, key).await?;
    let mut silent: BTreeSet<_> =
        unknown.iter().filter(|it| is_sidelock(it)).map(|it| it.holder.name.clone()).collect();
    let (mut known, mut misses_some) = (BTreeMap::new(), false);
    if !silent.is_empty() {
        let (audience, question) =
            (Audience::Hosts(silent.clone()), Question::Holders(key.clone()));
        let inquiry = inquire(shared, store, audience, question, PATIENCE).await;
        misses_some = inquiry.misses_some();
        for (from, reply) in inquiry.replies() {
            if let Reply::Tokens(tokens) = reply
                && !tokens.is_empty()
            {
                unknown.retain(|found| !is_sidelock(found) || found.holder.name != from.host);
                known.insert(from.daemon, (from.host.clone(), tokens.clone()));
            }
            silent.remove(&from.host);
        }
    }
    Ok(Holders { known, unknown, have_answered: silent.is_empty() && !misses_some })
}

fn cannot_tell(
    key: &Key,
    holder: &StoreHolder,
    has_answered: bool,
    no_mail: Option<String>,
) -> Refusal {
    let why = match no_mail {
        _ if has_answered => {
            "whose daemon knows no holder: it has restarted, or a batch is taking its keys".into()
        }
        Some(why) => format!("which cannot be asked ({why})"),
        None => "which does not answer: it is dead, frozen, cut off, or runs sidelock 0.1.0".into(),
    };
    let end = holder
        .ttl_ms
        .map_or("with its lease".into(), |left| format!("in {}", age(Duration::from_millis(left))));
    ErrorKind::Unavailable.because(format!(
        "{key} is held on host {}, {why}. Its holder cannot be told, so nothing was done. Unless it \
         is renewed, the lock ends {end}",
        holder.name
    ))
}
