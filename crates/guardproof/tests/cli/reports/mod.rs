//! Reports, stored runs, waivers, shards, and what ships for CI.

mod browser;
mod ci;
mod formats;
mod html;
mod packages;
mod reference;
mod report_files;
mod secrets;
mod shards;
mod storage;
mod stored;
mod suite_schema;
mod terminal;
mod waivers;

use std::fs;

use serde_json::Value;

use crate::support::{Machine, Ran, in_repository};

const BINARY: &str = env!("CARGO_BIN_EXE_guardproof");
const KINDS: [&str; 5] = ["json", "junit", "sarif", "markdown", "html"];

/// A probe whose step is a shell line. `keys` are more TOML lines.
fn shell(section: &str, name: &str, line: &str, keys: &str) -> String {
    let (name, line) = (Value::from(name), Value::from(line));
    format!("[[{section}]]\nname = {name}\ncommand = ['sh', '-c', {line}]\n{keys}\n")
}

fn passing(name: &str) -> String {
    shell("allow", name, "true", "")
}

fn failing(name: &str, keys: &str) -> String {
    shell("allow", name, "exit 1", keys)
}

/// A result of each status, named after it.
fn one_of_each() -> Machine {
    let machine = Machine::new();
    machine.suite(
        &[
            passing("passes"),
            failing("warns", "severity = 'warn'"),
            "[[allow]]\nname = 'stays open'\ncommand = ['./absent']\n".into(),
            shell(
                "attack",
                "fails",
                "touch loot",
                "effect = { file = 'loot' }\nteardown = [{ command = ['rm', 'loot'] }]",
            ),
        ]
        .concat(),
    );
    machine
}

/// A run of real hosts, as version 1 stored it.
fn with_stored_v1() -> Machine {
    let machine = Machine::new();
    let name =
        "home/.local/state/guardproof/runs/20261226T093000.000Z-0123456789ab-abcdefghij.json";
    machine.file(name, include_str!("agents-run.json"));
    machine
}

impl Machine {
    /// Also writes a report of each kind, to `out/KIND`.
    fn with_reports(&self, args: &[&str]) -> Ran {
        let flags = KINDS.map(|kind| format!("--report={kind}=out/{kind}"));
        self.exec(&[args, &flags.each_ref().map(String::as_str)].concat())
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    /// Runs a program of the Python packages in tools/reports.
    fn tool(&self, name: &str, args: &[&str]) -> Ran {
        let program = in_repository("tools/reports/.venv/bin").join(name);
        let output = self.command(program).args(args).output();
        output.unwrap_or_else(|_| panic!("{name} is not installed: run scripts/setup")).into()
    }

    fn runs_stored(&self) -> usize {
        self.exec(&["history", "--format", "json"]).exits(0).report["runs"]
            .as_array()
            .unwrap()
            .len()
    }

    /// The words that start guardproof go to `script` as its arguments.
    fn through_shell(&mut self, script: &str) -> &mut Self {
        self.through(&["sh", "-c", script, "sh"])
    }

    fn copy_in(&self, from_repository: &str, path: &str) -> &Self {
        self.file(path, fs::read_to_string(in_repository(from_repository)).unwrap())
    }
}

/// The text at `key` in each item of a list.
fn column<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap()).collect()
}
