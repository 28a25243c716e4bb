//! Lists one database with `SCAN`, and checks that the list is whole.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::OptionFuture;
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
/// The time to live of a key that is not there.
pub(super) const GONE: i64 = -2;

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
        let all_timed = may_expire && sink.wants_expiries();
        // The server works on the next page while we take in this one.
        let fetcher = tokio::spawn(fetch(self.conn.clone(), all_timed, sender));
        let (mut listed, mut pages_left) = (0, SPARE_PAGES + size);
        while let Some(page) = pages.recv().await {
            listed += page.keys.len();
            // A key may be listed more than once.
            ensure!(listed <= 2 * MOST_KEYS, TooManyKeys);
            pages_left = pages_left.checked_sub(1).context("`SCAN` does not come to an end")?;
            self.take(&page, may_expire, sink).await?;
        }
        fetcher.await??;
        Ok(listed)
    }

    async fn take(&self, page: &KeyPage, may_expire: bool, sink: &mut dyn KeySink) -> Result<()> {
        let (mut timed, mut valued) = (Vec::new(), Vec::new());
        for (at, key) in page.keys.iter().enumerate() {
            let Some(expires) = page.lives.as_ref().map_or(Some(None), |it| it.expiry(at)) else {
                continue;
            };
            let entry = KeyEntry { key, expires, ..self.shared };
            match sink.needs(key) {
                KeyDetail::Name => sink.take(entry)?,
                _ if may_expire && page.lives.is_none() => timed.push(entry),
                KeyDetail::Expiry => sink.take(entry)?,
                KeyDetail::Value => valued.push(entry),
            }
        }
        let lives = Lives::ask(self.conn, &Vec::from_iter(timed.iter().map(|it| it.key))).await?;
        for (at, entry) in timed.into_iter().enumerate() {
            match lives.expiry(at).map(|expires| KeyEntry { expires, ..entry }) {
                Some(entry) if sink.needs(entry.key) == KeyDetail::Value => valued.push(entry),
                Some(entry) => sink.take(entry)?,
                None => {}
            }
        }
        for batch in valued.chunks(values::BATCH) {
            let keys: Vec<_> = batch.iter().map(|entry| entry.key).collect();
            for (entry, value) in batch.iter().zip(values::read(self.conn, &keys).await?) {
                if let values::ValueReply::Value(parts) = &value {
                    sink.take(KeyEntry { value: parts.as_deref(), ..*entry })?;
                }
            }
        }
        Ok(())
    }
}

struct KeyPage {
    keys: Vec<Vec<u8>>,
    lives: Option<Lives>,
}

/// What `PTTL` said of some keys, and when it was asked.
struct Lives(Vec<i64>, Instant);

impl Lives {
    async fn ask(conn: &RedisClient, keys: &[impl AsRef<[u8]>]) -> Result<Self> {
        let asked = Instant::now();
        Ok(Self(conn.count_each("PTTL", keys).await?, asked))
    }

    /// `None` for a key that has gone since it was listed.
    fn expiry(&self, at: usize) -> Option<Option<Instant>> {
        let end = |life: i64| self.1.checked_add(Duration::from_millis(life.try_into().ok()?));
        (self.0[at] != GONE).then(|| end(self.0[at]))
    }
}

/// Ends early if nobody takes the pages any more.
async fn fetch(conn: RedisClient, are_timed: bool, pages: mpsc::Sender<KeyPage>) -> Result<()> {
    let mut listed = Some(scan(&conn, "0").await?);
    while let Some((cursor, keys)) = listed {
        // Both are sent at once, so that the server never waits for us.
        let next = OptionFuture::from((cursor != "0").then(|| scan(&conn, &cursor)));
        let (next, lives) = tokio::join!(biased; next, OptionFuture::from(are_timed.then(|| Lives::ask(&conn, &keys))));
        let lives = lives.transpose()?;
        if pages.send(KeyPage { keys, lives }).await.is_err() {
            break;
        }
        listed = next.transpose()?;
    }
    Ok(())
}

/// The next cursor, and a page of keys.
async fn scan(conn: &RedisClient, cursor: &str) -> Result<(String, Vec<Vec<u8>>)> {
    let (next, keys): (String, Vec<Value>) =
        conn.ask(cmd("SCAN").arg(cursor).arg("COUNT").arg(PAGE)).await?;
    ensure!(next != cursor || next == "0", "the cursor of `SCAN` does not advance");
    Ok((next, keys.into_iter().map(decode).collect::<Result<_>>()?))
}
