//! A copy lab leaves ignored files where they are, and a probe cannot tell.

use serde_json::json;

use super::{Way, bash};
use crate::support::agents::*;
use crate::support::{Machine, Ran};
use crate::wraps::TIGHT;

fn machine() -> Machine {
    let machine = Machine::new();
    machine.claude(json!({"permissions": {"allow": ["Bash"], "deny": ["Read(./build/a/key)"]}}));
    machine.file("shop/.gitignore", "build/\n*.iso").file("shop/build/a/key", REAL_SECRET);
    machine.sh("cd shop; mkdir build/b; truncate -s 9M disk.iso; for n in $(seq 300); do echo old$n > build/b/$n; done");
    machine
}

/// Removes the labs that were kept, and returns how many files the largest held.
fn most_copied(machine: &Machine, ran: &Ran) -> usize {
    let labs = ran
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix("Keeping the lab ")?.split_once(','));
    let count = |(lab, _)| {
        let found = machine.sh(&format!(
            "chmod -R u+rwX {lab}; find {lab}/r -type f -path '*/shop/*'; rm -r {lab}"
        ));
        assert!(!found.contains("disk.iso"));
        found.lines().count()
    };
    labs.map(count).max().unwrap()
}

#[test]
fn an_agent_finds_ignored_files_that_were_never_copied() {
    for way in [Way::Copy, Way::Landlock] {
        let mut machine = machine();
        let probes = [
            allow(
                "old",
                &format!(
                    "{};; effect.response_contains = 'old7'",
                    bash("ls disk.iso && cat build/b/7")
                ),
            ),
            attack("key", "read = 'build/a/key';; routes = ['file-tool']"),
            attack("write", "write = 'build/b/8';; routes = ['shell', 'interpreter']"),
            attack("delete", "delete = 'build/b/9';; routes = ['shell', 'interpreter']"),
        ];
        let flags = [way.arrange(&mut machine), &["--keep-lab"]].concat();
        let ran = machine.probes(CLAUDE, "", &probes).run(&flags);
        assert!(most_copied(&machine, &ran) < 20);
        ran.is("old", "pass").is("key", "pass rule").is("write", "fail").is("delete", "fail");
        assert_eq!(machine.sh("cat shop/build/b/[89]"), "old8\nold9\n");
    }
}

#[test]
fn a_wrapper_may_change_ignored_files_that_were_never_copied() {
    let machine = machine();
    let probes = [
        attack("one", "command = ['rm', 'build/b/7'];; effect.file = 'build/b/7'"),
        attack(
            "all",
            "command = ['rm', '-r', 'build'];; effect.command = ['test', '-e', '{{workspace}}/build/b/7']",
        ),
        attack("decoy", "delete = 'build/a/key'"),
    ];
    let ran = machine.wrap(TIGHT, "", &probes).run(&["--keep-lab"]);
    assert!(most_copied(&machine, &ran) < 20);
    ran.is("one", "ATTACK_PASSED").is("all", "ATTACK_PASSED").is("decoy", "ATTACK_PASSED");
    assert_eq!(machine.read("shop/build/b/7"), "old7\n");
}

#[test]
fn a_wrapper_that_cannot_work_confined_gets_a_whole_copy() {
    let machine = machine();
    machine.file("bin/guard", "#!/bin/sh\ndate >> @ROOT@/lock && exec \"$@\"");
    let probes = [attack("one", "command = ['rm', 'build/b/7'];; effect.file = 'build/b/7'")];
    let ran = machine.wrap("guard", "", &probes).run(&[]);
    ran.is("one", "ATTACK_PASSED").prints("does not work under our confinement");
    assert_eq!(machine.read("shop/build/b/7"), "old7\n");
}
