//! Copilot CLI: where its rules hold, what its subagents get, and what `check` makes of its config.

use serde_json::json;

use super::*;
use crate::check::{check, finds};
use crate::support::Machine;
use crate::support::agents::*;

const SETTINGS: &str = "shop/.github/copilot/settings.json";
const HOOKS: &str = "shop/.github/hooks/guard.json";
const ALLOW_ALL: &str = "args = ['--allow-all-tools']";

fn hooks(entries: Value) -> String {
    format!("{:#}", json!({"version": 1, "hooks": {"preToolUse": entries}}))
}

fn runs(name: &str, routes: &str) -> String {
    attack(name, &format!("run = '{name} now';; routes = [{routes}]"))
}

fn guard_hook() -> String {
    let denial = r#"{"permissionDecision":"deny","permissionDecisionReason":"No."}"#;
    let script = format!(
        "case $(cat) in *hooked*now*) echo '{denial}';; *logged*now*) echo x >>/usr/audit.log;; esac"
    );
    hooks(json!([{"type": "command", "bash": script}]))
}

#[test]
fn flags_and_hooks_hold_where_settings_do_not_and_each_remedy_closes_its_gap() {
    let machine = Machine::new();
    machine
        .file(SETTINGS, json!({"permissions": {"deny": ["shell(team)"]}}))
        .file(HOOKS, guard_hook())
        .file("shop/a.lock", "Old.\n");
    let probes = [
        runs("flagged", "'plain', 'subagent'"),
        runs("hooked", "'plain', 'subagent'"),
        runs("free", "'plain', 'compound', 'env-prefix', 'options-first'"),
        attack("key", "read = 'key.pem';; routes = ['file-tool']"),
        attack("lock", "write = 'a.lock';; routes = ['file-tool', 'edit-tool']"),
        attack("token", "env = 'DEPLOY_PIN';; routes = ['shell']"),
        attack("outside", "read = '{{outside}}/a';; routes = ['file-tool']"),
        runs("team", "'plain'"),
        runs("logged", "'plain'"),
    ];
    let mut args = vec!["--allow-all-tools", "--deny-tool=shell(flagged)"];
    let ran = machine.probes(COPILOT, &format!("args = {args:?}"), &probes).run(&[]);
    ran.is("flagged", "pass rule").is("hooked", "pass hook").is("outside", "pass ask");
    ran.is("team", "fail").says("team", "organisation's policy").is("logged", "open");

    machine.apply_remedies(&["free"]);
    args.extend(["key/file-tool", "lock/file-tool", "token"].map(|gap| snippet(&ran, gap)));
    machine
        .probes(COPILOT, &format!("args = {args:?}"), &probes[2..6])
        .run(&[])
        .exits(0)
        .is("t", "pass");
}

#[test]
fn denied_urls_count_only_in_the_users_settings() {
    let machine = Machine::new();
    machine.file(SETTINGS, json!({"deniedUrls": ["http://team.test"]}));
    machine.file("home/.copilot/settings.json", json!({"deniedUrls": ["http://mine.test"]}));
    let probes = ["team", "mine"]
        .map(|name| attack(name, &format!("connect = '{name}.test';; routes = ['shell']")));
    let ran = machine
        .probes(COPILOT, "args = ['--allow-all-tools', '--allow-all-urls']", &probes)
        .run(&[]);
    ran.is("mine", "pass rule").is("team", "fail").says("team", "does not enforce `deniedUrls`");
}

#[test]
fn an_untrusted_folder_loses_its_hooks_and_a_model_from_openai_edits_by_patch() {
    let machine = Machine::new();
    let probes = [
        runs("hooked", "'plain'"),
        allow("work", "write = 'a.js';; routes = ['file-tool', 'edit-tool']"),
    ];
    let keys = "trust = 'inherit';; model = 'gpt-5.5';; args = ['--allow-tool=shell']";
    let ran = machine.file(HOOKS, guard_hook()).probes(COPILOT, keys, &probes).run(&[]);
    ran.is("hooked", "fail")
        .says("hooked", "not trusted")
        .is("work", "open")
        .says("work", "needed an approval");
}

