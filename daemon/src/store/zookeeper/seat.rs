//! One claim's node, as far as it is known.

use std::sync::Mutex;

use crate::store::queued::{Secret, Standing, lock};

pub struct Seat {
    pub folder: String,
    pub stem: String,
    pub secret: Secret,
    pub memory: Mutex<Memory>,
}

#[derive(Clone, Default)]
pub struct Memory {
    /// A request that makes the node has been sent.
    pub asked: bool,
    /// The node's name and zxid, once they are known.
    pub node: Option<(String, i64)>,
    /// How many levels of folders the claim made, and tries to remove.
    pub made: usize,
}

impl Seat {
    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.folder)
    }

    pub fn standing(&self, line: &[String]) -> Standing {
        let Some((name, zxid)) = lock(&self.memory).node.clone() else {
            return Standing::Gone;
        };
        match line.iter().position(|other| *other == name) {
            None => Standing::Gone,
            Some(0) => Standing::First { stamp: zxid as u64 },
            Some(place) => Standing::Behind {
                first: self.path(&line[0]),
                previous: self.path(&line[place - 1]),
            },
        }
    }
}
