//! A kind of store is one module here, and one line of [`KINDS`].

mod command;
mod directory;
mod memcached;
mod postgres;
mod redis;
pub mod sql;
mod sqlite;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use guardproof_core::suite::{Node, Read};
use guardproof_core::template::{Bindings, Template, percent_encode};

use crate::store::Store;

const KINDS: &[StoreKind] = &[
    redis::SERVER,
    redis::CLUSTER,
    memcached::KIND,
    sqlite::KIND,
    postgres::KIND,
    directory::KIND,
    command::KIND,
];

pub struct StoreKind {
    /// The key that names the kind in `[stores.NAME]`, and holds its address.
    name: &'static str,
    /// Its other keys.
    keys: &'static [&'static str],
    /// How its URLs start in `--store`, and what that start stands for in the address.
    schemes: &'static [(&'static str, &'static str)],
    /// Checks the settings, and connects to nothing.
    pub decode: fn(&StoreSettings) -> Read<Box<dyn Store>>,
}

/// The kind that a `[stores.NAME]` table names, and its settings.
pub fn find<'a>(
    table: &'a Node,
    folder: &'a Path,
    bindings: &'a Bindings,
) -> Read<(&'static StoreKind, StoreSettings<'a>)> {
    let (kind, address) = table.variant(KINDS, |kind| (kind.name, kind.keys.to_vec()))?;
    Ok((kind, StoreSettings { table, address, folder, bindings }))
}

/// The table that `--store URL` stands for. A relative path starts from the current folder, and
/// what follows a `#` is the `keys` query. No error repeats the URL, which may hold a password.
pub fn settings_from_url(url: &str) -> Result<Node> {
    let schemes = || KINDS.iter().flat_map(|kind| kind.schemes.iter().map(move |it| (kind, it)));
    let (kind, address) = schemes()
        .find_map(|(kind, (start, own))| Some((kind, format!("{own}{}", url.strip_prefix(start)?))))
        .with_context(|| {
            let starts: Vec<_> = schemes().map(|(_, (start, _))| *start).collect();
            format!("--store takes a URL that starts with one of {}", starts.join(" "))
        })?;
    let split = address.split_once('#').filter(|_| kind.keys.contains(&"keys"));
    let (address, query) =
        split.map_or((&*address, None), |(address, query)| (address, Some(query)));
    let here = std::env::current_dir()?;
    let is_path = !address.contains("://");
    let address = if is_path { here.join(address).display().to_string() } else { address.into() };

    let entries = [(kind.name, Some(address.as_str())), ("keys", query)].into_iter();
    let literal = |text| toml::Value::from(Template::literal(text).as_str());
    let table: toml::Table =
        entries.filter_map(|(key, text)| Some((key.into(), literal(text?)))).collect();
    let table = Node::parse(&table.to_string())?;
    let store = (kind.decode)(&find(&table, &here, &Bindings::new())?.1);
    match store.map_err(|problem| anyhow!("--store: {problem}"))?.unlistable() {
        Some(_) => {
            Err(anyhow!("--store needs a query for the keys: end it with `#select key from …`"))
        }
        None => Ok(table),
    }
}

pub struct StoreSettings<'a> {
    pub table: &'a Node,
    /// The value of the key that names the kind.
    pub address: &'a Node,
    pub folder: &'a Path,
    pub bindings: &'a Bindings,
}

impl<'a> StoreSettings<'a> {
    pub fn text(&self, node: &Node) -> Read<String> {
        Ok(Template::new(node.name()?.value).render(self.bindings))
    }

    /// A variable may be the whole URL, or its host. In the login or the query it is one value.
    pub fn url(&self, node: &Node) -> Read<String> {
        let written = node.name()?.value;
        let (rest, query) = written.split_at(written.find('?').unwrap_or(written.len()));
        Ok(Template::new(rest).render_url(self.bindings)
            + &Template::new(query).render_with(self.bindings, percent_encode))
    }

    pub fn path(&self, node: &Node) -> Read<PathBuf> {
        Ok(guardproof_io::load::path_from(self.folder, &self.text(node)?))
    }
}
