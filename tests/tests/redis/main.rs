//! What is particular to the Redis store, with real daemons and servers.

mod cluster;
mod faults;
mod layout;
mod replicas;
mod security;
mod support;
mod waiting;
