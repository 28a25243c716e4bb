//! Edits to TOML.

use serde_json::Value;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Key, Table, TableLike};

use super::SyntaxTree;

pub(super) fn parse(text: &str) -> Result<DocumentMut, String> {
    text.parse().map_err(|error: toml_edit::TomlError| error.message().into())
}

impl SyntaxTree for DocumentMut {
    fn value(&self) -> Option<Value> {
        ::toml::from_str(&self.to_string()).ok()
    }

    fn set(&mut self, key: &[String], value: &Value) -> Option<()> {
        let (table, name) = table_of(self, key)?;
        let (item, new) = (table.entry(name).or_insert(toml_edit::value(0)), convert(value)?);
        overwrite(item.as_value_mut()?, new);
        Some(())
    }

    fn rename(&mut self, key: &[String], name: Option<&str>) -> Option<()> {
        let (table, old) = table_of(self, key)?;
        let comments = table.key(old)?.leaf_decor().clone();
        let item = table.remove(old)?;
        if let Some(name) = name {
            table.entry_format(&Key::new(name).with_leaf_decor(comments)).or_insert(item);
        }
        Some(())
    }

    fn add(&mut self, list: &[String], item: &Value) -> Option<()> {
        let top = SyntaxTree::value(self)?;
        let known = list.iter().fold(&top, |table, name| &table[name]);
        if known.as_array().is_some_and(|items| items.contains(item)) {
            return Some(());
        }
        let (table, name) = table_of(self, list)?;
        let empty =
            if item.is_object() { ArrayOfTables::new().into() } else { Array::new().into() };
        let (list, new) = (table.entry(name).or_insert(empty), convert(item)?);

        match list {
            Item::ArrayOfTables(tables) => tables.push(Item::from(new).into_table().ok()?),
            _ => list.as_array_mut()?.push(new),
        }
        Some(())
    }

    fn replace(&mut self, list: &[String], item: &str, by: Option<&str>) -> Option<()> {
        let (table, name) = table_of(self, list)?;
        let list = table.get_mut(name)?.as_array_mut()?;
        let index = list.iter().position(|known| known.as_str() == Some(item))?;
        match by {
            Some(by) => overwrite(list.get_mut(index)?, by.into()),
            None => drop(list.remove(index)),
        }
        Some(())
    }
}

/// The table that holds the last of `key`, which is made if it is missing, and that last name.
fn table_of<'a>(
    document: &'a mut DocumentMut,
    key: &'a [String],
) -> Option<(&'a mut dyn TableLike, &'a str)> {
    let (name, above) = key.split_last()?;
    let mut item = document.as_item_mut();
    for name in above {
        let mut new = Table::new();
        new.set_implicit(true);
        let new = if item.is_value() { new.into_inline_table().into() } else { new.into() };
        item = item.as_table_like_mut()?.entry(name).or_insert(new);
    }
    Some((item.as_table_like_mut()?, name))
}

fn overwrite(old: &mut toml_edit::Value, mut new: toml_edit::Value) {
    *new.decor_mut() = old.decor().clone();
    *old = new;
}

pub(super) fn convert(value: &Value) -> Option<toml_edit::Value> {
    ::toml::Value::try_from(value).ok()?.to_string().parse().ok()
}
