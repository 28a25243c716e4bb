//! The table of one store, as its kind reads it.

use std::path::{Path, PathBuf};

use guardproof_core::suite::{Node, Read};
use guardproof_core::template::{Bindings, Template, percent_encode};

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
        let (login, place) = rest.split_at(rest.rfind('@').unwrap_or(0));
        let encoded = |part| Template::new(part).render_with(self.bindings, percent_encode);
        Ok(encoded(login) + &Template::new(place).render(self.bindings) + &encoded(query))
    }

    pub fn path(&self, node: &Node) -> Read<PathBuf> {
        Ok(guardproof_io::load::path_from(self.folder, &self.text(node)?))
    }
}
