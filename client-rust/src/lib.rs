//! Takes distributed locks through the sidelock daemon on this host.
//!
//! ```no_run
//! # async fn ship() -> Result<(), sidelock_client::Error> {
//! use std::time::Duration;
//!
//! let client = sidelock_client::Client::builder().name("billing").build()?;
//! let guard = client.lock(["shipment:1"]).wait(Duration::from_secs(5)).await?;
//! println!("shipping with token {}", guard.token());
//! guard.release().await
//! # }
//! ```
//!
//! The futures work on any executor, and each has a blocking twin. [`macro@lock_order`] locks around a
//! whole function.

mod client;
mod error;
mod executor;
mod guard;
mod order;
mod request;
mod session;

pub use client::{Builder, Client};
pub use error::{Error, Loss};
pub use guard::Guard;
pub use order::{OrderIds, current_token};
pub use request::Request;
pub use sidelock_macros::lock_order;
pub use sidelock_protocol::Token;

/// What `#[lock_order]` expands to. No public API.
#[doc(hidden)]
pub mod __private {
    pub use sidelock_protocol::Mode;

    pub use crate::order::Order;
}
