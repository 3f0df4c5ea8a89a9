//! Keeps the map of a Cluster's slots up to date.

use std::{sync::Arc, time::Duration};

use futures_util::future::select_ok;
use rand::seq::IndexedRandom;
use redis::{Value, cmd, from_redis_value_ref};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{Masters, Network, PATIENCE, Report, within};
use crate::store::redis::url::Address;

/// Redirections and broken links ask for a new map; this is for changes that cause neither.
const REFRESH: Duration = Duration::from_secs(10);
const SHORTEST_REFRESH: Duration = Duration::from_millis(100);

/// Nodes asked at once, so that a silent one delays nothing.
const ASKED: usize = 3;

pub async fn follow(seeds: Vec<Address>, doubt: Arc<Notify>, network: Network) {
    let mut known = seeds.clone();
    loop {
        let asked = known.choose_multiple(&mut rand::rng(), ASKED);
        let answers = asked.map(|address| {
            let network = &network;
            Box::pin(async move {
                let answer = within(PATIENCE, ask(address, network)).await;
                answer.map_err(|why| format!("Redis at {address}: {why}"))
            })
        });
        match select_ok(answers).await.map(|(answer, _)| answer) {
            Ok((masters, mut nodes)) => {
                network.report(Report::Masters(Ok(masters)));
                nodes.extend(seeds.iter().cloned());
                known.clear();
                for node in nodes {
                    if !known.contains(&node) {
                        known.push(node);
                    }
                }
                let _ = timeout(REFRESH, doubt.notified()).await;
            }
            Err(why) => {
                network.report(Report::Masters(Err(why)));
                sleep(SHORTEST_REFRESH * 2).await;
            }
        }
        sleep(SHORTEST_REFRESH).await;
    }
}

/// The masters, and all nodes: a replica still answers when its master is gone.
async fn ask(address: &Address, network: &Network) -> Result<(Masters, Vec<Address>), String> {
    let mut connection = network.connector().server(address).await?;
    let ranges: Vec<Value> = connection.query(cmd("CLUSTER").arg("SLOTS")).await?;
    let (mut masters, mut nodes) = (Masters::new(), Vec::new());
    for range in &ranges {
        let Some([first, last, servers @ ..]) = range.as_sequence() else {
            continue;
        };
        let mut servers = servers.iter().map(|server| read_node(server, address));
        if let (Ok(first), Ok(last), Some(Some(master))) =
            (from_redis_value_ref(first), from_redis_value_ref(last), servers.next())
        {
            masters.push((first..=last, master.clone()));
            nodes.extend(servers.flatten().chain([master]));
        }
    }
    if masters.is_empty() {
        return Err("no node of the cluster serves a slot".into());
    }
    Ok((masters, nodes))
}

fn read_node(node: &Value, asked: &Address) -> Option<Address> {
    let [host, port, ..] = node.as_sequence()? else {
        return None;
    };
    let host: Option<String> = from_redis_value_ref(host).ok()?;
    Some(named_by(asked, &host.unwrap_or_default(), from_redis_value_ref(port).ok()?))
}

/// A node that gives no host means the one that it was reached at.
pub fn named_by(node: &Address, host: &str, port: u16) -> Address {
    Address { host: if host.is_empty() { &node.host } else { host }.to_owned(), port }
}
