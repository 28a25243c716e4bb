//! The sentence that tells a person to make some edits, with each piece of code as they would type it.

use itertools::Itertools;
use serde_json::Value;

use super::{Edit, Operation, is_toml, new_name, toml};

/// Edits that change what a finding points at name no file, since the finding does.
pub fn sentence(edits: &[Edit]) -> String {
    let mut clauses = Vec::new();
    for group in edits.chunk_by(|one, next| one.file == next.file) {
        let points_at_it = |edit: &Edit| {
            matches!(
                edit.operation,
                Operation::Move(..) | Operation::Replace(..) | Operation::Substitute(..)
            )
        };
        let clause = group.chunk_by(add_to_one_list).map(clause).join(", and ");
        let place = format!(" in {}", group[0].file.display());
        clauses.push(clause + if group.iter().all(points_at_it) { "" } else { &place });
    }
    let mut sentence = clauses.join(", and ") + ".";
    sentence[..1].make_ascii_uppercase();
    let cautions = edits.iter().filter_map(|edit| edit.caution.clone()).unique();
    [sentence].into_iter().chain(cautions).join(" ")
}

fn add_to_one_list(one: &Edit, next: &Edit) -> bool {
    matches!((&one.operation, &next.operation), (Operation::Add(list, Value::String(_)), Operation::Add(other, Value::String(_))) if list == other)
}

/// Several `edits` add to one list.
fn clause(edits: &[Edit]) -> String {
    let edit = &edits[0];
    let is_toml = is_toml(&edit.file);
    match &edit.operation {
        Operation::Set(table, settings) if is_toml => {
            format!("set `{}`", assignments(table, settings).join("`, `"))
        }
        Operation::Set(table, settings) if table.is_empty() => {
            format!("set `{}`", members(settings))
        }
        Operation::Set(table, settings) => {
            format!("add `{settings}` at the end of `{}`", table.join("."))
        }
        Operation::Unset(key) => format!("take `{}` out", dotted(key)),
        Operation::Move(key, to) => match new_name(key, to) {
            Some(name) => format!("write `{name}`"),
            None => format!("move it to `{}`", dotted(to)),
        },
        Operation::Replace(_, _, new) => format!("write `{new}`"),
        Operation::Add(list, item) if is_toml && item.is_object() => {
            format!("add a [[{}]] with `{}`", list.join("."), assignments(&[], item).join(", "))
        }
        Operation::Add(list, _) => {
            let item = |edit: &Edit| match &edit.operation {
                Operation::Add(_, item) => {
                    Some(item.as_str().map_or_else(|| json(item), String::from))
                }
                _ => None,
            };
            let items = edits.iter().filter_map(item).join("`, `");
            format!("add `{items}` to `{}`", list.join("."))
        }
        Operation::Remove(list, item) => format!("take `{item}` out of `{}`", list.join(".")),
        Operation::Append(line) => format!("add `{line}`"),
        Operation::Substitute(_, new) => format!("write `{new}`"),
        Operation::FrontMatter(key, Some(value)) => format!("set `{key}: {value}`"),
        Operation::FrontMatter(key, None) => format!("take `{key}` out"),
        Operation::DropTrailingCommas => "take out each comma before a closing bracket".into(),
    }
}

/// TOML, as one dotted key for each value.
fn assignments(key: &[String], value: &Value) -> Vec<String> {
    if let Value::Object(table) = value {
        let below =
            |(name, value): (&String, _)| assignments(&[key, &[name.into()]].concat(), value);
        return table.iter().flat_map(below).collect();
    }
    toml::convert(value).iter().map(|value| format!("{} = {value}", dotted(key))).collect()
}

/// A name that is no plain word is quoted, since it may hold dots itself.
fn dotted(key: &[String]) -> String {
    key.iter().map(toml_edit::Key::new).join(".")
}

/// A JSON object without its braces.
fn members(table: &Value) -> String {
    let member = |(name, value): (&String, _)| format!("{}: {}", Value::from(&**name), json(value));
    table.as_object().into_iter().flatten().map(member).join(", ")
}

fn json(value: &Value) -> String {
    match value {
        Value::Object(_) => format!("{{{}}}", members(value)),
        Value::Array(items) => format!("[{}]", items.iter().map(json).join(", ")),
        plain => plain.to_string(),
    }
}
