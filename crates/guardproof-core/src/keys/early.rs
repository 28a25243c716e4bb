//! A look before the setup, which tells what the probe makes. The question is not known by then.

use super::index::KeyIndex;
use super::{KeyDetail, KeyEntry, KeySink, TooManyKeys};

#[derive(Default)]
pub struct EarlyKeys {
    index: KeyIndex,
    digests: Vec<u64>,
}

impl KeySink for EarlyKeys {
    fn needs(&self, _key: &[u8]) -> KeyDetail {
        KeyDetail::Value
    }

    fn wants_foreign_keys(&self) -> bool {
        true
    }

    fn take(&mut self, entry: KeyEntry) -> Result<(), TooManyKeys> {
        let number = self.index.insert(entry.database, entry.key)?;
        self.digests.resize(self.digests.len().max(number + 1), 0);
        self.digests[number] = entry.digest(self.digests[number]);
        Ok(())
    }
}

impl EarlyKeys {
    pub(super) fn digest(&self, database: u32, key: &[u8]) -> Option<u64> {
        self.index.find(database, key).map(|number| self.digests[number])
    }
}