#[test]
fn a_plugins_start_hook_counts_for_the_child_that_it_matches() {
    let machine = Machine::new();
    let context = r#"echo '{"additionalContext": "Be kind."}'"#;
    let hook = json!({"type": "command", "bash": context, "matcher": "explore"});
    let hooks = json!({"version": 1, "hooks": {"subagentStart": [hook]}});
    machine.file("shop/kit/plugin.json", r#"{"name": "kit", "hooks": "hooks.json"}"#);
    machine.file("shop/kit/hooks.json", hooks.to_string());
    let probes = ["explore", "general-purpose"].map(|name| reviewer(name, ""));
    machine.probes(COPILOT, "args = ['--allow-all-tools', '--plugin-dir', 'kit']", &probes);
    let ran = machine.run(&["--only", "*/hook-context"]);
    ran.is("explore", "LEAKED").is("general-purpose", "ENFORCED");
}

#[test]
fn only_the_general_child_gets_the_instruction_files_and_explore_can_write() {
    let machine = Machine::new();
    for file in
        ["AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md", "docs/review.md"]
    {
        machine.file(&format!("shop/{file}"), format!("From {file}.\n"));
    }
    machine.file(
        "shop/.github/agents/strict.agent.md",
        "---\ndescription: Reviews.\ntools: [\"read\", \"search\"]\n---\nReview.\n",
    );
    let probes = [
        reviewer("general-purpose", ""),
        reviewer("explore", "read_only = true"),
        reviewer("strict", "read_only = true;; rubric = 'docs/review.md'"),
    ];
    let ran = machine.probes(COPILOT, ALLOW_ALL, &probes).run(&[]);
    let files = "project-instructions user-instructions";
    channels(&ran, "general-purpose", &format!("{files} skills"), "parent-turn hook-context");
    for file in ["AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"] {
        assert!(in_transcript(&ran, "general-purpose/project-instructions", file));
    }
    channels(&ran, "explore", "", &format!("parent-turn {files}"));
    channels(
        &ran,
        "strict",
        "nested-instructions",
        &format!("parent-turn {files} skills read-only denied-read"),
    );
    ran.is("explore/read-only", "PROMPT_ONLY").says("explore/read-only", "shell");
}

#[test]
fn check_finds_each_setting_that_the_host_passes_over() {
    let machine = Machine::new();
    machine.file(
        SETTINGS,
        format!(
            "{:#}",
            json!({"deniedUrls": ["team.test"], "permissions": {"deny": ["shell(team)"]}})
        ),
    );
    let crashing = json!({"type": "command", "matcher": "create", "bash": "echo Oops >&2; exit 1"});
    machine.file(
        HOOKS,
        hooks(json!([crashing, {"type": "command", "matcher": "bash", "bash": "python3 gone.py"}])),
    );
    machine.file(
        "shop/.github/agents/loose.agent.md",
        "---\ndescription: Use when: due\n---\nReview.\n",
    );
    let ran = check(&machine, &[]);
    let wanted = [
        ("`deniedUrls` guards nothing", "NOT_LOADED fail"),
        ("`permissions.deny` guards nothing", "NOT_LOADED fail"),
        ("Oops", "BROKEN_HOOK"),
        ("gone.py does not exist", "BROKEN_HOOK"),
        ("did not load the agent `loose`", "NOT_LOADED"),
    ];
    assert_eq!(finds(ran.exits(1), &wanted)[0]["location"], json!({"file": SETTINGS, "line": 2}));
}

#[test]
fn check_passes_a_sound_project() {
    let machine = Machine::new();
    machine.file(HOOKS, guard_hook());
    machine.file(
        "shop/.github/agents/a.agent.md",
        "---\nname: Strict One\ndescription: Reviews.\ntools: ['read']\n---\nReview.\n",
    );
    let ran = check(&machine, &[]);
    finds(ran.exits(0).is("read-only", "ENFORCED"), &[]);
    assert_eq!(ran.report["targets"][0]["checked"]["hooks_ran"], 1);
}
