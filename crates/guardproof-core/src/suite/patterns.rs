//! Globs as a suite writes them.

use super::{Node, Read, Scope};
use crate::glob::Glob;
use crate::template::{Bindings, Template};

#[derive(Debug, Clone, Default)]
pub struct Patterns(Vec<Template>);

impl Patterns {
    /// Reads a list, or one string with commas.
    pub fn read(node: &Node, scope: &Scope) -> Read<Self> {
        let mut patterns = Vec::new();
        for item in node.one_or_more()? {
            let text = item.text()?;
            let parts = match node.list() {
                Ok(_) => vec![text],
                Err(_) => Glob::split(text),
            };
            for part in parts {
                if part.is_empty() {
                    return Err(item.problem("a pattern must not be empty"));
                }
                patterns.push(item.checked(Template::new(part), scope)?);
            }
        }
        Ok(Self(patterns))
    }

    /// Patterns in which nothing is a placeholder.
    pub(crate) fn literal<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Self {
        Self(patterns.into_iter().map(Template::literal).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A value matches only itself, whatever it holds.
    pub fn render(&self, bindings: &Bindings) -> Vec<Glob> {
        self.0.iter().map(|it| Glob::new(it.render_with(bindings, Glob::escape))).collect()
    }
}
