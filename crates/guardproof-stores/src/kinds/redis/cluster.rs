//! A cluster: `SCAN` reaches only the node that it is sent to, so each primary is listed.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use guardproof_core::keys::{KeyEntry, KeySink};
use redis::cmd;

use super::address::RedisAddress;
use super::connection::{RedisClient, RedisInfo};
use super::planting::Primaries;
use super::scan::DatabaseScan;
use crate::store::{KeyPlanter, Store, StoreStatus};

const SLOTS: usize = 16384;

/// Any one of these nodes can name the others.
pub(super) struct RedisCluster(pub Vec<RedisAddress>);

/// One line of `CLUSTER NODES`.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Primary {
    ip: String,
    port: u16,
    hostname: String,
    /// Numbers, ranges, and in brackets those that are on the move.
    slots: Vec<String>,
}

impl Primary {
    /// `None` for a replica, and for a failed node that has been replaced.
    fn parse(line: &str) -> Option<Self> {
        let fields: Vec<_> = line.split_whitespace().collect();
        let [_, address, flags, _, _, _, _, _, slots @ ..] = fields.as_slice() else { return None };
        let has = |flag| flags.split(',').any(|found| found == flag);
        let (ip, port) = address.split('@').next()?.rsplit_once(':')?;
        let hostname = address.split(',').nth(1).unwrap_or_default().into();
        let slots = slots.iter().map(|slots| (*slots).into()).collect();
        let primary = Self { ip: ip.into(), port: port.parse().ok()?, hostname, slots };
        (has("master") && !(primary.slots.is_empty() && (has("fail") || has("noaddr"))))
            .then_some(primary)
    }

    fn slot_count(&self) -> usize {
        let size = |range: &String| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            (last.parse::<usize>().ok()? + 1).checked_sub(first.parse().ok()?)
        };
        self.slots.iter().filter_map(size).sum()
    }

    /// A certificate is more likely to have the name than the number.
    fn address(&self, seed: &RedisAddress) -> Result<RedisAddress> {
        let by_name = seed.is_tls() && !self.hostname.is_empty();
        seed.at(if by_name { &self.hostname } else { &self.ip }, self.port)
    }
}

/// The primaries, as the node at `conn` sees them.
async fn layout(conn: &RedisClient) -> Result<Vec<Primary>> {
    let nodes: String = conn.ask(cmd("CLUSTER").arg("NODES")).await?;
    let mut primaries: Vec<_> = nodes.lines().filter_map(Primary::parse).collect();
    primaries.sort();
    let served: usize = primaries.iter().map(Primary::slot_count).sum();
    ensure!(served == SLOTS, "its primaries serve only {served} of {SLOTS} slots");
    let is_moving = primaries.iter().flat_map(|it| &it.slots).any(|slots| slots.starts_with('['));
    ensure!(!is_moving, "a slot is moving between nodes, so keys could be missed");
    Ok(primaries)
}

impl Primaries for RedisCluster {
    async fn primaries(&self, timeout: Duration) -> Result<Vec<RedisAddress>> {
        let mut failure = anyhow!("no node is named");
        for seed in &self.0 {
            match async { layout(&seed.open(timeout).await?).await }.await {
                Ok(primaries) => return primaries.iter().map(|it| it.address(seed)).collect(),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }
}

#[async_trait(?Send)]
impl Store for RedisCluster {
    async fn scan(&self, sink: &mut dyn KeySink, timeout: Duration) -> Result<StoreStatus> {
        let (mut status, mut seen) = (StoreStatus::default(), Vec::new());
        for primary in self.primaries(timeout).await? {
            let place = primary.name();
            let list = async {
                let mut conn = primary.open(timeout).await?;
                // A node shows only its own moving slots, so each is asked.
                let (before, info) = (layout(&conn).await?, conn.info().await?);
                // Since version 9, a Valkey cluster may have more databases than the first.
                let others = info.iter().flat_map(RedisInfo::databases);
                for database in BTreeSet::from_iter(others.chain([0])) {
                    conn.select(database).await??;
                    let place = match database {
                        0 => place.into(),
                        _ => format!("{place}, database {database}"),
                    };
                    let shared = KeyEntry { database, place: &place, ..KeyEntry::default() };
                    DatabaseScan { conn: &conn, shared }.run(info.as_ref(), sink).await?;
                }
                anyhow::Ok((conn, before))
            };
            seen.push(list.await.with_context(|| format!("the primary {place}"))?);
        }
        for (conn, before) in seen {
            ensure!(layout(&conn).await? == before, "slots moved while it was being listed");
            status.add(&conn).await?;
        }
        Ok(status)
    }

    fn planter(&self) -> Option<&dyn KeyPlanter> {
        Some(self)
    }
}
