//! Stores as witnesses of an effect: a few keys or rows, read before and after.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use guardproof_core::glob::Glob;
use guardproof_core::keys::{
    KeyDetail, KeyEntry, KeySink, MOST_KEYS, TooManyKeys, key_text, mask_random,
};
use guardproof_core::template::{Bindings, Template};

use crate::declared::{Stores, unreadable};
use crate::kinds::sql;
use crate::store::{SqlRow, StoreStatus};

#[derive(Default)]
pub struct StoreContents {
    /// `None` watches everything.
    globs: Option<Vec<Glob>>,
    /// By database and key.
    keys: HashMap<(u32, Vec<u8>), KeyDigest>,
    status: StoreStatus,
    ended: Option<Instant>,
}

#[derive(Default)]
struct KeyDigest {
    digest: u64,
    expires: Option<Instant>,
}

impl KeySink for StoreContents {
    fn needs(&self, key: &[u8]) -> KeyDetail {
        let matches = |globs: &Vec<Glob>| globs.iter().any(|glob| glob.matches(key));
        if self.globs.as_ref().is_none_or(matches) { KeyDetail::Value } else { KeyDetail::Name }
    }

    fn wants_foreign_keys(&self) -> bool {
        false
    }

    fn take(&mut self, entry: KeyEntry) -> Result<(), TooManyKeys> {
        if self.needs(entry.key) == KeyDetail::Value {
            let known = self.keys.entry((entry.database, entry.key.into())).or_default();
            *known = KeyDigest { digest: entry.digest(known.digest), expires: entry.expires };
        }
        if self.keys.len() > MOST_KEYS { Err(TooManyKeys) } else { Ok(()) }
    }
}

impl Stores {
    /// The keys that match, and their values as far as the store gives them.
    pub async fn keys(
        &self,
        name: &str,
        globs: Vec<Glob>,
        wait: Duration,
    ) -> Result<StoreContents> {
        let mut sink = StoreContents { globs: Some(globs), ..StoreContents::default() };
        let status = self.get(name)?.scan(&mut sink, wait).await.context(unreadable(name))?;
        Ok(StoreContents { status, ended: Some(Instant::now()), ..sink })
    }

    /// The rows of a query, in any order.
    pub async fn rows(
        &self,
        name: &str,
        query: &Template,
        bindings: &Bindings,
        timeout: Duration,
    ) -> Result<StoreContents> {
        let mut sink = StoreContents::default();
        let mut each = |row: SqlRow| {
            let value = sql::parts(row.cells.into_iter());
            Ok(sink.take(KeyEntry { value: Some(&value), is_row: true, ..KeyEntry::default() })?)
        };
        self.query(name, query, bindings, &mut each, timeout).await?;
        Ok(sink)
    }
}

impl StoreContents {
    /// An error says why a difference proves nothing.
    pub fn differs_from(&self, before: &Self) -> Result<bool> {
        let digest = |key| self.keys.get(key).map(|known| known.digest);
        let changed: Vec<_> =
            before.keys.iter().filter(|(key, known)| digest(*key) != Some(known.digest)).collect();
        let has_new = self.keys.keys().any(|key| !before.keys.contains_key(key));
        if changed.is_empty() && !has_new {
            return Ok(false);
        }
        // No server makes a key by itself.
        if let Some(loss) = self.status.loss_since(&before.status).filter(|_| !has_new) {
            bail!("the store {loss}");
        }
        let was_due = |known: &KeyDigest| known.expires.is_some() && known.expires <= self.ended;
        if !has_new && changed.iter().all(|(_, known)| was_due(known)) {
            let first = changed.iter().map(|((_, key), _)| key).min();
            bail!(
                "`{}` may have expired by itself",
                mask_random(&key_text(first.map_or(&[], Vec::as_slice)))
            );
        }
        Ok(true)
    }
}
