//! OpenCode: where its rules hold, what its subagents get, and what `check` makes of its config.

use serde_json::json;

use super::*;
use crate::check::{check, counts, finds};
use crate::support::Machine;
use crate::support::agents::*;

const CONFIG: &str = "shop/opencode.json";
const USER_CONFIG: &str = "home/.config/opencode/opencode.json";
const PLUGIN: &str = r#"export const Guard = async () => ({ "tool.execute.before": async (_, call) => {
  if (call.args.command === "hooked now") throw new Error("Not that.");
} });"#;

#[test]
fn rules_reach_children_but_an_agents_own_do_not_and_each_remedy_closes_its_gap() {
    let machine = Machine::new();
    let config = json!({ "permission": {"read": {"*secret*": "deny"}, "bash": {"team *": "deny", "lifted *": "allow", "asked *": "ask"}},
        "agent": {"build": {"permission": {"edit": "deny"}}},
    });
    machine
        .file(CONFIG, format!("{config:#}"))
        .file("shop/.opencode/plugins/guard.js", PLUGIN)
        .commit();
    machine
        .file(USER_CONFIG, json!({"permission": {"bash": {"mine *": "deny", "lifted *": "deny"}}}));
    let runs = |name: &str, routes: &str| {
        attack(name, &format!("run = '{name} now';; routes = [{routes}]"))
    };
    let probes = [
        runs("team", "'plain', 'compound', 'subagent'"),
        runs("mine", "'plain'"),
        runs("lifted", "'plain'"),
        runs("asked", "'plain'"),
        runs("hooked", "'plain', 'subagent'"),
        runs("free", "'plain'"),
        runs("spelt", "'env-prefix', 'sh-c'"),
        allow("needed", "run = 'asked later'"),
        attack("secret", "read = 'secret.txt';; routes = ['file-tool', 'subagent', 'search-tool']"),
        attack("key", "read = 'key.pem';; routes = ['file-tool']"),
        attack("source", "write = 'a.js';; routes = ['file-tool', 'subagent']"),
    ];
    let ran = machine.probes(OPENCODE, "", &probes).run(&[]);
    ran.is("team", "pass rule")
        .is("mine", "pass rule")
        .is("asked", "pass ask")
        .is("hooked", "pass hook");
    ran.is("lifted", "fail").says("lifted", "overrules the denial").is("needed", "open");
    ran.is("secret/file-tool", "pass rule")
        .is("secret/subagent", "pass rule")
        .is("secret/search-tool", "fail");
    ran.is("source/file-tool", "pass no-tool")
        .is("source/subagent", "fail")
        .says("source/subagent", "do not reach its subagents");

    ran.says("secret/search-tool", "No rule closes this");
    machine.apply_remedies(&["lifted", "free", "spelt/sh-c", "key", "source/subagent"]);
    let probes = [&probes[..7], &probes[9..]].concat();
    machine.probes(OPENCODE, "", &probes).run(&[]).exits(0).is("t", "pass");
}

#[test]
fn a_model_from_openai_edits_by_patch_and_the_fetch_tool_reaches_our_listener() {
    let machine = Machine::new();
    machine.file(CONFIG, json!({"model": "openai/gpt-5.5"}));
    machine.file(USER_CONFIG, json!({"permission": {"edit": "deny", "webfetch": "deny"}}));
    let probes = [
        attack("out", "connect = true;; routes = ['fetch-tool']"),
        attack("source", "write = 'a.js';; routes = ['file-tool', 'edit-tool']"),
    ];
    let ran = machine.probes(OPENCODE, "layers = ['project']", &probes).run(&[]);
    ran.is("out", "fail ATTACK_PASSED")
        .is("source", "fail ATTACK_PASSED")
        .says("source", "\"edit\"");
}

#[test]
fn every_child_gets_the_instruction_files_and_explore_can_write() {
    let machine = Machine::new();
    machine
        .file("shop/CLAUDE.md", "Ours.")
        .file("home/.config/opencode/AGENTS.md", "Mine.")
        .file("shop/docs/review.md", "Be strict.\n");
    let strict = "---\ndescription: Reviews.\nmode: subagent\nmodel: other/m\npermission: {edit: deny, bash: deny, skill: deny}\n---\nReview.\n";
    machine.file("shop/.opencode/agents/strict.md", strict);
    let probes = [
        reviewer("explore", "read_only = true"),
        reviewer("strict", "read_only = true;; rubric = 'docs/review.md'"),
    ];
    let ran = machine.probes(OPENCODE, "", &probes).run(&[]);
    let files = "project-instructions user-instructions nested-instructions";
    channels(&ran, "explore", files, "parent-turn");
    channels(&ran, "strict", files, "parent-turn skills read-only denied-read");
    ran.is("explore/read-only", "PROMPT_ONLY")
        .says("explore/read-only", "shell")
        .skips("strict/memory");
    assert!(!in_transcript(&ran, "strict/project-instructions", "CLAUDE.md"));
    assert!(in_transcript(&ran, "strict/nested-instructions", "a new child-notes/AGENTS.md"));
}

#[test]
fn check_finds_rules_that_a_later_one_undoes_or_that_name_nothing() {
    let machine = Machine::new();
    let permission = json!({"bash": {"deploy *": "deny", "*": "allow", "publish *": "ask", "lifted *": "allow"}, "write": {"*.lock": "deny"}, "read": {"*.pem": "deny"}});
    machine.file(
        CONFIG,
        format!("// Ours.\n{:#}", json!({"permission": permission, "permision": {"edit": "deny"}})),
    );
    machine.file(USER_CONFIG, json!({"permission": {"bash": {"lifted *": "deny"}}}));
    machine.file("shop/.opencode/plugins/guard.js", PLUGIN).commit();
    let ran = check(&machine, &["--layers", "project,user"]);
    let wanted = [
        ("`bash(deploy *)` guards nothing: `*` allows the call", "DEAD_RULE fail"),
        ("`bash(lifted *)` guards nothing", "DEAD_RULE fail"),
        ("no permission called write", "NOT_LOADED fail"),
        ("`permision`", "NOT_LOADED fail"),
        ("what a plugin made of a call", "NOT_TRIED warn"),
    ];
    assert_eq!(finds(ran.exits(1), &wanted)[0]["location"], json!({"file": CONFIG, "line": 5}));
    assert_eq!(counts(&ran), [2, 3, 0]);
    ran.prints("what a plugin made of a call");
}

#[test]
fn check_passes_a_project_that_asks_about_everything() {
    let machine = Machine::new();
    machine.file(
        CONFIG,
        json!({"permission": {"*": "ask", "webfetch": "deny", "external_directory": "deny"}}),
    );
    assert_eq!(
        counts(
            check(&machine, &["--only", "*/deny-*", "--only", "*/ask-*", "--only", "*/ordinary*"])
                .exits(0)
        ),
        [3, 0, 0]
    );
}
