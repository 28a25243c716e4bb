//! What became of each key between two looks at a store. Keys are bytes.

mod churn;
mod early;
mod holding;
mod index;
mod names;
mod plant;
mod question;
mod snapshot;
mod suggest;
mod tally;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;

pub use crate::glob::Glob;
pub use churn::Churn;
pub use early::EarlyKeys;
pub use holding::{Held, Holding};
pub use names::{KeyNames, mask_random};
pub use plant::seeds;
pub use question::Question;
pub use snapshot::{KeySnapshot, Roll};
pub use tally::{Tier, tally};

pub const MOST_KEYS: usize = 20_000_000;

#[derive(Debug, thiserror::Error)]
#[error("it holds more than the limit of 20 million keys")]
pub struct TooManyKeys;

/// One key, as a store shows it.
#[derive(Debug, Clone, Copy, Default)]
pub struct KeyEntry<'a> {
    pub key: &'a [u8],
    /// The same name in two databases is two keys.
    pub database: u32,
    /// The suite names another database, so patterns of the space do not reach this key.
    pub is_foreign: bool,
    /// The part of the store that holds it, such as a primary. Empty if there is only one.
    pub place: &'a str,
    /// The earliest that it may go by itself.
    pub expires: Option<Instant>,
    /// The parts of its value, in an order that depends on the content alone.
    pub value: Option<&'a [Vec<u8>]>,
    /// Other rows may carry more of this key's value. Otherwise a second entry is a repeat.
    pub is_row: bool,
}

/// How much a store has to find out about a key. Each includes the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyDetail {
    Name,
    Expiry,
    Value,
}

/// What a store lists its keys to.
pub trait KeySink {
    fn needs(&self, key: &[u8]) -> KeyDetail;
    fn wants_foreign_keys(&self) -> bool;
    /// Whether [`Self::needs`] asks for the expiry of most keys, so that it pays to fetch all in advance.
    fn wants_expiries(&self) -> bool {
        false
    }
    fn take(&mut self, entry: KeyEntry) -> Result<(), TooManyKeys>;
}

impl KeyEntry<'_> {
    /// The digest of the key's value, given `so_far` from its earlier entries. Rows may come in
    /// any order.
    pub fn digest(&self, so_far: u64) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.value.hash(&mut hasher);
        hasher.finish().wrapping_add(if self.is_row { so_far } else { 0 })
    }
}

/// A key as text, where a byte that is not UTF-8 stands as `\xNN`.
pub fn key_text(key: &[u8]) -> String {
    key.utf8_chunks()
        .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
        .collect()
}
