//! A cluster: `SCAN` reaches only the node that it is sent to, so each primary is listed.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use guardproof_core::keys::{Entry, Reader};
use redis::cmd;

use super::address::Address;
use super::link::{Info, Link};
use super::planting::{plant, remove};
use super::scan::Scan;
use crate::{Pending, Planter, Store, Survey};

const SLOTS: usize = 16384;

/// Any one of these nodes can name the others.
pub(super) struct Cluster(pub Vec<Address>);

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
        let primary = Self {
            ip: ip.into(),
            port: port.parse().ok()?,
            hostname: address.split(',').nth(1).unwrap_or_default().into(),
            slots: slots.iter().map(|slots| (*slots).into()).collect(),
        };
        (has("master") && !(slots.is_empty() && (has("fail") || has("noaddr")))).then_some(primary)
    }

    fn slot_count(&self) -> usize {
        let size = |range: &String| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            (last.parse::<usize>().ok()? + 1).checked_sub(first.parse().ok()?)
        };
        self.slots.iter().filter_map(size).sum()
    }

    /// A certificate is more likely to have the name than the number.
    fn address(&self, seed: &Address) -> Result<Address> {
        let by_name = seed.is_tls() && !self.hostname.is_empty();
        seed.at(if by_name { &self.hostname } else { &self.ip }, self.port)
    }
}

/// The primaries, as the node at `link` sees them.
async fn layout(link: &Link) -> Result<Vec<Primary>> {
    let nodes: String = link.ask(cmd("CLUSTER").arg("NODES")).await?;
    let mut primaries: Vec<_> = nodes.lines().filter_map(Primary::parse).collect();
    primaries.sort();
    let served: usize = primaries.iter().map(Primary::slot_count).sum();
    ensure!(served == SLOTS, "its primaries serve only {served} of {SLOTS} slots");
    let is_moving = primaries.iter().flat_map(|it| &it.slots).any(|slots| slots.starts_with('['));
    ensure!(!is_moving, "a slot is moving between nodes, so keys could be missed");
    Ok(primaries)
}

impl Cluster {
    async fn primaries(&self, patience: Duration) -> Result<Vec<Address>> {
        let mut failure = anyhow!("no node is named");
        for seed in &self.0 {
            match async { layout(&seed.open(patience).await?).await }.await {
                Ok(primaries) => return primaries.iter().map(|it| it.address(seed)).collect(),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    async fn list(&self, reader: &mut dyn Reader, patience: Duration) -> Result<Survey> {
        let (mut survey, mut seen) = (Survey::default(), Vec::new());
        for primary in self.primaries(patience).await? {
            let place = primary.name();
            let list = async {
                let mut link = primary.open(patience).await?;
                // A node shows only its own moving slots, so each is asked.
                let (before, info) = (layout(&link).await?, link.info().await?);
                // Since version 9, a Valkey cluster may have more databases than the first.
                let others = info.iter().flat_map(Info::databases);
                for database in BTreeSet::from_iter(others.chain([0])) {
                    link.select(database).await??;
                    let place = match database {
                        0 => place.into(),
                        _ => format!("{place}, database {database}"),
                    };
                    let shared = Entry { database, place: &place, ..Entry::default() };
                    Scan { link: &link, shared }.run(info.as_ref(), reader).await?;
                }
                anyhow::Ok((link, before))
            };
            seen.push(list.await.with_context(|| format!("the primary {place}"))?);
        }
        for (link, before) in seen {
            ensure!(layout(&link).await? == before, "slots moved while it was being listed");
            survey.lives.extend(link.info().await?.iter().map(Info::life));
        }
        Ok(survey)
    }
}

impl Store for Cluster {
    fn scan<'a>(&'a self, reader: &'a mut dyn Reader, patience: Duration) -> Pending<'a, Survey> {
        Box::pin(self.list(reader, patience))
    }

    fn planter(&self) -> Option<&dyn Planter> {
        Some(self)
    }
}

impl Planter for Cluster {
    fn shards(&self, patience: Duration) -> Pending<'_, usize> {
        Box::pin(async move { Ok(self.primaries(patience).await?.len()) })
    }

    fn plant<'a>(
        &'a self,
        keys: &'a [Vec<u8>],
        life: Duration,
        patience: Duration,
    ) -> Pending<'a, ()> {
        Box::pin(async move { plant(&self.primaries(patience).await?, keys, life, patience).await })
    }

    fn remove<'a>(&'a self, keys: &'a [Vec<u8>], patience: Duration) -> Pending<'a, ()> {
        Box::pin(async move { remove(&self.primaries(patience).await?, keys, patience).await })
    }
}
