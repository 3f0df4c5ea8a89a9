//! What is particular to the Redis store, with real daemons and servers.

mod layout;
mod support;
mod waiting;
