//! The stores that a suite declares, and what each can be asked.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use guardproof_core::source::{Problem, Spanned};
use guardproof_core::suite::Read;
use guardproof_core::template::{Bindings, Template};
use guardproof_io::load::LoadedSuite;

use crate::kinds::{self, sql};
use crate::store::{RowSink, Store};

/// The stores of one suite. While its variables are not set, which `list` allows, there are none.
pub struct Stores(BTreeMap<String, Arc<dyn Store>>);

impl Stores {
    pub fn new(suite: &LoadedSuite) -> Read<Self> {
        let mut stores = BTreeMap::new();
        for store in &suite.suite.stores {
            let (kind, settings) = kinds::find(&store.settings, &suite.folder, &suite.bindings)?;
            if suite.require_variables().is_ok() {
                stores.insert(store.name.value.clone(), (kind.decode)(&settings)?);
            }
        }
        Ok(Self(stores))
    }

    pub fn get(&self, name: &str) -> Result<&Arc<dyn Store>> {
        self.0.get(name).with_context(|| format!("there is no store `{name}`"))
    }

    /// Hands each row of `query` to `each`.
    pub async fn query(
        &self,
        name: &str,
        query: &Template,
        bindings: &Bindings,
        each: RowSink<'_>,
        timeout: Duration,
    ) -> Result<()> {
        let database = self.get(name)?.sql().context("this store takes no query")?;
        let read =
            async { sql::read(database, &sql::render(query, bindings)?, each, timeout).await };
        read.await.with_context(|| unreadable(name))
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

pub fn unreadable(store: &str) -> String {
    format!("the store `{store}` could not be read in full")
}
