//! The suite's schema is written by hand, so a validator is run over real suites with it.

use std::fs;

use walkdir::WalkDir;

use crate::support::{Machine, in_repository};

/// Between them they have every kind of table.
const SUITES: [&str; 1] = [include_str!("../../released/v1/suites/every-table.toml")];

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
