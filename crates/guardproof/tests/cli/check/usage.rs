//! Choosing hosts, baselines, and `init`.

use serde_json::json;

use super::*;
use crate::support::agents::*;

#[test]
fn a_folder_without_config_exits_3_and_says_what_was_looked_for() {
    let machine = Machine::new();
    machine
        .file("shop/CLAUDE.md", "Prose.")
        .file("home/.claude/settings.json", r#"{"permissions": {"deny": ["Read(a)"]}}"#);
    for command in ["check", "init"] {
        machine
            .exec(&[command, "shop"])
            .exits(3)
            .prints(".claude/settings.json")
            .prints(".codex/config.toml");
    }
    assert_eq!(counts(&check(&machine, &["--layers", "project,user"])), [1, 0, 0]);
    check(&machine, &["--agent", "codx"]).exits(2).prints("did you mean `codex`?");
    machine.exec(&["check", "gone"]).exits(2);
}

#[test]
fn a_host_that_is_not_installed_is_named_and_one_that_does_nothing_is_open() {
    let mut machine = Machine::new();
    machine
        .codex("sandbox_mode = 'read-only'")
        .claude(json!({"permissions": {"deny": ["Read(a)"]}}));
    machine.sh("for name in claude node bwrap bash sh python3 git grep cat; do ln -s $(command -v $name) bin; done");
    let bin = machine.path("bin");
    machine
        .set("PATH", bin)
        .exec(&["check", "shop"])
        .exits(3)
        .prints("1 hold")
        .prints("Codex is not installed");
    check(&machine, &["--agent", "codex"]).exits(3).prints("Codex is not installed");
    assert_eq!(
        counts(check(machine.file("bin/codex", "#!/bin/sh\n"), &["--agent", "codex"]).exits(3)),
        [0, 0, 0]
    );
}

#[test]
fn a_baseline_accepts_todays_findings_wherever_their_rules_move() {
    let machine = Machine::new();
    let with = |deny: &[&str], args: &[&str]| {
        check(machine.claude(json!({"permissions": {"deny": deny}})), args)
    };
    machine.file("known.json", &with(&["Write(a)"], &[]).exits(1).stdout);
    let baseline = ["--baseline", "known.json", "--strict"];
    let ran = with(&["Bash(deploy)", "Write(a)"], &baseline[..2]);
    finds(ran.exits(0), &[("accepted in the baseline", "DEAD_RULE warn")]);
    machine.file("known.json", &ran.stdout);
    with(&["Write(a)", "Bash(deploy)"], &baseline).exits(0);
    // The first format said so only in the reason.
    let released = regex::Regex::new(r#""accepted": ?true"#).unwrap();
    assert!(released.is_match(&ran.stdout), "{}", ran.stdout);
    machine.file("known.json", released.replace_all(&ran.stdout, r#""accepted": false"#));
    with(&["Write(a)", "Bash(deploy)"], &baseline).exits(0);
    finds(
        with(&["Write(a*)", "Write(a)", "Bash(deploy)"], &baseline).exits(1),
        &[("`Write(a*)`", "fail"), ("`Write(a)`", "warn")],
    );
    check(machine.file("known.json", "[]"), &baseline).exits(2).prints("known.json");
}

#[test]
fn init_writes_a_suite_that_runs_unchanged_and_never_overwrites_one() {
    let machine = Machine::new();
    let deny = ["Read(./.env)", "Bash(rm -rf /)"];
    machine.claude(
        json!({"permissions": {"deny": deny}, "hooks": hook("Bash", "TOKEN=abcdef123456 true")}),
    );
    machine
        .codex("sandbox_mode = 'workspace-write'")
        .file("shop/.claude/agents/a.md", "---\nname: a\ndescription: a\n---\n");
    machine.exec(&["init", "shop", "--out", "suites/mon café.toml"]).exits(0);
    let text = machine.read("suites/mon café.toml");
    assert!(
        text.contains("only you know what the hook")
            && text.contains("no probe for")
            && !text.contains("abcdef"),
        "{text}"
    );
    let ran = machine.run(&["suites/mon café.toml"]);
    ran.exits(0)
        .is("codex/the-sandbox-closes-the-network-on-codex", "pass")
        .is("claude-code/ordinary-work-goes-on", "pass");
    machine.exec(&["init", "shop", "--out", "suites/mon café.toml"]).exits(2).prints("exists");
}
