//! Follows the master through its Sentinels.
//!
//! All of them are asked, and the highest epoch wins: one that is cut off names the old master.
//! A failover needs a majority of them, so the master is confirmed while a majority stands by it.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use futures_util::future::join_all;
use redis::cmd;
use sidelock_protocol::Moment;
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};

use super::{Shared, stream::Stream};
use crate::{
    store::redis::{
        core::{Input, Masters, Terms},
        url::Address,
    },
    text::age,
};

/// How long the first decision waits for slow Sentinels, lest the quickest be one that is behind.
const FIRST_HEARING: Duration = Duration::from_millis(500);

#[derive(Clone)]
struct Opinion {
    epoch: u64,
    master: Address,
    asked: Moment,
    /// It neither thinks the master down nor is replacing it.
    stands_by_it: bool,
    sentinels: usize,
    down_after: Duration,
}

struct Panel {
    opinions: Vec<Option<Result<Opinion, String>>>,
    /// Outlasts the Sentinels that named it, or their silence would bring the old master back.
    newest: Option<(u64, Address)>,
    /// The most that there were said to be since all last answered. One that restarts cut off knows
    /// of no others.
    sentinels: usize,
    lease: Duration,
}

impl Panel {
    fn verdict(&mut self) -> Option<Result<Masters, String>> {
        let answers = self.opinions.iter().flatten().flatten();
        let Some(heard) = answers.clone().max_by_key(|opinion| opinion.epoch) else {
            let why = self.opinions[0].clone()?.err()?;
            return self.has_heard_all().then_some(Err(why));
        };
        // Epochs start again when the Sentinels are set up anew.
        let all_answer = answers.clone().count() == self.opinions.len();
        self.newest.take_if(|(epoch, _)| all_answer || *epoch <= heard.epoch);
        let (_, master) = self.newest.get_or_insert_with(|| (heard.epoch, heard.master.clone()));

        let listed = self.opinions.len();
        let remembered = if all_answer { 0 } else { self.sentinels };
        self.sentinels = answers.clone().map(|it| it.sentinels).fold(remembered, usize::max);
        // Whatever they say, half of those in the URL leave no majority for a failover elsewhere.
        let majority = (self.sentinels / 2 + 1).max(listed.div_ceil(2));
        let backers = answers.filter(|opinion| opinion.stands_by_it && opinion.master == *master);
        let mut asked = Vec::from_iter(backers.map(|opinion| opinion.asked));
        asked.sort_by(|one, other| other.cmp(one));
        let mut warnings = Vec::new();
        if listed < self.sentinels {
            let risk = match listed < majority {
                true => "too few to notice that the master was replaced",
                false => "so an outage of those it names can cost every lock",
            };
            warnings.push(format!(
                "the URL names {listed} of {} Sentinels, {risk}; name them all, and have them \
                 forget any that is gone with SENTINEL RESET",
                self.sentinels
            ));
        }
        if heard.down_after >= self.lease / 2 {
            warnings.push(format!(
                "Sentinel's down-after-milliseconds is {}, so a crash of the master can cost every \
                 lock; set it to {} or less, or raise the lease",
                age(heard.down_after),
                (self.lease / 6).as_millis()
            ));
        }
        let confirmed = asked.get(majority.min(listed) - 1).copied();
        Some(Ok(Masters { confirmed, warnings, ..Masters::sole(master.clone()) }))
    }

    fn has_heard_all(&self) -> bool {
        self.opinions.iter().all(Option::is_some)
    }
}

