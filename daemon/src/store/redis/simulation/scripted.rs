//! A world with no workers, for tests that give the commands themselves.

use std::time::Duration;

use sidelock_protocol::{Key, Mode};

use super::{ORDERLY, Scenario, world::World};
use crate::{
    claim::{ClaimId, ClientId, Command},
    store::redis::core::Input,
};

pub const IDLE: Scenario = Scenario { workers_per_host: 0, length: Duration::ZERO, ..ORDERLY };

pub fn idle_world(scenario: Scenario) -> World {
    let mut world = World::new(scenario, 0, false, Default::default());
    world.run_for(Duration::from_secs(3));
    world.ledger.keeps_events = true;
    world
}

pub fn claims(
    ids: std::ops::Range<u64>,
    client: u32,
    key: impl Fn(u64) -> String,
    mode: Mode,
) -> impl Iterator<Item = Input> {
    ids.map(move |id| {
        let (key, client) = (Key::new(&key(id)).unwrap(), ClientId(client));
        Input::Command(Command::Claim {
            claim: ClaimId(id),
            key,
            mode,
            fair: false,
            wait: false,
            client,
        })
    })
}
