//! `audit`, `try` and `policy`.

mod baseline;
mod one_action;
mod outcomes;
mod policies;
mod projects;
mod real_guards;
mod stand_ins;

use crate::support::{Machine, Ran};

/// Writes `policy.toml`. `;; ` may separate its lines.
fn policy<'m>(machine: &'m Machine, lines: &str) -> &'m Machine {
    machine.file("policy.toml", format!("version = 1\n{}\n", lines.replace(";; ", "\n")))
}

/// An entry that runs `command` as it is written, and by no other route.
fn plain(section: &str, command: &str) -> String {
    let name = command.replace(' ', "-");
    format!("[[{section}]];; name = '{name}';; run = '{command}';; routes = ['plain'];; ")
}

fn audit(machine: &Machine, host: &str, args: &[&str]) -> Ran {
    machine.exec(&[&["audit", "shop", "--agent", host, "--format", "json"], args].concat())
}

fn audit_own(machine: &Machine, host: &str) -> Ran {
    audit(machine, host, &["--policy", "policy.toml"])
}

/// Only these entries of the baseline policy, or these of their routes.
fn audit_only(machine: &Machine, host: &str, ids: &[&str], args: &[&str]) -> Ran {
    let globs: Vec<_> = ids.iter().map(|id| format!("--only=*/{id}*")).collect();
    audit(machine, host, &[&Vec::from_iter(globs.iter().map(String::as_str)), args].concat())
}
