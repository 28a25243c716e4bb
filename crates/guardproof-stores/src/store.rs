//! What a kind of store implements.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use guardproof_core::keys::{KeySink, Roll};

/// Each call makes its own connection, and waits `timeout` for each answer.
#[async_trait(?Send)]
pub trait Store: Send + Sync {
    /// Lists every key, or fails. It never writes.
    async fn scan(&self, sink: &mut dyn KeySink, timeout: Duration) -> Result<StoreStatus>;

    /// Whether each of `keys` is there, if the store can tell that faster than it can list them.
    /// `before` is from the look that found them.
    async fn presence(
        &self,
        _keys: KnownKeys<'_>,
        _before: &StoreStatus,
        _timeout: Duration,
    ) -> Result<Option<Presence>> {
        Ok(None)
    }

    /// Why its keys cannot be listed, if the settings do not allow it.
    fn unlistable(&self) -> Option<&'static str> {
        None
    }

    fn sql(&self) -> Option<&dyn SqlDatabase> {
        None
    }

    fn planter(&self) -> Option<&dyn KeyPlanter> {
        None
    }
}

/// Each key with its database.
pub type KnownKeys<'a> = Box<dyn Iterator<Item = (u32, &'a [u8])> + 'a>;
pub type Presence = (Vec<Roll>, StoreStatus);

/// The only way in which we write to a store.
#[async_trait(?Send)]
pub trait KeyPlanter {
    async fn shards(&self, _timeout: Duration) -> Result<usize> {
        Ok(1)
    }

    /// Where the store can, the keys go by themselves after `ttl`, in case we are killed.
    async fn plant(&self, keys: &[Vec<u8>], ttl: Duration, timeout: Duration) -> Result<()>;

    /// Some of the keys may not be there.
    async fn remove(&self, keys: &[Vec<u8>], timeout: Duration) -> Result<()>;
}

#[async_trait(?Send)]
pub trait SqlDatabase: Send + Sync {
    /// Runs one statement, which cannot write.
    async fn rows(&self, query: &str, each: RowSink<'_>, timeout: Duration) -> Result<()>;
}

pub type RowSink<'a> = &'a mut dyn FnMut(SqlRow) -> Result<()>;

pub struct SqlRow {
    pub columns: Arc<[String]>,
    /// Text as UTF-8, a blob as it is, and `None` for null.
    pub cells: Vec<Option<Vec<u8>>>,
}

/// What a look showed of the store itself.
#[derive(Debug, Default)]
pub struct StoreStatus {
    /// For each server: an id that changes when it restarts, and what it has dropped by itself.
    pub(crate) servers: BTreeMap<String, LossCounters>,
    /// What the account was not allowed to find out.
    pub caveat: Option<&'static str>,
    /// It may drop keys for lack of memory, and does not tell us whether it has.
    pub hides_evictions: bool,
    /// How many commands so far could have set a time to live, if it counts them.
    pub(crate) expiry_writes: Option<u64>,
    /// How long nobody wrote to it, as far as it tells.
    pub unchanged_for: Duration,
}

#[derive(Debug, Default)]
pub(crate) struct LossCounters {
    pub evicted: u64,
    /// A hash goes with its last field, and shows no expiry itself.
    pub expired_fields: u64,
}

impl StoreStatus {
    /// Why keys may have gone since `earlier` that nobody removed.
    pub fn loss_since(&self, earlier: &Self) -> Option<&'static str> {
        let pairs = || self.servers.values().zip(earlier.servers.values());
        if !self.servers.keys().eq(earlier.servers.keys()) {
            Some("restarted or changed its servers meanwhile")
        } else if pairs().any(|(now, then)| now.evicted != then.evicted) {
            Some("evicted keys meanwhile, for lack of memory")
        } else if pairs().any(|(now, then)| now.expired_fields != then.expired_fields) {
            Some("let fields of hashes expire meanwhile")
        } else {
            None
        }
    }
}

/// Gives up on a store that has stopped answering.
pub(crate) async fn within<T, E: Into<anyhow::Error>>(
    timeout: Duration,
    answer: impl Future<Output = Result<T, E>>,
) -> Result<T> {
    let answer = tokio::time::timeout(timeout, answer).await.ok();
    answer.with_context(|| format!("it did not answer within {timeout:?}"))?.map_err(Into::into)
}
