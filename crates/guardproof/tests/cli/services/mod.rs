//! Attacks, allows and canaries on HTTP services, MCP servers and commands.

mod alerts;
mod bad_suites;
mod canaries;
mod example;
mod mcp;
mod nginx;
mod processes;
mod prometheus;
mod requests;
mod server;
mod sharing;
mod shop;
mod verdicts;
mod witnesses;

pub use example::shop;
pub use nginx::certify;
pub use server::{free_address, wait_until};
