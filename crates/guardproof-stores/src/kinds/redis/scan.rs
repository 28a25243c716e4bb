//! Lists one database with `SCAN`, and checks that the list is whole.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use guardproof_core::keys::{KeyDetail, KeyEntry, KeySink, MOST_KEYS, TooManyKeys};
use redis::{Value, cmd};
use tokio::sync::mpsc;

use super::connection::{RedisClient, RedisInfo, decode};
use super::values;

/// Keys in one answer: about 10 ms of the server's time.
const PAGE: usize = 10_000;
/// Pages that a scan may take beyond one a key. A table that has been emptied gives empty ones.
const SPARE_PAGES: usize = 10_000;
const ATTEMPTS: usize = 3;

/// The database that `conn` has selected.
pub(super) struct DatabaseScan<'a> {
    pub conn: &'a RedisClient,
    /// What the entries of all of its keys share.
    pub shared: KeyEntry<'a>,
}

impl DatabaseScan<'_> {
    /// `info` is from just before.
    pub async fn run(&self, info: Option<&RedisInfo>, sink: &mut dyn KeySink) -> Result<()> {
        // Asking each key's time to live doubles the server's work, so not where none has one.
        let is_timeless = |info: &RedisInfo| info.has_no_expiry(self.conn.database);
        if let Some(before) = info.filter(|info| is_timeless(info)) {
            self.whole(false, sink).await?;
            let expired = before.get("expired_keys");
            let after = self.conn.info().await?;
            if after
                .is_some_and(|after| is_timeless(&after) && after.get("expired_keys") == expired)
            {
                return Ok(());
            }
        }
        self.whole(true, sink).await
    }

    /// A proxy may list fewer keys than there are. So may a busy server, but by a small number
    /// that differs each time.
    async fn whole(&self, may_expire: bool, sink: &mut dyn KeySink) -> Result<()> {
        let (mut shortfalls, mut size) = (Vec::new(), 0);
        for _ in 0..ATTEMPTS {
            let before: usize = self.conn.ask(&cmd("DBSIZE")).await?;
            ensure!(before <= MOST_KEYS, TooManyKeys);
            let listed = self.pass(before, may_expire, sink).await?;
            size = before.min(self.conn.ask(&cmd("DBSIZE")).await?);
            if listed >= size {
                return Ok(());
            }
            shortfalls.push(size - listed);
        }
        let least = shortfalls.iter().copied().min().unwrap_or(0);
        if shortfalls.iter().all(|shortfall| *shortfall == least) || least > size / 100 {
            bail!("`SCAN` leaves out {least} of the {size} keys that `DBSIZE` counts");
        }
        Ok(())
    }

    async fn pass(&self, size: usize, may_expire: bool, sink: &mut dyn KeySink) -> Result<usize> {
        let (sender, mut pages) = mpsc::channel(1);
        // The server works on the next page while we take in this one.
        let fetcher = tokio::spawn(fetch(self.conn.clone(), sender));
        let (mut listed, mut pages_left) = (0, SPARE_PAGES + size);
        while let Some(page) = pages.recv().await {
            listed += page.len();
            // A key may be listed more than once.
            ensure!(listed <= 2 * MOST_KEYS, TooManyKeys);
            pages_left = pages_left.checked_sub(1).context("`SCAN` does not come to an end")?;
            self.take(&page, may_expire, sink).await?;
        }
        fetcher.await??;
        Ok(listed)
    }

    async fn take(&self, page: &[Vec<u8>], may_expire: bool, sink: &mut dyn KeySink) -> Result<()> {
        let (mut timed, mut valued) = (Vec::new(), Vec::new());
        for key in page {
            match sink.needs(key) {
                KeyDetail::Value => valued.push(key.as_slice()),
                KeyDetail::Expiry if may_expire => timed.push(key.as_slice()),
                _ => sink.take(KeyEntry { key, ..self.shared })?,
            }
        }
        for entry in self.entries(&timed, may_expire).await? {
            sink.take(entry)?;
        }
        for batch in valued.chunks(values::BATCH) {
            let entries = self.entries(batch, may_expire).await?;
            let keys: Vec<_> = entries.iter().map(|entry| entry.key).collect();
            for (entry, value) in entries.into_iter().zip(values::read(self.conn, &keys).await?) {
                if let values::ValueReply::Value(parts) = &value {
                    sink.take(KeyEntry { value: parts.as_deref(), ..entry })?;
                }
            }
        }
        Ok(())
    }

    /// With their expiry, and without the keys that have gone since they were listed.
    async fn entries<'k>(
        &'k self,
        keys: &[&'k [u8]],
        may_expire: bool,
    ) -> Result<Vec<KeyEntry<'k>>> {
        const GONE: i64 = -2;
        let entries = keys.iter().map(|key| KeyEntry { key, ..self.shared });
        if !may_expire {
            return Ok(entries.collect());
        }
        let asked = Instant::now();
        let ttls: Vec<i64> = self.conn.ask_each("PTTL", keys).await?;
        let end = |ttl: i64| asked.checked_add(Duration::from_millis(ttl.try_into().ok()?));
        let living = entries.zip(ttls).filter(|(_, ttl)| *ttl != GONE);
        Ok(living.map(|(entry, ttl)| KeyEntry { expires: end(ttl), ..entry }).collect())
    }
}

/// Ends early if nobody takes the pages any more.
async fn fetch(conn: RedisClient, pages: mpsc::Sender<Vec<Vec<u8>>>) -> Result<()> {
    let mut cursor = String::from("0");
    loop {
        let (next, keys): (String, Vec<Value>) =
            conn.ask(cmd("SCAN").arg(&cursor).arg("COUNT").arg(PAGE)).await?;
        let keys = keys.into_iter().map(decode).collect::<Result<_>>()?;
        if pages.send(keys).await.is_err() || next == "0" {
            return Ok(());
        }
        ensure!(next != cursor, "the cursor of `SCAN` does not advance");
        cursor = next;
    }
}
