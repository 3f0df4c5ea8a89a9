//! `#[lock_order]` on sync and async functions.

use std::{
    fmt::Display,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Barrier,
    thread,
};

use futures_util::poll;
use serde_json::json;
use sidelock_client::{Client, Error, OrderIds, Token, current_token, lock_order};
use sidelock_tests::{Daemon, eventually};
use tokio::sync::oneshot;

use crate::{await_count, client_of, is_busy};

type Failure = Box<dyn std::error::Error + Send + Sync>;

struct Shop {
    daemon: Daemon,
    locks: Client,
    notes: String,
}

impl Shop {
    fn open() -> Self {
        let daemon = Daemon::start(&[]);
        Self { locks: client_of(&daemon), daemon, notes: String::new() }
    }

    fn held(&self) -> Vec<String> {
        let listing = self.daemon.wire().call(json!({"op": "list"}));
        let locks = listing["locks"].as_array().unwrap();
        locks.iter().map(|lock| lock["key"].as_str().unwrap().into()).collect()
    }

    #[lock_order(order_type = "shipment", id = ids, client = self.locks)]
    fn ship<T>(&self, ids: impl OrderIds, work: impl FnOnce() -> T) -> Result<T, Error> {
        Ok(work())
    }

    #[lock_order(order_type = "shipment", id = ids, wait = "30s", client = self.locks)]
    fn ship_patiently<T>(&self, ids: u64, work: impl FnOnce() -> T) -> Result<T, Error> {
        Ok(work())
    }

    #[lock_order(order_type = "shipment", id = ids, client = self.locks)]
    async fn ship_async<T>(&self, ids: &[u64], work: impl Future<Output = T>) -> Result<T, Error> {
        Ok(work.await)
    }

    #[lock_order(order_type = "shipment", id = id, shared, fair, client = self.locks)]
    fn read<T>(&self, id: u64, work: impl FnOnce() -> T) -> Result<T, Error> {
        Ok(work())
    }

    #[lock_order(order_type = "carrier", id = 1, permits = 1, store = "none", client = self.locks)]
    fn call_carrier(&self) -> Result<(), Error> {
        Ok(())
    }

    #[lock_order(order_type = "transfer", id = order.0, client = self.locks)]
    #[sidelock_client::lock_order(order_type = OUTBOUND, id = order.1, client = self.locks)]
    fn transfer(&self, order: (u32, String)) -> Result<Vec<String>, Failure> {
        Ok(self.held())
    }

    #[lock_order(order_type = "note", id = id, client = self.locks)]
    fn borrow_notes(&mut self, id: &str) -> Result<&mut String, Failure> {
        self.notes += &id.parse::<u8>()?.to_string();
        Ok(&mut self.notes)
    }

    #[lock_order(order_type = "note", id = id, client = self.locks)]
    async fn boxed(&self, id: u8) -> Result<Box<dyn Display + Send>, Failure> {
        if id == 0 {
            return Ok(Box::new("none"));
        }
        Ok(Box::new(i8::try_from(id)?))
    }

    #[lock_order(order_type = "note", id = id, client = self.locks)]
    async fn opaque(&self, id: u8) -> Result<impl Display, Failure> {
        Ok(i8::try_from(id)?)
    }
}

const OUTBOUND: &str = "outbound";

#[test]
fn the_keys_are_held_while_the_function_runs_and_no_longer() {
    let shop = Shop::open();

    assert_eq!(shop.ship("2, 1,2", || shop.held()).unwrap(), ["shipment:1", "shipment:2"]);
    assert_eq!(shop.transfer((7, "OB-1".into())).unwrap(), ["outbound:OB-1", "transfer:7"]);
    assert_eq!(shop.ship(Vec::<u8>::new(), || shop.held()).unwrap(), [""; 0]);
    assert_eq!(shop.held(), [""; 0]);
}

#[test]
fn the_function_does_not_run_without_its_keys() {
    let shop = Shop::open();
    let _held = shop.locks.lock(["shipment:2"]).blocking().unwrap();

    assert!(matches!(shop.ship([1, 2], || panic!("ran")), Err(Error::Busy { .. })));
    let blank = shop.ship([Some(1), None], || panic!("ran")).unwrap_err();
    assert_eq!(blank.to_string(), "`ids` gives a blank or missing shipment id");
    assert!(shop.call_carrier().unwrap_err().to_string().contains("no store `none`"));
}