pub async fn follow(sentinels: Vec<Address>, master: String, terms: Terms, shared: Shared) {
    let (sender, mut heard) = mpsc::unbounded_channel();
    let poll = terms.sentinel_poll();
    let listeners = sentinels.iter().enumerate().map(|(index, address)| {
        let (sender, master, terms, shared) = (&sender, &master, &terms, &shared);
        async move {
            // The receiver lives as long as this future.
            let tell = |opinion| drop(sender.send((index, opinion)));
            loop {
                let Err(why) = listen(address, master, terms, shared, &tell).await;
                tell(Err(format!("Sentinel at {address}: {why}")));
                sleep(poll).await;
            }
        }
    });
    let judge = async {
        let mut panel = Panel {
            opinions: vec![None; sentinels.len()],
            newest: None,
            sentinels: 0,
            lease: terms.lease,
        };
        let all_heard = async {
            while !panel.has_heard_all()
                && let Some((index, opinion)) = heard.recv().await
            {
                panel.opinions[index] = Some(opinion);
            }
        };
        let _ = timeout(FIRST_HEARING, all_heard).await;
        loop {
            if let Some(verdict) = panel.verdict() {
                shared.tell(Input::Masters(verdict));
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
    terms: &Terms,
    shared: &Shared,
    tell: &impl Fn(Result<Opinion, String>),
) -> Result<Infallible, String> {
    // Renewals wait for this, so like them it must have time for a second connection.
    let (connector, poll, patience) =
        (shared.connector(), terms.sentinel_poll(), terms.renewal_timeout());
    let mut news = connector.sentinel(address, patience).await?;
    news.call(cmd("SUBSCRIBE").arg("+promoted-slave").arg("+switch-master")).await?;
    let (_open, mut news) = news.split();
    let mut questions = connector.sentinel(address, patience).await?;
    loop {
        let opinion = ask(&mut questions, master).await?;
        let pause = (opinion.asked + poll).since(Moment::now());
        tell(Ok(opinion));
        if let Ok(announcement) = timeout(pause, news.next()).await {
            announcement?;
        }
    }
}

async fn ask(sentinel: &mut Stream, master: &str) -> Result<Opinion, String> {
    let asked = Moment::now();
    // The epoch first: an old address under a new epoch would outvote the truth.
    let state: HashMap<String, String> =
        sentinel.query(cmd("SENTINEL").arg("MASTER").arg(master)).await?;
    let (host, port): (String, u16) =
        sentinel.query(cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(master)).await?;
    let text = |name| state.get(name).map_or("", String::as_str);
    let number = |name| text(name).parse::<u64>().unwrap_or(0);
    // Until a failover has ended, the state is still that of the old master.
    let is_promoted = (text("ip"), number("port")) != (&host, port.into());
    let is_doubted =
        ["s_down", "o_down", "failover_in_progress"].iter().any(|it| text("flags").contains(it));
    Ok(Opinion {
        epoch: number("config-epoch"),
        master: Address { host, port },
        asked,
        stands_by_it: is_promoted || !is_doubted,
        sentinels: number("num-other-sentinels") as usize + 1,
        down_after: Duration::from_millis(number("down-after-milliseconds")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn naming(port: u16, asked: u64) -> Result<Opinion, String> {
        Ok(Opinion {
            epoch: port.into(),
            master: Address { host: "redis".into(), port },
            asked: Moment::BOOT + Duration::from_secs(asked),
            stands_by_it: true,
            sentinels: 3,
            down_after: Duration::ZERO,
        })
    }

    fn judge(panel: &mut Panel, opinions: &[&Result<Opinion, String>]) -> Result<Masters, String> {
        panel.opinions = opinions.iter().map(|&opinion| Some(opinion.clone())).collect();
        panel.verdict().unwrap()
    }

    fn panel() -> Panel {
        Panel { opinions: Vec::new(), newest: None, sentinels: 0, lease: Duration::from_secs(30) }
    }

    #[test]
    fn a_deposed_master_comes_back_only_if_every_sentinel_names_it() {
        let (old, new, silent) = (naming(1, 0), naming(2, 0), Err("no answer".to_owned()));
        let mut panel = panel();

        for (opinions, port) in [
            ([&old, &new], Ok(2)),
            ([&old, &silent], Ok(2)),
            ([&silent, &silent], Err("no answer".into())),
            ([&old, &silent], Ok(2)),
            ([&old, &old], Ok(1)),
        ] {
            assert_eq!(judge(&mut panel, &opinions).map(|masters| masters.ranges[0].1.port), port);
        }
    }

    #[test]
    fn a_sentinel_that_has_forgotten_the_others_is_no_majority() {
        let alone = naming(1, 5).map(|opinion| Opinion { sentinels: 1, ..opinion });
        let silent = Err("no answer".to_owned());

        assert_eq!(judge(&mut panel(), &[&alone, &silent, &silent]).unwrap().confirmed, None);
        assert!(judge(&mut panel(), &[&alone]).unwrap().confirmed.is_some());
    }

    #[test]
    fn a_sentinel_outside_the_url_is_warned_of_and_counts_until_all_have_forgotten_it() {
        let (of_three, silent) = (naming(1, 5), Err("no answer".to_owned()));
        let of_four = of_three.clone().map(|opinion| Opinion { sentinels: 4, ..opinion });
        let mut panel = panel();

        for (opinions, is_confirmed, is_warned_of) in [
            ([&of_four, &of_four, &of_four], true, true),
            ([&of_three, &of_three, &silent], false, true),
            ([&of_three, &of_three, &of_three], true, false),
            ([&of_three, &of_three, &silent], true, false),
        ] {
            let Masters { confirmed, warnings, .. } = judge(&mut panel, &opinions).unwrap();
            assert_eq!((confirmed.is_some(), !warnings.is_empty()), (is_confirmed, is_warned_of));
        }
    }

    #[test]
    fn a_master_is_confirmed_as_of_the_oldest_word_in_a_majority() {
        let doubting = naming(1, 9).map(|opinion| Opinion { stands_by_it: false, ..opinion });
        let silent = Err("no answer".to_owned());

        for (opinions, confirmed) in [
            ([&naming(1, 5), &naming(1, 7), &naming(1, 3)], Some(5)),
            ([&naming(1, 5), &silent, &doubting], None),
            ([&naming(1, 5), &naming(1, 7), &naming(2, 8)], None),
        ] {
            let found = judge(&mut panel(), &opinions).unwrap().confirmed;
            assert_eq!(found.map(|moment| moment.since(Moment::BOOT).as_secs()), confirmed);
        }
    }
}
