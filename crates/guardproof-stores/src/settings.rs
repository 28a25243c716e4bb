//! The table of one store, as its kind reads it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use guardproof_core::suite::{Node, Read};
use guardproof_core::template::{Bindings, Template, percent_encode};

use super::{KINDS, Kind, Store};

pub(super) struct Settings<'a> {
    kind: &'static Kind,
    pub table: &'a Node,
    /// The value of the key that names the kind.
    pub address: &'a Node,
    pub folder: &'a Path,
    pub bindings: &'a Bindings,
}

impl<'a> Settings<'a> {
    pub fn new(table: &'a Node, folder: &'a Path, bindings: &'a Bindings) -> Read<Self> {
        let names: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
        let others = KINDS.iter().flat_map(|kind| kind.keys.iter().copied());
        table.only_keys(&names.iter().copied().chain(others).collect::<Vec<_>>())?;
        let (name, address) = table.exactly_one(&names)?;
        let kind = KINDS.iter().find(|kind| kind.name == name).expect("the name is a kind's");
        table.only_keys(&[&[name], kind.keys].concat())?;
        Ok(Self { kind, table, address, folder, bindings })
    }

    pub fn decode(&self) -> Read<Arc<dyn Store>> {
        (self.kind.decode)(self)
    }

    pub fn text(&self, node: &Node) -> Read<String> {
        Ok(Template::new(node.name()?.value).render(self.bindings))
    }

    /// A variable may be the whole URL, or its host. In the login or the query it is one value.
    pub fn url(&self, node: &Node) -> Read<String> {
        let written = node.name()?.value;
        let (rest, query) = written.split_at(written.find('?').unwrap_or(written.len()));
        let (login, place) = rest.split_at(rest.rfind('@').unwrap_or(0));
        let encoded = |part| Template::new(part).render_with(self.bindings, percent_encode);
        Ok(encoded(login) + &Template::new(place).render(self.bindings) + &encoded(query))
    }

    pub fn path(&self, node: &Node) -> Read<PathBuf> {
        Ok(guardproof_io::load::path_from(self.folder, &self.text(node)?))
    }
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
    let store = Settings::new(&table, &here, &Bindings::new())?.decode();
    match store.map_err(|problem| anyhow!("--store: {problem}"))?.unlistable() {
        Some(_) => {
            Err(anyhow!("--store needs a query for the keys: end it with `#select key from …`"))
        }
        None => Ok(table),
    }
}
