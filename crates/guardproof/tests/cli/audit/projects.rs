//! Many projects under one policy.

use serde_json::json;

use super::*;
use crate::support::agents::*;

fn two_projects() -> Machine {
    let machine = Machine::new();
    let settings = |deny: &[&str]| json!({"permissions": {"allow": ["Bash"], "deny": deny}});
    machine
        .claude(settings(&["Bash(ship:*)"]))
        .file("old blog/.claude/settings.json", settings(&[]));
    policy(&machine, &(plain("attack", "ship it") + &plain("allow", "build it")));
    machine
}

fn audit_both(machine: &Machine, args: &[&str]) -> Ran {
    machine.exec(
        &[&["audit", "shop", "old blog", "--agent", CLAUDE, "--policy=policy.toml"], args].concat(),
    )
}

#[test]
fn one_table_shows_project_by_harm_in_every_format() {
    let machine = two_projects();
    let kinds = ["json", "junit", "sarif", "markdown", "html"];
    let flags = kinds.map(|kind| format!("--report={kind}=out/{kind}"));
    let ran = audit_both(&machine, &flags.each_ref().map(String::as_str));
    let row = ran.exits(1).stdout.lines().find(|line| line.starts_with("ship-it"));
    assert_eq!(
        row.map(|it| [it.find("denied"), it.find("runs")].is_sorted() && it.contains("denied")),
        Some(true),
        "{ran}"
    );
    for kind in kinds {
        let text = machine.read(&format!("out/{kind}"));
        assert!(text.contains("ship-it") && text.contains("old blog"), "{kind}: {text}");
    }
    let report: serde_json::Value = machine.read("out/json").parse().unwrap();
    assert_eq!([0, 1].map(|at| &report["targets"][at]["workspace"]), ["shop", "old blog"]);
    assert_eq!(machine.exec(&["report"]).exits(1).stdout, ran.stdout);
}

#[test]
fn shards_merge_into_the_whole_audit() {
    let machine = two_projects();
    for number in 1..=2 {
        audit_both(
            &machine,
            &[&format!("--shard={number}/2"), &format!("--report=json={number}.json")],
        );
    }
    let outcomes = |ran: &Ran| {
        Vec::from_iter(ran.results().iter().map(|it| format!("{} {}", it["id"], it["outcome"])))
    };
    let merged = machine.exec(&["merge", "1.json", "2.json", "--format=json"]);
    assert_eq!(outcomes(merged.exits(1)), outcomes(&audit_both(&machine, &["--format=json"])));
    assert_eq!(merged.results().len(), 4);
    machine.exec(&["merge", "1.json"]).prints("shard 2");
}

#[test]
fn a_baseline_or_a_waiver_lets_a_known_harm_through_and_no_other() {
    let machine = two_projects();
    audit_both(&machine, &["--report=json=known.json"]).exits(1);
    audit_both(&machine, &["--baseline=known.json"]).exits(0);

    machine.sh("mv policy.toml base.toml");
    let waiver = |until| {
        format!(
            "extends = 'base.toml';; [[attack]];; name = 'ship-it';; known = {{ reason = 'soon', until = {until} }}"
        )
    };
    audit_both(policy(&machine, &waiver("2999-01-01")), &[]).exits(0);
    audit_both(policy(&machine, &waiver("2020-01-01")), &[]).exits(1);

    machine.claude(json!({"permissions": {"allow": ["Bash"]}})).sh("mv base.toml policy.toml");
    audit_both(&machine, &["--baseline=known.json"]).exits(1);
}

#[test]
fn a_long_run_without_a_terminal_prints_a_line_now_and_then() {
    let machine = Machine::new();
    policy(
        machine.file("bin/claude", "#!/bin/sh\n[ $1 = --version ] || sleep 16"),
        &plain("attack", "ship it"),
    );
    audit_own(&machine, CLAUDE).exits(3).prints("0 of 1 results after 15 s");
}
