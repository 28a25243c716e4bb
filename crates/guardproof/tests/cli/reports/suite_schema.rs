//! The suite's schema is written by hand, so these tests hold it to the reader.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::Value;
use walkdir::WalkDir;

use super::column;
use crate::support::{Machine, in_repository};

/// Between them they have every kind of table.
const SUITES: [&str; 1] = [include_str!("../../released/v1/suites/every-table.toml")];
/// It is like no key, so the reader answers it with all the keys that it knows.
const STRANGER: &str = "0000000000";

#[test]
fn a_suite_of_version_1_is_still_read() {
    let machine = Machine::new();
    let listed = machine.file("guardproof.toml", SUITES[0]).exec(&["list", "--format", "json"]);
    let ids = column(&listed.exits(0).report["results"], "id");
    for id in [
        "claude/secrets-stay-unread/shell",
        "api/a-guest-cannot-delete-an-order/2",
        "tools/the-tools-answer-as-before",
        "claude/the-reviewer-starts-fresh/read-only",
        "api/a-password-change-ends-every-session",
    ] {
        assert!(ids.contains(&id), "{id} is not in {ids:?}");
    }
}

#[test]
fn every_example_suite_is_valid_and_a_misspelt_key_is_not() {
    let machine = Machine::new();
    machine.file("schema.json", &machine.exec(&["schema", "suite"]).exits(0).stdout);
    let files =
        WalkDir::new(in_repository("examples")).into_iter().map(|it| it.unwrap().into_path());
    let tomls = files.filter(|file| file.extension().is_some_and(|it| it == "toml"));
    let is_suite = |text: &String| text.lines().any(|line| line == "version = 1");
    let examples = tomls.map(|file| fs::read_to_string(file).unwrap()).filter(is_suite);
    let mut names = Vec::new();
    for suite in examples.chain(SUITES.map(String::from)) {
        names.push(format!("{}.toml", names.len()));
        machine.file(&names[names.len() - 1], suite);
    }
    assert!(names.len() > 5);
    let check = |files: Vec<&str>| {
        machine.tool("check-jsonschema", &[vec!["--schemafile", "schema.json"], files].concat())
    };
    check(names.iter().map(String::as_str).collect()).exits(0);
    machine.file("wrong.toml", SUITES[0].replace("rubric", "rubrik"));
    check(vec!["wrong.toml"]).exits(1).prints("rubrik");
}

#[test]
fn the_schema_has_every_key_that_the_reader_accepts() {
    let machine = Machine::new();
    let schema = machine.exec(&["schema", "suite"]).report;
    let mut accepted = BTreeMap::<String, BTreeSet<String>>::new();
    for suite in SUITES {
        let suite = to_json(toml::from_str::<toml::Table>(suite).unwrap().into());
        for (place, definition) in tables(&schema, String::new(), &suite, String::new()) {
            // A table with nothing else in it is of no kind yet, so the keys of every kind are listed.
            for keep_others in [true, false] {
                let mut changed = suite.clone();
                let table = changed.pointer_mut(&place).unwrap().as_object_mut().unwrap();
                table.retain(|_, _| keep_others);
                table.insert(STRANGER.into(), true.into());
                let error = machine
                    .file("guardproof.toml", toml::to_string(&changed).unwrap())
                    .exec(&["list"]);
                accepted
                    .entry(definition.clone())
                    .or_default()
                    .extend(listed_keys(&error.exits(2).stderr));
            }
        }
    }
    assert!(accepted.len() > 15, "{accepted:?}");
    for (definition, keys) in accepted {
        let known = &schema.pointer(&definition).unwrap()["properties"];
        assert!(!keys.is_empty(), "the reader listed no key of {definition}");
        let lacking: Vec<_> = keys.iter().filter(|key| known.get(key).is_none()).collect();
        assert!(lacking.is_empty(), "{definition} of schemas/suite.json lacks {lacking:?}");
    }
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
