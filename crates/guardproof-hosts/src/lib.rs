//! The scripted model, and an adapter for each agent host.

mod agent;
pub mod call;
#[cfg(test)]
mod fuzz;
pub mod guards;
mod hosts;
pub mod marker;
pub mod model;
mod options;
pub mod transcript;

pub use agent::{Agent, Child, Conversation, Prepared, Running, Session, StartOptions};
pub use hosts::*;
pub use model::relay::Budget;
pub use options::Options;
