//! Follows the master through its Sentinels.
//!
//! All of them are asked, and the highest epoch wins: one that is cut off names the old master.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use futures_util::future::join_all;
use redis::cmd;
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};

use super::{Network, PATIENCE, Report, connection::Connection, sole_master, within};
use crate::store::redis::url::Address;

/// In case an announcement is missed, and between attempts to connect.
const POLL: Duration = Duration::from_secs(1);

/// How long the first decision waits for slow Sentinels, lest the quickest be one that is behind.
const FIRST_HEARING: Duration = Duration::from_millis(500);

/// The master's epoch and address.
type Opinion = Result<(u64, Address), String>;

pub async fn follow(sentinels: Vec<Address>, master: String, network: Network) {
    let (sender, mut heard) = mpsc::unbounded_channel();
    let listeners = sentinels.iter().enumerate().map(|(index, address)| {
        let (sender, master, network) = (&sender, &master, &network);
        async move {
            // The receiver lives as long as this future.
            let tell = |opinion| drop(sender.send((index, opinion)));
            loop {
                let Err(why) = listen(address, master, network, &tell).await;
                tell(Err(format!("Sentinel at {address}: {why}")));
                sleep(POLL).await;
            }
        }
    });
    let judge = async {
        let mut opinions: Vec<Option<Opinion>> = vec![None; sentinels.len()];
        let all_heard = async {
            while opinions.contains(&None)
                && let Some((index, opinion)) = heard.recv().await
            {
                opinions[index] = Some(opinion);
            }
        };
        let _ = timeout(FIRST_HEARING, all_heard).await;
        loop {
            let newest = opinions.iter().flatten().flatten().max_by_key(|(epoch, _)| epoch);
            if let Some((_, address)) = newest {
                network.report(Report::Masters(Ok(sole_master(address.clone()))));
            } else if let Some(Err(why)) = &opinions[0]
                && !opinions.contains(&None)
            {
                network.report(Report::Masters(Err(why.clone())));
            }
            let Some((index, opinion)) = heard.recv().await else {
                return;
            };
            opinions[index] = Some(opinion);
        }
    };
    tokio::join!(join_all(listeners), judge);
}

async fn listen(
    address: &Address,
    master: &str,
    network: &Network,
    tell: &impl Fn(Opinion),
) -> Result<Infallible, String> {
    let connector = network.connector();
    let connected = async {
        let mut news = connector.sentinel(address).await?;
        news.call(cmd("SUBSCRIBE").arg("+promoted-slave").arg("+switch-master")).await?;
        Ok((news, connector.sentinel(address).await?))
    };
    let (mut news, mut questions) = within(PATIENCE, connected).await?;
    loop {
        tell(Ok(within(PATIENCE, ask(&mut questions, master)).await?));
        if let Ok(announcement) = timeout(POLL, news.reader.next()).await {
            announcement?;
        }
    }
}

async fn ask(sentinel: &mut Connection, master: &str) -> Opinion {
    // The epoch first: an old address under a new epoch would outvote the truth.
    let state: HashMap<String, String> =
        sentinel.query(cmd("SENTINEL").arg("MASTER").arg(master)).await?;
    let epoch = state.get("config-epoch").and_then(|epoch| epoch.parse().ok()).unwrap_or(0);
    let (host, port) =
        sentinel.query(cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(master)).await?;
    Ok((epoch, Address { host, port }))
}
