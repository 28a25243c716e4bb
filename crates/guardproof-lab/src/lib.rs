//! Labs, and the process that owns their children and folders.

mod capability;
pub mod keeper;
mod lab;
pub mod program;

pub use capability::Capability;
pub use keeper::{Child, Command, Exit, Keeper};
pub use lab::*;
