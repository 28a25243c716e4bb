//! Labs, and the process that owns their children and folders.
//!
//! A [`LabFactory`] finds out which kind of lab this machine allows, and makes a [`Lab`] for each
//! attempt. A lab holds files, and its [`Keeper`] starts each command under a restriction.

mod capability;
mod factory;
mod files;
mod keeper;
mod lab;
mod os;
pub mod program;
mod repository;
mod restriction;
mod seed;
mod site;
pub mod symptoms;
mod view;

pub use capability::{Capability, LabKind};
pub use factory::{LabFactory, LabOptions};
pub use keeper::{Child, Command, Exit, KEEPER_ARGUMENT, Keeper, clear_leftovers, serve_keeper};
pub use lab::{Lab, inherited};
pub use os::system_folder;
pub use repository::Repository;
pub use seed::Seed;
pub use site::{NO_WORKSPACE, Needs, Site};
pub use view::View;
