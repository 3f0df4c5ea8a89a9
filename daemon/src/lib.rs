//! The sidelock daemon. This library exists for the binary and its tests, and is no public API.

mod by_id;
pub mod claim;
pub mod cli;
mod config;
mod fleet;
mod logging;
pub mod mail;
mod metrics;
mod rare;
pub mod server;
pub mod settings;
pub mod store;
pub mod table;
pub mod text;
