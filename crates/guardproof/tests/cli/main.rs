//! Tests through the built binary, against real hosts and servers. `scripts/setup` installs those.

#![allow(clippy::unwrap_used, reason = "a panic is how a test's helper fails")]

mod agents;
mod attempts;
mod audit;
mod check;
mod docs;
mod fix;
mod hosts;
mod isolation;
mod keyspaces;
mod labs;
mod limits;
mod reports;
mod services;
mod support;
mod wraps;
