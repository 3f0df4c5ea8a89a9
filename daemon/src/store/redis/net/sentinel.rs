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

struct Panel {
    opinions: Vec<Option<Opinion>>,
    /// Outlasts the Sentinels that named it, or their silence would bring the old master back.
    newest: Option<(u64, Address)>,
}

impl Panel {
    fn verdict(&mut self) -> Option<Result<Address, String>> {
        let answers = self.opinions.iter().flatten().flatten();
        let Some(heard) = answers.clone().max_by_key(|(epoch, _)| epoch) else {
            let why = self.opinions[0].clone()?.err()?;
            return (!self.opinions.contains(&None)).then_some(Err(why));
        };
        // Epochs start again when the Sentinels are set up anew.
        let all_answer = answers.count() == self.opinions.len();
        self.newest.take_if(|(epoch, _)| all_answer || *epoch <= heard.0);
        Some(Ok(self.newest.get_or_insert_with(|| heard.clone()).1.clone()))
    }
}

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
        let mut panel = Panel { opinions: vec![None; sentinels.len()], newest: None };
        let all_heard = async {
            while panel.opinions.contains(&None)
                && let Some((index, opinion)) = heard.recv().await
            {
                panel.opinions[index] = Some(opinion);
            }
        };
        let _ = timeout(FIRST_HEARING, all_heard).await;
        loop {
            if let Some(verdict) = panel.verdict() {
                network.report(Report::Masters(verdict.map(sole_master)));
            }
            let Some((index, opinion)) = heard.recv().await else {
                return;
            };
            panel.opinions[index] = Some(opinion);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deposed_master_comes_back_only_if_every_sentinel_names_it() {
        let at = |port| Address { host: "redis".into(), port };
        let (old, new, silent) = (Ok((1, at(1))), Ok((2, at(2))), Err("no answer".to_owned()));
        let mut panel = Panel { opinions: Vec::new(), newest: None };

        for (opinions, verdict) in [
            ([&old, &new], Ok(at(2))),
            ([&old, &silent], Ok(at(2))),
            ([&silent, &silent], Err("no answer".into())),
            ([&old, &silent], Ok(at(2))),
            ([&old, &old], Ok(at(1))),
        ] {
            panel.opinions = opinions.map(|opinion| Some(opinion.clone())).into();
            assert_eq!(panel.verdict(), Some(verdict));
        }
    }
}
