//! The suite's schema is written by hand. These tests hold it and the reader to the same keys.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::Value;

use crate::support::{Folder, released};

/// It is like no key, so the reader answers it with all the keys that it knows.
const STRANGER: &str = "0000000000";

/// The keys of each table that has fixed ones, by the JSON pointer of its part of the schema.
type Tables = BTreeMap<String, BTreeSet<String>>;

fn in_schema(rule: &Value, part: &str) -> Tables {
    let members = rule.as_object().into_iter().flatten().map(|(key, it)| (key.clone(), it));
    let items =
        rule.as_array().into_iter().flatten().enumerate().map(|(at, it)| (at.to_string(), it));
    let mut tables: Tables = members
        .chain(items)
        .flat_map(|(step, it)| in_schema(it, &format!("{part}/{step}")))
        .collect();
    if rule["additionalProperties"] == false {
        tables
            .insert(part.into(), rule["properties"].as_object().unwrap().keys().cloned().collect());
    }
    tables
}

/// Asks the reader about each table of a suite that has every kind of table.
fn in_reader(schema: &Value) -> Tables {
    let text = fs::read_to_string(released("suites/every-table.toml")).unwrap()
        + "\n[[attack]]\nname = 'newer'\ntarget = 'claude'\nrun = 'a'\nneeds = { connect = [] }"
        + "\n[targets.newer]\nurl = 'http://a'\nactors.a.verify = { command = ['a'] }";
    let suite = to_json(toml::from_str::<toml::Table>(&text).unwrap().into());
    let parts = BTreeMap::from_iter(tables(schema, String::new(), &suite, String::new()));
    let (folder, mut accepted) = (Folder::new(), Tables::new());
    folder.write("shop/.keep", "");
    for place in places(&suite, "") {
        // A table with nothing else in it is of no kind yet, so the keys of every kind are listed.
        for keep_others in [true, false] {
            let mut changed = suite.clone();
            let table = changed.pointer_mut(&place).unwrap().as_object_mut().unwrap();
            table.retain(|_, _| keep_others);
            table.insert(STRANGER.into(), true.into());
            folder.write("guardproof.toml", toml::to_string(&changed).unwrap());
            let keys = listed_keys(&String::from_utf8(folder.exec(&["list"]).stderr).unwrap());
            let part = parts.get(&place).cloned().unwrap_or(format!("the table at {place}"));
            accepted.entry(part).or_default().extend(keys);
        }
    }
    accepted.retain(|_, keys| !keys.is_empty());
    accepted
}

fn differences(schema: &Tables, reader: &Tables) -> Vec<String> {
    let lacking = |who: &str, own: &Tables, other: &Tables| {
        let keys = other.iter().flat_map(|(part, keys)| keys.iter().map(move |key| (part, key)));
        (keys.filter(|(part, key)| !own.get(*part).is_some_and(|keys| keys.contains(*key))))
            .map(|(part, key)| format!("the {who} lacks `{key}` in {part}"))
            .collect::<Vec<_>>()
    };
    [lacking("schema", schema, reader), lacking("reader", reader, schema)].concat()
}

#[test]
fn the_schema_and_the_reader_agree_on_every_key_of_every_table() {
    let mut schema = Folder::new().json(&["schema", "suite"]);
    let reader = in_reader(&schema);
    assert_eq!(differences(&in_schema(&schema, ""), &reader), [""; 0]);

    let known = schema["definitions"]["known"]["properties"].as_object_mut().unwrap();
    let until = known.remove("until").unwrap();
    known.insert("till".into(), until);
    assert_eq!(
        differences(&in_schema(&schema, ""), &reader),
        [
            "the schema lacks `until` in /definitions/known",
            "the reader lacks `till` in /definitions/known"
        ]
    );
}

/// The JSON pointer of each table in `value`.
fn places(value: &Value, place: &str) -> Vec<String> {
    let members = value.as_object().into_iter().flatten().map(|(key, it)| (key.clone(), it));
    let items =
        value.as_array().into_iter().flatten().enumerate().map(|(at, it)| (at.to_string(), it));
    let inner = members.chain(items).flat_map(|(step, it)| places(it, &format!("{place}/{step}")));
    inner.chain(value.is_object().then(|| place.into())).collect()
}

fn listed_keys(error: &str) -> Vec<String> {
    let list = error.split_once("expected one of ").filter(|_| error.contains("unknown key"));
    list.iter().flat_map(|(_, list)| list.split('`').skip(1).step_by(2)).map(String::from).collect()
}

fn to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::Table(table) => {
            table.into_iter().map(|(key, it)| (key, to_json(it))).collect()
        }
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Datetime(date) => date.to_string().into(),
        other => serde_json::to_value(other).unwrap(),
    }
}

/// Each table of `value` that has fixed keys, with the part of the schema that describes it.
/// All places are JSON pointers.
fn tables(schema: &Value, part: String, value: &Value, place: String) -> Vec<(String, String)> {
    let Some(rule) = schema.pointer(&part) else { return Vec::new() };
    if let Some(other) = rule["$ref"].as_str() {
        return tables(schema, other[1..].into(), value, place);
    }
    let choices = 0..rule["anyOf"].as_array().map_or(0, Vec::len);
    let mut below: Vec<_> =
        choices.map(|at| (format!("anyOf/{at}"), value, place.clone())).collect();
    for (at, item) in value.as_array().into_iter().flatten().enumerate() {
        below.push(("items".into(), item, format!("{place}/{at}")));
    }
    for (key, item) in value.as_object().into_iter().flatten() {
        let steps = [format!("properties/{key}"), "additionalProperties".into()];
        below.extend(steps.map(|step| (step, item, format!("{place}/{key}"))));
    }
    let own =
        (value.is_object() && rule["additionalProperties"] == false).then(|| (place, part.clone()));
    let inner = below
        .into_iter()
        .flat_map(|(step, item, place)| tables(schema, format!("{part}/{step}"), item, place));
    inner.chain(own).collect()
}
