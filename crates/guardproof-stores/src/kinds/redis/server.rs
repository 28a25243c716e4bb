//! One server, and all of its databases.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use guardproof_core::keys::{KeyEntry, KeySink, Roll};
use redis::{Value, cmd};

use super::address::RedisAddress;
use super::connection::{RedisClient, RedisInfo, decode};
use super::planting::Primaries;
use super::scan::{DatabaseScan, GONE};
use crate::store::{KeyPlanter, KnownKeys, Presence, Store, StoreStatus};

/// Keys in one `EXISTS`.
const BATCH: usize = 1000;
const BATCHES_IN_FLIGHT: usize = 8;
/// Where the search for databases ends if the server never says that a number is too high.
const MOST_DATABASES: u32 = 1024;
const ONE_DATABASE: &str =
    "the account may use neither `INFO` nor `SELECT`, so only one database was seen";

pub(super) struct RedisServer(pub RedisAddress);

impl StoreStatus {
    /// Adds what one server says of itself.
    pub(super) async fn add(&mut self, conn: &RedisClient) -> Result<Option<RedisInfo>> {
        let info = conn.info().await?;
        self.servers.extend(info.as_ref().map(RedisInfo::counters));
        self.expiry_writes = info.as_ref().and_then(RedisInfo::expiry_writes);
        if info.is_none() {
            let limits = decode::<HashMap<String, String>>(
                conn.reply(cmd("CONFIG").arg("GET").arg("maxmemory*")).await?,
            );
            let is = |name, value| {
                limits.as_ref().is_ok_and(|it| it.get(name).is_some_and(|it| it == value))
            };
            self.hides_evictions |= !is("maxmemory", "0") && !is("maxmemory-policy", "noeviction");
        }
        Ok(info)
    }
}

/// Unless `are_timed`, one count settles a batch that is all there or all gone.
async fn call_roll(conn: &RedisClient, keys: Vec<&[u8]>, are_timed: bool) -> Result<Vec<Roll>> {
    if !are_timed {
        let count: usize = conn.ask(cmd("EXISTS").arg(&keys)).await?;
        if count == 0 || count == keys.len() {
            return Ok(vec![Roll { is_there: count > 0, life: None }; keys.len()]);
        }
    }
    let roll = |life: i64| Roll {
        is_there: life != GONE,
        life: u32::try_from(life).ok().filter(|_| are_timed),
    };
    Ok(conn.count_each("PTTL", &keys).await?.into_iter().map(roll).collect())
}

async fn is_cluster(conn: &RedisClient, info: Option<&RedisInfo>) -> Result<bool> {
    if let Some(info) = info {
        return Ok(info.get("cluster_enabled") == "1");
    }
    // Every account may send this.
    let hello = decode::<HashMap<String, Value>>(conn.reply(cmd("HELLO").arg(2)).await?);
    Ok(hello.unwrap_or_default().get("mode") == Some(&Value::BulkString("cluster".into())))
}

/// The databases that hold keys, found without `INFO`. `None` if the account may not change database.
async fn try_databases(conn: &mut RedisClient) -> Result<Option<Vec<u32>>> {
    let mut found = Vec::new();
    for database in 0..MOST_DATABASES {
        match conn.select(database).await? {
            Ok(()) if conn.ask::<usize>(&cmd("DBSIZE")).await? > 0 => found.push(database),
            Ok(()) => {}
            Err(refusal) if refusal.to_string().contains("out of range") => break,
            Err(_) => return Ok(None),
        }
    }
    Ok(Some(found))
}

#[async_trait(?Send)]
impl Store for RedisServer {
    async fn scan(&self, sink: &mut dyn KeySink, timeout: Duration) -> Result<StoreStatus> {
        let mut conn = self.0.open(timeout).await?;
        let (info, began) = (conn.info().await?, Instant::now());
        let why = "it is one node of a cluster, and lists only its own keys: use `redis_cluster`";
        ensure!(!is_cluster(&conn, info.as_ref()).await?, why);
        let (home, mut caveat) = (conn.database, None);
        let databases = match (&info, self.0.database) {
            (_, Some(named)) if !sink.wants_foreign_keys() => vec![named],
            (Some(info), _) => info.databases().chain([home]).collect(),
            (None, _) => try_databases(&mut conn).await?.unwrap_or_else(|| {
                caveat = Some(ONE_DATABASE);
                vec![home]
            }),
        };
        for database in std::collections::BTreeSet::from_iter(databases) {
            conn.select(database).await??;
            let place = if database == 0 { String::new() } else { format!("database {database}") };
            let is_foreign = self.0.database.is_some_and(|named| named != database);
            let shared = KeyEntry { database, is_foreign, place: &place, ..KeyEntry::default() };
            DatabaseScan { conn: &conn, shared }.run(info.as_ref(), sink).await?;
        }
        let mut status = StoreStatus { caveat, ..StoreStatus::default() };
        let changes =
            |info: &RedisInfo| info.get("rdb_changes_since_last_save").parse::<u64>().ok();
        let (before, after) = (info.as_ref().and_then(changes), status.add(&conn).await?);
        if before.is_some() && before == after.as_ref().and_then(changes) {
            status.unchanged_for = began.elapsed();
        }
        // From before the first key, so that a write during the scan counts.
        Ok(StoreStatus {
            expiry_writes: info.as_ref().and_then(RedisInfo::expiry_writes),
            ..status
        })
    }

    async fn presence(
        &self,
        keys: KnownKeys<'_>,
        before: &StoreStatus,
        timeout: Duration,
    ) -> Result<Option<Presence>> {
        let mut conn = self.0.open(timeout).await?;
        let (mut keys, mut answers) = (keys.peekable(), Vec::new());
        while let Some(&(database, _)) = keys.peek() {
            conn.select(database).await??;
            // A write may have cut a key's life short only with one of a few commands.
            let is_untimed = |info: RedisInfo| {
                info.has_no_expiry(database)
                    || before.expiry_writes.is_some()
                        && info.expiry_writes() == before.expiry_writes
            };
            let are_timed = !conn.info().await?.is_some_and(is_untimed);
            let batches = std::iter::from_fn(|| {
                let run = std::iter::from_fn(|| keys.next_if(|(other, _)| *other == database));
                let batch: Vec<_> = run.take(BATCH).map(|(_, key)| key).collect();
                (!batch.is_empty()).then_some(batch)
            });
            let asked = stream::iter(batches).map(|batch| call_roll(&conn, batch, are_timed));
            answers.extend(asked.buffered(BATCHES_IN_FLIGHT).try_concat().await?);
        }
        let mut status = StoreStatus::default();
        status.add(&conn).await?;
        Ok(Some((answers, status)))
    }

    fn planter(&self) -> Option<&dyn KeyPlanter> {
        Some(self)
    }
}

impl Primaries for RedisServer {
    async fn primaries(&self, _: Duration) -> Result<Vec<RedisAddress>> {
        Ok(vec![self.0.clone()])
    }
}
