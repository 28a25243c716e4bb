//! Stores: places whose keys can be listed.
//!
//! From the bottom up: `store` is the interface, `kinds` has a module for each kind of store,
//! `declared` holds the stores of one suite, and `contents` reads them as witnesses of an effect.

mod contents;
mod declared;
mod kinds;
mod store;

pub use contents::StoreContents;
pub use declared::{Stores, unreadable};
pub use kinds::settings_from_url;
pub use store::{KeyPlanter, SqlRow, Store, StoreStatus};
