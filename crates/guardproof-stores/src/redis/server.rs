//! One server, and all of its databases.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use guardproof_core::keys::{Entry, Reader};
use redis::{Value, cmd, pipe};

use super::address::Address;
use super::link::{Info, Link, decode};
use super::planting::{plant, remove};
use super::scan::Scan;
use crate::{Keys, Pending, Planter, Store, Survey};

/// Keys in one `EXISTS`.
const BATCH: usize = 1000;
const BATCHES_IN_FLIGHT: usize = 8;
/// Where the search for databases ends if the server never says that a number is too high.
const MOST_DATABASES: u32 = 1024;
const ONE_DATABASE: &str =
    "the account may use neither `INFO` nor `SELECT`, so only one database was seen";

pub(super) struct Server(pub Address);

impl Server {
    async fn list(&self, reader: &mut dyn Reader, patience: Duration) -> Result<Survey> {
        let mut link = self.0.open(patience).await?;
        let info = link.info().await?;
        ensure!(
            !is_cluster(&link, info.as_ref()).await?,
            "it is one node of a cluster, and lists only its own keys: use `redis_cluster`"
        );
        let (home, mut caveat) = (link.database, None);
        let databases = match (&info, self.0.database) {
            (_, Some(named)) if !reader.wants_foreign_keys() => vec![named],
            (Some(info), _) => info.databases().chain([home]).collect(),
            (None, _) => try_databases(&mut link).await?.unwrap_or_else(|| {
                caveat = Some(ONE_DATABASE);
                vec![home]
            }),
        };
        for database in std::collections::BTreeSet::from_iter(databases) {
            link.select(database).await??;
            let place = if database == 0 { String::new() } else { format!("database {database}") };
            let is_foreign = self.0.database.is_some_and(|named| named != database);
            let shared = Entry { database, is_foreign, place: &place, ..Entry::default() };
            Scan { link: &link, shared }.run(info.as_ref(), reader).await?;
        }
        Ok(Survey { caveat, ..survey(&link).await? })
    }

    async fn call(&self, keys: Keys<'_>, patience: Duration) -> Result<(Vec<bool>, Survey)> {
        let mut link = self.0.open(patience).await?;
        let (mut keys, mut answers) = (keys.peekable(), Vec::new());
        while let Some(&(database, _)) = keys.peek() {
            link.select(database).await??;
            let batches = std::iter::from_fn(|| {
                let run = std::iter::from_fn(|| keys.next_if(|(other, _)| *other == database));
                let batch: Vec<_> = run.take(BATCH).map(|(_, key)| key).collect();
                (!batch.is_empty()).then_some(batch)
            });
            let asked = stream::iter(batches).map(|batch| exist(&link, batch));
            answers.extend(asked.buffered(BATCHES_IN_FLIGHT).try_concat().await?);
        }
        Ok((answers, survey(&link).await?))
    }
}

async fn survey(link: &Link) -> Result<Survey> {
    Ok(Survey { lives: link.info().await?.iter().map(Info::life).collect(), caveat: None })
}

/// One count settles a batch that is all there or all gone.
async fn exist(link: &Link, keys: Vec<&[u8]>) -> Result<Vec<bool>> {
    let count: usize = link.ask(cmd("EXISTS").arg(&keys)).await?;
    if count == 0 || count == keys.len() {
        return Ok(vec![count > 0; keys.len()]);
    }
    let mut commands = pipe();
    for key in keys {
        commands.cmd("EXISTS").arg(key);
    }
    link.ask_all(&commands).await
}

async fn is_cluster(link: &Link, info: Option<&Info>) -> Result<bool> {
    if let Some(info) = info {
        return Ok(info.get("cluster_enabled") == "1");
    }
    // Every account may send this.
    let hello = decode::<HashMap<String, Value>>(link.reply(cmd("HELLO").arg(2)).await?);
    Ok(hello.unwrap_or_default().get("mode") == Some(&Value::BulkString("cluster".into())))
}

/// The databases that hold keys, found without `INFO`. `None` if the account may not change database.
async fn try_databases(link: &mut Link) -> Result<Option<Vec<u32>>> {
    let mut found = Vec::new();
    for database in 0..MOST_DATABASES {
        match link.select(database).await? {
            Ok(()) if link.ask::<usize>(&cmd("DBSIZE")).await? > 0 => found.push(database),
            Ok(()) => {}
            Err(refusal) if refusal.to_string().contains("out of range") => break,
            Err(_) => return Ok(None),
        }
    }
    Ok(Some(found))
}

impl Store for Server {
    fn scan<'a>(&'a self, reader: &'a mut dyn Reader, patience: Duration) -> Pending<'a, Survey> {
        Box::pin(self.list(reader, patience))
    }

    fn roll_call<'a>(
        &'a self,
        keys: Keys<'a>,
        patience: Duration,
    ) -> Option<Pending<'a, (Vec<bool>, Survey)>> {
        Some(Box::pin(self.call(keys, patience)))
    }

    fn planter(&self) -> Option<&dyn Planter> {
        Some(self)
    }
}

impl Planter for Server {
    fn plant<'a>(
        &'a self,
        keys: &'a [Vec<u8>],
        life: Duration,
        patience: Duration,
    ) -> Pending<'a, ()> {
        Box::pin(plant(std::slice::from_ref(&self.0), keys, life, patience))
    }

    fn remove<'a>(&'a self, keys: &'a [Vec<u8>], patience: Duration) -> Pending<'a, ()> {
        Box::pin(remove(std::slice::from_ref(&self.0), keys, patience))
    }
}
