//! Stores: places whose keys can be listed. A kind of store is one module and one line of [`KINDS`].

mod command;
mod directory;
mod memcached;
mod postgres;
mod redis;
mod settings;
mod snapshot;
mod sql;
mod sqlite;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::LocalBoxFuture;
use guardproof_core::keys::Reader;
use guardproof_core::source::{Problem, Spanned};
use guardproof_core::suite::Read;
use guardproof_io::load::LoadedSuite;

use settings::Settings;
use sql::Sql;

pub use settings::settings_from_url;
pub use snapshot::{Snapshot, unreadable};
pub use sql::Row;

const KINDS: &[Kind] = &[
    redis::SERVER,
    redis::CLUSTER,
    memcached::KIND,
    sqlite::KIND,
    postgres::KIND,
    directory::KIND,
    command::KIND,
];

struct Kind {
    /// The key that names the kind in `[stores.NAME]`, and holds its address.
    name: &'static str,
    /// Its other keys.
    keys: &'static [&'static str],
    /// How its URLs start in `--store`, and what that start stands for in the address.
    schemes: &'static [(&'static str, &'static str)],
    /// Checks the settings, and connects to nothing.
    decode: fn(&Settings) -> Read<Arc<dyn Store>>,
}

pub type Pending<'a, T> = LocalBoxFuture<'a, Result<T>>;
pub type Keys<'a> = Box<dyn Iterator<Item = (u32, &'a [u8])> + 'a>;

/// Each call makes its own connection, and waits `patience` for each answer.
pub trait Store: Send + Sync {
    /// Lists every key, or fails. It never writes.
    fn scan<'a>(&'a self, reader: &'a mut dyn Reader, patience: Duration) -> Pending<'a, Survey>;

    /// Whether each of `keys` is there, if the store can tell that faster than it can list them.
    fn roll_call<'a>(
        &'a self,
        _keys: Keys<'a>,
        _patience: Duration,
    ) -> Option<Pending<'a, (Vec<bool>, Survey)>> {
        None
    }

    /// Why its keys cannot be listed, if the settings do not allow it.
    fn unlistable(&self) -> Option<&'static str> {
        None
    }

    fn sql(&self) -> Option<&dyn Sql> {
        None
    }

    fn planter(&self) -> Option<&dyn Planter> {
        None
    }
}

/// The only way in which we write to a store.
pub trait Planter {
    fn shards(&self, _patience: Duration) -> Pending<'_, usize> {
        Box::pin(async { Ok(1) })
    }

    /// Where the store can, the keys go by themselves after `life`, in case we are killed.
    fn plant<'a>(
        &'a self,
        keys: &'a [Vec<u8>],
        life: Duration,
        patience: Duration,
    ) -> Pending<'a, ()>;

    /// Some of the keys may not be there.
    fn remove<'a>(&'a self, keys: &'a [Vec<u8>], patience: Duration) -> Pending<'a, ()>;
}

/// What a look showed of the store itself.
#[derive(Debug, Default)]
pub struct Survey {
    /// For each server: what changes when it restarts, and what it has dropped by itself.
    lives: BTreeMap<String, Losses>,
    /// What the account was not allowed to find out.
    pub caveat: Option<&'static str>,
}

#[derive(Debug, Default)]
struct Losses {
    evicted: u64,
    /// Fields of hashes that expired. A hash goes with its last field, and shows no expiry itself.
    fields: u64,
}

impl Survey {
    /// Why keys may have gone since `earlier` that nobody removed.
    pub fn upheaval_since(&self, earlier: &Self) -> Option<&'static str> {
        let pairs = || self.lives.values().zip(earlier.lives.values());
        if !self.lives.keys().eq(earlier.lives.keys()) {
            Some("restarted or changed its servers meanwhile")
        } else if pairs().any(|(now, then)| now.evicted != then.evicted) {
            Some("evicted keys meanwhile, for lack of memory")
        } else if pairs().any(|(now, then)| now.fields != then.fields) {
            Some("let fields of hashes expire meanwhile")
        } else {
            None
        }
    }
}

/// The stores of one suite. While its variables are not set, which `list` allows, there are none.
pub struct Stores(BTreeMap<String, Arc<dyn Store>>);

impl Stores {
    pub fn new(suite: &LoadedSuite) -> Read<Self> {
        let mut stores = BTreeMap::new();
        for store in &suite.suite.stores {
            let settings = Settings::new(&store.settings, &suite.folder, &suite.bindings)?;
            if suite.require_variables().is_ok() {
                stores.insert(store.name.value.clone(), settings.decode()?);
            }
        }
        Ok(Self(stores))
    }

    pub fn get(&self, name: &str) -> Result<&Arc<dyn Store>> {
        self.0.get(name).with_context(|| format!("there is no store `{name}`"))
    }

    /// For `{ store, keys }`, and the tiers of a key space.
    pub fn check_keys(&self, name: &Spanned<String>) -> Read<()> {
        self.check(name, |store| store.unlistable())
    }

    /// For `{ store, query }`.
    pub fn check_query(&self, name: &Spanned<String>) -> Read<()> {
        self.check(name, |store| store.sql().is_none().then_some("takes no SQL `query`"))
    }

    pub fn check_plant(&self, name: &Spanned<String>) -> Read<()> {
        const WHY: &str = "cannot take `plant`: we do not know how to add a key to it";
        self.check(name, |store| store.planter().is_none().then_some(WHY))
    }

    fn check(
        &self,
        name: &Spanned<String>,
        fault: fn(&dyn Store) -> Option<&'static str>,
    ) -> Read<()> {
        match self.0.get(&name.value).and_then(|store| fault(store.as_ref())) {
            Some(why) => Err(Problem::new(&name.span, format!("the store `{}` {why}", name.value))),
            None => Ok(()),
        }
    }
}

/// Gives up on a store that has stopped answering.
async fn patiently<T, E: Into<anyhow::Error>>(
    patience: Duration,
    answer: impl Future<Output = Result<T, E>>,
) -> Result<T> {
    let answer = tokio::time::timeout(patience, answer).await;
    answer
        .ok()
        .with_context(|| format!("it did not answer within {patience:?}"))?
        .map_err(Into::into)
}
