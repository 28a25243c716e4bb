//! Edits to JSON, with or without comments.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObjectProp, CstRootNode, TrailingCommaMode};
use serde_json::Value;

use super::SyntaxTree;

pub(super) fn parse(text: &str) -> Result<CstRootNode, String> {
    CstRootNode::parse(text, &ParseOptions::default()).map_err(|error| error.to_string())
}

pub(super) fn without_trailing_commas(text: &str) -> Result<String, String> {
    let root = parse(text)?;
    root.set_trailing_commas(TrailingCommaMode::Never);
    Ok(root.to_string())
}

impl SyntaxTree for CstRootNode {
    fn value(&self) -> Option<Value> {
        self.to_serde_value()
    }

    fn set(&mut self, key: &[String], value: &Value) -> Option<()> {
        entry(self, key, Some(CstInputValue::Null))?.set_value(input(value));
        Some(())
    }

    fn rename(&mut self, key: &[String], name: Option<&str>) -> Option<()> {
        let property = entry(self, key, None)?;
        match name {
            Some(name) => {
                property.name()?.as_string_lit()?.set_raw_value(Value::from(name).to_string())
            }
            None => property.remove(),
        }
        Some(())
    }

    fn add(&mut self, list: &[String], item: &Value) -> Option<()> {
        let list = entry(self, list, Some(CstInputValue::Array(Vec::new())))?.array_value()?;
        if list.elements().iter().all(|known| known.to_serde_value().as_ref() != Some(item)) {
            list.append(input(item));
        }
        Some(())
    }

    fn replace(&mut self, list: &[String], item: &str, by: Option<&str>) -> Option<()> {
        let items = entry(self, list, None)?.array_value()?.elements();
        let found = items.iter().find(|it| it.to_serde_value().is_some_and(|it| it == item))?;
        match by {
            Some(by) => found.as_string_lit()?.set_raw_value(Value::from(by).to_string()),
            None => found.clone().remove(),
        }
        Some(())
    }
}

/// With a value for a `new` entry, the entry and the tables above it are made if they are missing.
fn entry(root: &CstRootNode, key: &[String], new: Option<CstInputValue>) -> Option<CstObjectProp> {
    let (name, above) = key.split_last()?;
    let table = match above {
        [] => root.object_value_or_create()?,
        _ => {
            let new_table = new.is_some().then(|| CstInputValue::Object(Vec::new()));
            entry(root, above, new_table)?.object_value()?
        }
    };
    // Of a key that stands twice, the last counts.
    let last = table.properties().into_iter().rfind(|it| it.decoded_name().as_ref() == Some(name));
    last.or_else(|| Some(table.append(name, new?)))
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(table) => {
            CstInputValue::Object(table.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}