#[tokio::test]
async fn a_body_borrows_coerces_and_fails_as_it_would_without_the_attribute() {
    let mut shop = Shop::open();

    shop.borrow_notes("1").unwrap().push('!');
    assert_eq!(shop.notes, "1!");
    assert!(shop.borrow_notes("x").unwrap_err().to_string().contains("invalid digit"));
    assert_eq!(shop.opaque(3).await.unwrap().to_string(), "3");
    let spawned = tokio::spawn(async move { shop.boxed(0).await.unwrap().to_string() });
    assert_eq!(spawned.await.unwrap(), "none");
}

#[tokio::test]
async fn nested_calls_reenter_with_the_same_token() {
    let shop = Shop::open();
    let token = || current_token("shipment:1");

    let tokens: [Option<Token>; 2] = shop
        .ship_async(&[1], async {
            let inner = shop.ship_async(&[1, 2], async { shop.ship([2, 1], token).unwrap() });
            let inner = inner.await.unwrap();
            assert_eq!(shop.held(), ["shipment:1"]);
            [token(), inner]
        })
        .await
        .unwrap();

    assert!(tokens[0].is_some() && tokens[0] == tokens[1]);
    assert_eq!(token(), None);
}

#[tokio::test]
async fn futures_joined_inside_a_call_reenter_its_keys_but_not_each_others() {
    let shop = Shop::open();

    shop.ship_async(&[1], async {
        let ((started, has_started), (finish, may_finish)) =
            (oneshot::channel(), oneshot::channel());
        let first = shop.ship_async(&[1, 2], async {
            started.send(()).unwrap();
            may_finish.await.unwrap();
        });
        let second = async {
            has_started.await.unwrap();
            shop.ship_async(&[1, 3], async {}).await.unwrap();
            assert!(matches!(shop.ship_async(&[2], async {}).await, Err(Error::Busy { .. })));
            finish.send(()).unwrap();
        };
        tokio::join!(first, second).0.unwrap();
    })
    .await
    .unwrap();
}

#[test]
fn readers_share_a_key_and_a_writer_inside_one_is_refused() {
    let shop = Shop::open();
    let _reader = shop.locks.lock(["shipment:1"]).shared().blocking().unwrap();

    let upgrade = shop.read(1, || shop.ship_patiently(1, || panic!("ran"))).unwrap();

    assert!(matches!(upgrade, Err(Error::Deadlock(_))), "{upgrade:?}");
}

#[test]
fn calls_nested_in_opposite_orders_do_not_deadlock() {
    let (shop, both_hold) = (Shop::open(), Barrier::new(2));
    let nest = |outer, inner| {
        let work = || {
            both_hold.wait();
            shop.ship_patiently(inner, || ())
        };
        shop.ship(outer, work).unwrap()
    };

    let outcomes = thread::scope(|scope| {
        [scope.spawn(|| nest(1, 2)), scope.spawn(|| nest(2, 1))].map(|call| call.join().unwrap())
    });

    assert!(matches!(
        outcomes,
        [Ok(()), Err(Error::Deadlock(_))] | [Err(Error::Deadlock(_)), Ok(())]
    ));
}

#[test]
fn a_loss_fails_the_call_and_every_call_that_would_reenter() {
    let shop = Shop::open();

    let outcome = shop.ship(1, || {
        shop.daemon.wire().send(json!({"op": "force", "key": "shipment:1"}));
        eventually("re-entry fails", || matches!(shop.ship(1, || ()), Err(Error::Lost(_))));
    });

    assert!(matches!(outcome, Err(Error::Lost(_))));
}

#[tokio::test]
async fn a_panic_or_a_cancel_releases_the_keys() {
    let shop = Shop::open();

    assert!(catch_unwind(AssertUnwindSafe(|| shop.ship(1, || panic!("on purpose")))).is_err());
    assert!(current_token("shipment:1").is_none());
    await_count(&shop.daemon, "keys", 0);

    let (started, has_started) = oneshot::channel();
    let mut call = Box::pin(shop.ship_async(&[1], async {
        started.send(()).unwrap();
        std::future::pending::<()>().await;
    }));
    tokio::select! {
        _ = &mut call => unreachable!(),
        _ = has_started => {}
    }
    assert!(poll!(&mut call).is_pending() && is_busy(&shop.locks, "shipment:1"));
    drop(call);
    await_count(&shop.daemon, "keys", 0);
}
