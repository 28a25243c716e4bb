//! One server, and all of its databases.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use guardproof_core::keys::{KeyEntry, KeySink};
use redis::{Value, cmd};

use super::address::RedisAddress;
use super::connection::{RedisClient, RedisInfo, decode};
use super::planting::Primaries;
use super::scan::DatabaseScan;
use crate::store::{KeyPlanter, KnownKeys, Presence, Store, StoreStatus};

/// Keys in one `EXISTS`.
const BATCH: usize = 1000;
const BATCHES_IN_FLIGHT: usize = 8;
/// Where the search for databases ends if the server never says that a number is too high.
const MOST_DATABASES: u32 = 1024;
const ONE_DATABASE: &str =
    "the account may use neither `INFO` nor `SELECT`, so only one database was seen";

pub(super) struct RedisServer(pub RedisAddress);

async fn status(conn: &RedisClient) -> Result<StoreStatus> {
    let servers = conn.info().await?.iter().map(RedisInfo::counters).collect();
    Ok(StoreStatus { servers, caveat: None })
}

/// One count settles a batch that is all there or all gone.
async fn exist(conn: &RedisClient, keys: Vec<&[u8]>) -> Result<Vec<bool>> {
    let count: usize = conn.ask(cmd("EXISTS").arg(&keys)).await?;
    if count == 0 || count == keys.len() {
        return Ok(vec![count > 0; keys.len()]);
    }
    conn.ask_each("EXISTS", &keys).await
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
        let info = conn.info().await?;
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
        Ok(StoreStatus { caveat, ..status(&conn).await? })
    }

    async fn presence(&self, keys: KnownKeys<'_>, timeout: Duration) -> Result<Option<Presence>> {
        let mut conn = self.0.open(timeout).await?;
        let (mut keys, mut answers) = (keys.peekable(), Vec::new());
        while let Some(&(database, _)) = keys.peek() {
            conn.select(database).await??;
            let batches = std::iter::from_fn(|| {
                let run = std::iter::from_fn(|| keys.next_if(|(other, _)| *other == database));
                let batch: Vec<_> = run.take(BATCH).map(|(_, key)| key).collect();
                (!batch.is_empty()).then_some(batch)
            });
            let asked = stream::iter(batches).map(|batch| exist(&conn, batch));
            answers.extend(asked.buffered(BATCHES_IN_FLIGHT).try_concat().await?);
        }
        Ok(Some((answers, status(&conn).await?)))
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
