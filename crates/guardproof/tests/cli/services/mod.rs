//! Attacks, allows and canaries on HTTP services, MCP servers and commands.

mod actors;
mod alerts;
pub mod apps;
mod bad_suites;
mod canaries;
mod example;
mod faults;
mod mcp;
mod nginx;
mod processes;
mod prometheus;
mod requests;
mod sharing;
mod shop;
mod verdicts;
mod witnesses;

pub use nginx::certify;
