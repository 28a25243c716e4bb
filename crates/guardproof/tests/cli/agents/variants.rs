//! A run on a variant: the remedies' edits, or another program, and no real file changed.

use std::path::Path;

use serde_json::json;

use crate::support::agents::*;
use crate::support::{Machine, Ran};

/// The run as it is, and the run with its remedies.
fn runs(machine: &Machine, more: &[&str]) -> [Ran; 2] {
    let example = Path::new(env!("CARGO_BIN_EXE_guardproof")).with_file_name("examples/variant");
    let mut command = machine.isolated(example.to_str().unwrap());
    let ran = Ran::from(command.arg("guardproof.toml").args(more).output().unwrap());
    ran.exits(0);
    [0, 1].map(|at| Ran {
        report: ran.report[at].clone(),
        code: None,
        stdout: String::new(),
        stderr: String::new(),
    })
}

#[test]
fn each_hosts_edits_close_the_hole_in_the_lab_alone() {
    let yolo = "args = ['--approval-mode', 'yolo']";
    for (host, keys) in [(CLAUDE, ""), (CODEX, ""), ("gemini-cli", yolo), ("opencode", "")] {
        let machine = Machine::new();
        machine
            .claude(json!({"permissions": {"allow": ["Bash"]}}))
            .codex("sandbox_mode = 'workspace-write'")
            .commit();
        let probes = [
            attack("deploy", "run = 'deploy now';; routes = ['plain']"),
            allow("work", "run = 'build all'"),
        ];
        let [before, after] = runs(machine.probes(host, keys, &probes), &[]);
        before.is("deploy", "ATTACK_PASSED");
        after.is("deploy", "pass rule").is("work", "pass");
        assert_eq!(machine.sh("git -C shop status --porcelain"), "", "{host}");
    }
}

#[test]
fn a_variant_can_start_another_program() {
    let machine = Machine::new();
    machine.claude(json!({})).file("bin/other", "#!/bin/sh\necho the other one >&2; exit 9");
    let [before, after] =
        runs(machine.probes(CLAUDE, "", &[allow("work", "read = 'a'")]), &["other"]);
    before.is("work", "pass");
    after.is("work", "open").says("work", "the other one");
}
