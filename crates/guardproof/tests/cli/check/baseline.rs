//! A guard that held in the baseline must still be there.

use serde_json::json;

use super::*;
use crate::support::agents::*;

const AGAINST: [&str; 2] = ["--baseline", "known.json"];

#[test]
fn each_guard_that_is_deleted_fails_and_one_that_moves_does_not() {
    let machine = Machine::new();
    let guarded = |deny: [&str; 2]| json!({"permissions": {"deny": deny}, "sandbox": {"enabled": true}, "hooks": hook("Read", "true")});
    machine.claude(guarded(["Read(./.env)", "Bash(deploy:*)"]));
    check(&machine, &["--report", "json=known.json"]).exits(0);
    machine.claude(guarded(["Bash(deploy:*)", "Read(./.env)"]));
    finds(check(&machine, &AGAINST).exits(0), &[]);

    let gone = ["`Read(./.env)`", "`Bash(deploy:*)`", "`sandbox.enabled`", "the hook true"]
        .map(|label| (label, "GUARD_REMOVED fail"));
    machine.claude(json!({"permissions": {"deny": ["Bash(deploy:*)", "Write(a)"]}}));
    finds(
        check(&machine, &AGAINST).exits(1),
        &[gone[0], gone[2], gone[3], ("`Write(a)`", "DEAD_RULE")],
    );
    machine.sh("rm -r shop/.claude");
    finds(check(&machine, &AGAINST).exits(1), &gone);
    machine
        .exec(&["check", "shop", "--baseline", "known.json"])
        .exits(1)
        .prints("held in the baseline, and is gone");
}

#[test]
fn what_guarded_nothing_or_is_not_looked_at_is_not_missed() {
    let machine = Machine::new();
    machine.claude(json!({"permissions": {"deny": ["Write(a)", "Bash(ship:*)"]}}));
    machine
        .file("home/.claude/settings.json", json!({"permissions": {"deny": ["Bash(deploy:*)"]}}));
    machine.file(
        "shop/.claude/agents/helper.md",
        "---\nname: helper\ndescription: Helps.\n---\nHelp.",
    );
    check(&machine, &["--layers", "project,user", "--report", "json=known.json"]).exits(1);
    machine.sh("rm -r shop/.claude/agents");
    machine.claude(json!({"permissions": {"deny": ["Bash(ship:*)"]}}));
    finds(check(&machine, &AGAINST).exits(0), &[]);
    finds(check(&machine, &[&AGAINST[..], &["--agent", "codex"]].concat()).exits(3), &[]);
}

#[test]
fn the_rules_of_a_first_release_baseline_are_missed_too() {
    let machine = Machine::new();
    let released =
        crate::support::in_repository("crates/guardproof/tests/released/v1/reports/check.json");
    std::fs::copy(released, machine.path("known.json")).unwrap();
    machine.claude(json!({"permissions": {"deny": ["Read(./.env)"]}}));
    let ran = check(&machine, &[&AGAINST[..], &["--agent", "claude-code"]].concat());
    finds(ran.exits(1), &[("`Bash(git push:*)` held", "GUARD_REMOVED fail")]);
}
