//! The stores that a suite declares, and what each can be asked.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use guardproof_core::source::{Problem, Spanned};
use guardproof_core::suite::{ProbeKind, Read, State};
use guardproof_core::template::{Bindings, Template};
use guardproof_io::load::LoadedSuite;

use crate::kinds::{self, sql};
use crate::store::{RowSink, Store};

type Inability = fn(&dyn Store) -> Option<&'static str>;
const NO_KEYS: Inability = |store| store.unlistable();
const NO_QUERY: Inability = |store| store.sql().is_none().then_some("takes no SQL `query`");
const NO_PLANT: Inability = |store| {
    let why = "cannot take `plant`: we do not know how to add a key to it";
    store.planter().is_none().then_some(why)
};

/// The stores of one suite. While its variables are not set, which `list` allows, there are none.
pub struct Stores(BTreeMap<String, Box<dyn Store>>);

impl Stores {
    pub fn new(suite: &LoadedSuite) -> Read<Self> {
        let mut stores = BTreeMap::new();
        for store in &suite.suite.stores {
            let (kind, settings) = kinds::find(&store.settings, &suite.folder, &suite.bindings)?;
            if suite.require_variables().is_ok() {
                stores.insert(store.name.value.clone(), (kind.decode)(&settings)?);
            }
        }
        let stores = Self(stores);
        suite.suite.probes.iter().try_for_each(|probe| stores.check(&probe.kind)).map(|()| stores)
    }

    pub fn get(&self, name: &str) -> Result<&dyn Store> {
        self.0.get(name).map(Box::as_ref).with_context(|| format!("there is no store `{name}`"))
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

    /// Refuses a probe that asks of a store what that kind cannot do.
    fn check(&self, probe: &ProbeKind) -> Read<()> {
        let refuse = |name: &Spanned<String>, fault: Inability| match self.0.get(&name.value) {
            Some(store) if let Some(why) = fault(store.as_ref()) => {
                Err(Problem::new(&name.span, format!("the store `{}` {why}", name.value)))
            }
            _ => Ok(()),
        };
        match probe {
            ProbeKind::Keyspace(keyspace) => {
                keyspace.stores.iter().try_for_each(|tier| refuse(tier, NO_KEYS))?;
                keyspace.space_from.iter().try_for_each(|trace| refuse(&trace.store, NO_QUERY))?;
                let mut planted = keyspace.stores.iter().filter(|_| keyspace.plant);
                planted.try_for_each(|it| refuse(it, NO_PLANT))
            }
            ProbeKind::Defence(defence) => match defence.state() {
                Some(State::Keys { store, .. }) => refuse(store, NO_KEYS),
                Some(State::Rows { store, .. }) => refuse(store, NO_QUERY),
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }
}

pub fn unreadable(store: &str) -> String {
    format!("the store `{store}` could not be read in full")
}
