//! The limits that are the same for every daemon.

/// Bytes in a frame, not counting its length.
pub const MAX_FRAME_BYTES: usize = 1 << 20;
pub const MAX_KEY_BYTES: usize = 1024;
/// Keys in an `acquire`, and grants in a `check`.
pub const MAX_REQUEST_KEYS: usize = 10_000;
/// Bytes in the name of a client, an owner or a store.
pub const MAX_NAME_BYTES: usize = 256;
pub const MAX_LISTED_LOCKS: usize = 1000;
pub const MAX_LISTED_HOLDERS: usize = 100;
/// What the daemon keeps in a store for itself starts with this.
pub const RESERVED_PREFIX: &str = "sidelock:";
