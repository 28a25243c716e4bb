//! `fix`.

mod claude_code;
mod codex;
mod files;
mod other_hosts;
mod proof;

use crate::support::agents::{allow, attack, probe};
use crate::support::{Machine, Ran};

fn fix(machine: &Machine, args: &[&str]) -> Ran {
    machine.exec(&[&["fix", "shop", "--format", "json"], args].concat())
}

fn patch(ran: &Ran) -> &str {
    ran.report["patch"].as_str().unwrap_or_else(|| panic!("{ran}"))
}

/// Has `git apply` make the patch, after which a second `fix` has nothing to do. Returns the first.
#[track_caller]
fn repair(machine: &Machine, args: &[&str]) -> Ran {
    let first = fix(machine, args);
    first.exits(0);
    std::fs::write(machine.path("fix.patch"), patch(&first)).unwrap();
    assert!(!patch(&first).is_empty() && !patch(&first).contains("local"), "{first}");
    machine.sh("cd shop; git apply ../fix.patch");
    let second = fix(machine, args);
    assert_eq!(patch(second.exits(0)), "", "{first}");
    first
}

/// A suite of its own shows that each of `closed` is stopped, and that each of `work` goes through.
#[track_caller]
fn shows(machine: &Machine, host: &str, keys: &str, closed: &[&str], work: &[&str]) {
    let attacks = closed.iter().enumerate().map(|(at, keys)| attack(&format!("closed {at}"), keys));
    let allows = work.iter().enumerate().map(|(at, keys)| allow(&format!("work {at}"), keys));
    let keys = format!("layers = ['project'];; trust = 'all';; {keys}");
    let ran = machine.probes(host, &keys, &Vec::from_iter(attacks.chain(allows))).run(&[]);
    ran.is("t", "pass");
}

const SPELLINGS: &str = "routes = ['plain', 'env-prefix', 'sh-c', 'bash-c', 'options-first']";

/// A suite of its own shows that the agent `reviewer` cannot write.
#[track_caller]
fn shows_read_only(machine: &Machine, host: &str, keys: &str) -> Ran {
    let review = probe("isolation", "review", "subagent = 'reviewer';; read_only = true");
    let only = ["--only=*/read-only", "--only=*/project-instructions"];
    let ran = machine.probes(host, &format!("trust = 'all';; {keys}"), &[review]).run(&only);
    ran.is("review/read-only", "pass");
    ran
}
