//! Stores as witnesses of an effect: a few keys or rows, read before and after.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use guardproof_core::keys::{Entry, Glob, MOST_KEYS, Need, Patterns, Reader, TooManyKeys, shown};
use guardproof_core::template::{Bindings, Template};

use super::sql::{self, Row};
use super::{Stores, Survey};

pub struct Snapshot {
    /// By database and key.
    keys: HashMap<(u32, Vec<u8>), Held>,
    survey: Survey,
    ended: Instant,
}

#[derive(Default)]
struct Held {
    digest: u64,
    expires: Option<Instant>,
}

#[derive(Default)]
struct Watcher {
    /// `None` watches everything.
    globs: Option<Vec<Glob>>,
    keys: HashMap<(u32, Vec<u8>), Held>,
}

impl Reader for Watcher {
    fn needs(&self, key: &[u8]) -> Need {
        let matches = |globs: &Vec<Glob>| globs.iter().any(|glob| glob.matches(key));
        if self.globs.as_ref().is_none_or(matches) { Need::Value } else { Need::Name }
    }

    fn wants_foreign_keys(&self) -> bool {
        false
    }

    fn take(&mut self, entry: Entry) -> Result<(), TooManyKeys> {
        if self.needs(entry.key) == Need::Value {
            let held = self.keys.entry((entry.database, entry.key.into())).or_default();
            *held = Held { digest: entry.digest(held.digest), expires: entry.expires };
        }
        if self.keys.len() > MOST_KEYS { Err(TooManyKeys) } else { Ok(()) }
    }
}

impl Watcher {
    fn finish(self, survey: Survey) -> Snapshot {
        Snapshot { keys: self.keys, survey, ended: Instant::now() }
    }
}

impl Stores {
    /// The keys that match, and their values as far as the store gives them.
    pub async fn keys(
        &self,
        name: &str,
        patterns: &Patterns,
        bindings: &Bindings,
        patience: Duration,
    ) -> Result<Snapshot> {
        let mut watcher = Watcher { globs: Some(patterns.render(bindings)), ..Watcher::default() };
        let survey = self.get(name)?.scan(&mut watcher, patience).await;
        Ok(watcher.finish(survey.with_context(|| unreadable(name))?))
    }

    /// The rows of a query, in any order.
    pub async fn rows(
        &self,
        name: &str,
        query: &Template,
        bindings: &Bindings,
        patience: Duration,
    ) -> Result<Snapshot> {
        let mut watcher = Watcher::default();
        let mut each = |row: Row| {
            let value = sql::parts(row.cells.into_iter());
            Ok(watcher.take(Entry { value: Some(&value), is_row: true, ..Entry::default() })?)
        };
        self.query(name, query, bindings, &mut each, patience).await?;
        Ok(watcher.finish(Survey::default()))
    }

    /// Hands each row of `query` to `each`.
    pub async fn query(
        &self,
        name: &str,
        query: &Template,
        bindings: &Bindings,
        each: &mut dyn FnMut(Row) -> Result<()>,
        patience: Duration,
    ) -> Result<()> {
        let database = self.get(name)?.sql().context("this store takes no query")?;
        let read =
            async { sql::read(database, &sql::render(query, bindings)?, each, patience).await };
        read.await.with_context(|| unreadable(name))
    }
}

pub fn unreadable(store: &str) -> String {
    format!("the store `{store}` could not be read in full")
}

impl Snapshot {
    /// An error says why a difference proves nothing.
    pub fn differs_from(&self, before: &Self) -> Result<bool> {
        let digest = |key| self.keys.get(key).map(|held| held.digest);
        let changed: Vec<_> =
            before.keys.iter().filter(|(key, held)| digest(*key) != Some(held.digest)).collect();
        let has_new = self.keys.keys().any(|key| !before.keys.contains_key(key));
        if changed.is_empty() && !has_new {
            return Ok(false);
        }
        if let Some(upheaval) = self.survey.upheaval_since(&before.survey) {
            bail!("the store {upheaval}");
        }
        let was_due = |held: &Held| held.expires.is_some_and(|expires| expires <= self.ended);
        if !has_new && changed.iter().all(|(_, held)| was_due(held)) {
            let first = changed.iter().map(|((_, key), _)| key).min();
            bail!("`{}` may have expired by itself", shown(first.map_or(&[], Vec::as_slice)));
        }
        Ok(true)
    }
}
