//! The shop's cache: a SQLite table, or Redis with `--redis`.

use anyhow::Result;
use redis::Commands;
use rusqlite::OptionalExtension;

use crate::{Fault, Shop};

/// What Redis gives for a `SCAN` with no `COUNT`.
const PAGE: usize = 10;
const LIFE_IN_SECONDS: u64 = 3600;

pub struct Cache {
    backend: Backend,
    prefix: &'static str,
}

enum Backend {
    Sqlite(rusqlite::Connection),
    Redis(Box<redis::Connection>),
}

impl Cache {
    pub fn open(shop: &Shop) -> Result<Self> {
        let backend = match &shop.settings.redis {
            Some(url) => {
                Backend::Redis(redis::Client::open(url.as_str())?.get_connection()?.into())
            }
            None => {
                let file = rusqlite::Connection::open(&shop.settings.cache)?;
                file.execute(
                    "create table if not exists cache (key text primary key, value text)",
                    [],
                )?;
                Backend::Sqlite(file)
            }
        };
        Ok(Self { backend, prefix: if shop.has(Fault::Prefix) { "shop:" } else { "" } })
    }

    pub fn get(&mut self, key: &str) -> Result<Option<String>> {
        let key = format!("{}{key}", self.prefix);
        Ok(match &mut self.backend {
            Backend::Redis(redis) => redis.get(key)?,
            Backend::Sqlite(file) => file
                .query_row("select value from cache where key = ?", [key], |row| row.get(0))
                .optional()?,
        })
    }

    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let key = format!("{}{key}", self.prefix);
        match &mut self.backend {
            Backend::Redis(redis) => redis.set_ex(key, value, LIFE_IN_SECONDS)?,
            Backend::Sqlite(file) => {
                file.execute("replace into cache values (?, ?)", [&key, value]).map(drop)?
            }
        }
        Ok(())
    }

    pub fn delete(&mut self, key: &str) -> Result<()> {
        let key = format!("{}{key}", self.prefix);
        match &mut self.backend {
            Backend::Redis(redis) => redis.del(key)?,
            Backend::Sqlite(file) => {
                file.execute("delete from cache where key = ?", [key]).map(drop)?
            }
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        match &mut self.backend {
            Backend::Redis(redis) => redis.flushdb()?,
            Backend::Sqlite(file) => file.execute("delete from cache", []).map(drop)?,
        }
        Ok(())
    }

    /// The keys that match, a page at a time. A page may be empty.
    pub fn pages(&mut self, pattern: &str) -> Result<Vec<Vec<String>>> {
        let pattern = format!("{}{pattern}", self.prefix);
        let mut pages: Vec<Vec<String>> = Vec::new();
        match &mut self.backend {
            Backend::Redis(redis) => {
                let mut cursor = 0_u64;
                while pages.is_empty() || cursor != 0 {
                    let page;
                    (cursor, page) =
                        redis::cmd("SCAN").arg(cursor).arg("MATCH").arg(&pattern).query(redis)?;
                    pages.push(page);
                }
            }
            Backend::Sqlite(file) => {
                let mut query = file.prepare("select key from cache where key glob ?")?;
                let keys: Vec<_> =
                    query.query_map([pattern], |row| row.get(0))?.collect::<Result<_, _>>()?;
                pages.extend(keys.chunks(PAGE).map(<[String]>::to_vec));
            }
        }
        for key in pages.iter_mut().flatten() {
            key.drain(..self.prefix.len());
        }
        Ok(pages)
    }
}
