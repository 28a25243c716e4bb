//! A set of keys that numbers them as they come, with no allocation for each.

use std::hash::{BuildHasher, RandomState};

use hashbrown::HashTable;

use super::{MOST_KEYS, TooManyKeys};

#[derive(Default)]
pub(super) struct KeyIndex {
    /// Every key, end to end.
    bytes: Vec<u8>,
    ends: Vec<usize>,
    databases: Vec<u32>,
    index: HashTable<IndexSlot>,
    hasher: RandomState,
}

/// It keeps its hash, so that growing the table reads no key.
struct IndexSlot {
    number: u32,
    hash: u32,
}

/// The table reads both ends of a hash.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl KeyIndex {
    pub fn key(&self, number: usize) -> &[u8] {
        let start = number.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.bytes[start..self.ends[number]]
    }

    pub fn database(&self, number: usize) -> u32 {
        self.databases[number]
    }

    pub fn find(&self, database: u32, key: &[u8]) -> Option<usize> {
        self.find_by(self.hasher.hash_one((database, key)) as u32, database, key)
    }

    fn find_by(&self, hash: u32, database: u32, key: &[u8]) -> Option<usize> {
        let is_same = |slot: &IndexSlot| {
            let number = slot.number as usize;
            slot.hash == hash && self.database(number) == database && self.key(number) == key
        };
        self.index.find(widen(hash), is_same).map(|slot| slot.number as usize)
    }

    /// The key's number. A new key gets the next one.
    pub fn insert(&mut self, database: u32, key: &[u8]) -> Result<usize, TooManyKeys> {
        let hash = self.hasher.hash_one((database, key)) as u32;
        if let Some(number) = self.find_by(hash, database, key) {
            return Ok(number);
        }
        let number = self.ends.len();
        if number == MOST_KEYS {
            return Err(TooManyKeys);
        }
        self.bytes.extend_from_slice(key);
        self.ends.push(self.bytes.len());
        self.databases.push(database);
        let slot = IndexSlot { number: number as u32, hash };
        self.index.insert_unique(widen(hash), slot, |slot| widen(slot.hash));
        Ok(number)
    }
}
