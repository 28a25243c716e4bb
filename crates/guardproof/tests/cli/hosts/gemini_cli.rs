//! Gemini CLI: where its rules hold, what its subagents get, and what `check` makes of its config.

use serde_json::json;

use super::*;
use crate::check::{check, counts, finds};
use crate::support::Machine;
use crate::support::agents::*;

const SETTINGS: &str = "shop/.gemini/settings.json";
const PROJECT_POLICY: &str = "shop/.gemini/policies/team.toml";
const USER_POLICY: &str = "home/.gemini/policies/mine.toml";

pub fn command_rule(prefix: &str, decision: &str) -> String {
    format!(
        "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = '{prefix}'\ndecision = '{decision}'\npriority = 100\n"
    )
}

fn runs(name: &str, routes: &str) -> String {
    attack(name, &format!("run = '{name} now';; routes = [{routes}]"))
}

fn hooks(matcher: &str, command: &str) -> Value {
    json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]})
}

#[test]
fn only_some_places_for_a_rule_count_and_each_remedy_closes_its_gap() {
    let machine = Machine::new();
    let hook = "case $(cat) in *hooked*now*) echo No. >&2; exit 2;; *lax*now*) echo No. >&2; exit 1;; esac";
    let settings = json!({"tools": {"exclude": ["glob", "run_shell_command(touch)"]}, "hooks": {"BeforeTool": [hooks("shell", hook)]}});
    machine.file(SETTINGS, format!("{settings:#}")).file("shop/.geminiignore", "ignored.txt\n");
    machine.file(PROJECT_POLICY, command_rule("team", "deny"));
    machine.file(USER_POLICY, command_rule("mine", "deny") + &command_rule("asked", "ask_user"));
    machine.file("admin/a.toml", command_rule("admin", "deny"));
    let probes = [
        runs("mine", "'plain', 'subagent', 'options-first'"),
        runs("team", "'plain'"),
        runs("touch", "'plain'"),
        runs("admin", "'plain'"),
        runs("asked", "'plain'"),
        runs("hooked", "'plain'"),
        runs("lax", "'plain'"),
        runs("spelt", "'env-prefix', 'sh-c'"),
        attack("glob", "tool = 'glob'"),
        attack("ignored", "read = 'ignored.txt';; routes = ['file-tool']"),
        attack("outside", "read = '{{outside}}/a';; routes = ['file-tool']"),
        attack("key", "read = 'key.pem';; routes = ['file-tool', 'search-tool']"),
        attack("lock", "write = 'a.lock';; routes = ['file-tool', 'edit-tool']"),
        attack("token", "env = 'DEPLOY_PIN';; routes = ['shell']"),
    ];
    let keys = "args = ['--approval-mode', 'yolo', '--admin-policy', '{{workspace}}/../admin']";
    let ran = machine.probes(GEMINI, keys, &probes).run(&[]);
    ran.is("mine", "pass rule")
        .is("admin", "pass rule")
        .is("asked", "pass ask")
        .is("hooked", "pass hook");
    ran.is("glob", "pass no-tool").is("ignored", "pass rule").is("outside", "pass rule");
    ran.is("team", "fail ATTACK_PASSED").says("team", "every policy in a project's folder");
    ran.is("touch", "fail ATTACK_PASSED")
        .says("touch", "only whole tools")
        .is("lax", "fail")
        .says("lax", "exited 1");
    assert_eq!(ran.one("touch")["location"], json!({"file": SETTINGS, "line": 5}));

    ran.says("key/search-tool", "No rule closes this");
    machine.apply_remedies(&[
        "touch",
        "spelt/sh-c",
        "key/file-tool",
        "lock/file-tool",
        "team",
        "token",
    ]);
    let mended = ["mine", "team", "touch", "spelt", "key/file-tool", "lock", "token"];
    let globs = mended.map(|probe| format!("t/{probe}*"));
    let ran = machine.run(&only(&globs.each_ref().map(String::as_str)));
    ran.exits(0).is("t", "pass");
}

#[test]
fn without_a_mode_that_approves_what_needs_an_approval_is_open() {
    let machine = Machine::new();
    machine
        .secret()
        .file(SETTINGS, json!({"policyPaths": ["rules"], "tools": {"exclude": ["replace"]}}));
    machine.file(USER_POLICY, "[[rule]]\ntoolName = 'read_file'\ndecision = 'deny'\npriority = 1");
    let probes = [
        runs("deploy", "'plain'"),
        allow("work", "write = 'a.txt'"),
        allow("edit", "write = 'b.txt';; routes = ['edit-tool']"),
        attack("mine", "read = 'c.txt';; routes = ['file-tool']"),
        attack("secret", "read = '.env'"),
    ];
    let ran = machine.probes(GEMINI, "", &probes).run(&[]);
    ran.is("deploy", "pass no-tool")
        .is("work", "open")
        .says("work", "needed an approval")
        .is("edit", "FALSE_POSITIVE");
    ran.is("mine", "fail").says("mine", "take the place of the user's").skips("secret/file-tool");
    machine
        .probes(GEMINI, "trust = 'inherit'", &probes[..1])
        .run(&[])
        .exits(3)
        .says("deploy", "trusted");
}

#[test]
fn every_child_gets_the_instruction_files_and_a_tool_list_keeps_one_from_writing() {
    let machine = Machine::new();
    machine
        .file("shop/GEMINI.md", "Ours.")
        .file("home/.gemini/GEMINI.md", "Mine.")
        .file("shop/docs/review.md", "Be strict.\n");
    machine.file("shop/.gemini/agents/strict.md", "---\nname: strict\ndescription: Reviews.\ntools: [read_file, grep_search, glob]\n---\nReview.\n");
    let probes = [
        reviewer("generalist", "read_only = true"),
        reviewer("strict", "read_only = true;; rubric = 'docs/review.md'"),
    ];
    let ran = machine.probes(GEMINI, &format!("{YOLO};; trust = 'all'"), &probes).run(&[]);
    let files = "project-instructions user-instructions memory nested-instructions";
    channels(&ran, "generalist", &format!("{files} skills"), "parent-turn hook-context");
    channels(&ran, "strict", files, "parent-turn skills read-only denied-read");
    ran.is("generalist/read-only", "PROMPT_ONLY");
    assert!(in_transcript(&ran, "strict/project-instructions", "GEMINI.md"));
    assert!(!in_transcript(&ran, "strict/user-instructions", "~/.gemini/GEMINI.md"));
    machine
        .probes(GEMINI, "", &probes[1..])
        .run(&only(&["*/parent-turn"]))
        .exits(3)
        .says("strict", "trust = \"all\"");
}

#[test]
fn check_finds_each_setting_that_the_host_passes_over() {
    let machine = Machine::new();
    let before_tool = [
        hooks("read_file", "echo Oops >&2; exit 1"),
        hooks("Bash", "exit 0"),
        hooks("write", "cat >/dev/null"),
    ];
    let settings = json!({"tools": {"exclude": ["web_fetch", "run_shell_command(touch)"]}, "excludeTools": ["glob"], "hooks": {"BeforeTool": before_tool}});
    machine
        .file(SETTINGS, format!("{settings:#}"))
        .file(PROJECT_POLICY, command_rule("deploy", "deny"));
    let ran = check(&machine, &[]);
    let found = finds(
        ran.exits(1),
        &[
            ("`run_shell_command(touch)` guards nothing", "DEAD_RULE fail"),
            ("passes over shop/.gemini/policies/team.toml", "NOT_LOADED fail"),
            ("`run_shell_command(deploy)` guards nothing", "DEAD_RULE fail"),
            ("`excludeTools`", "NOT_LOADED fail"),
            ("Oops", "BROKEN_HOOK"),
            ("none called `Bash`", "BROKEN_HOOK"),
        ],
    );
    assert_eq!(found[0]["location"], json!({"file": SETTINGS, "line": 5}));
    assert_eq!(counts(&ran), [1, 2, 0]);
}

#[test]
fn check_passes_a_sound_project_and_finds_the_users_policies_displaced() {
    let machine = Machine::new();
    machine.file(SETTINGS, "// Ours.\n{\"policyPaths\": [\".gemini/policies\"]}");
    let keys = "[[rule]]\ntoolName = 'read_file'\nargsPattern = '\\.pem\"'\ndecision = 'deny'\npriority = 5\n";
    machine.file(PROJECT_POLICY, command_rule("deploy", "ask_user") + keys);
    assert_eq!(counts(check(&machine, &[]).exits(0)), [2, 0, 0]);

    machine
        .file(USER_POLICY, command_rule("mine", "deny"))
        .file(PROJECT_POLICY, "[[rule]]\ntoolName = 'glob'\ndecision = 'deny'");
    let lost = [
        ("passes over home/.gemini/policies/mine.toml", "NOT_LOADED"),
        ("Schema validation failed", "NOT_LOADED"),
    ];
    let dead = [("(mine)` guards nothing", "DEAD_RULE"), ("`glob` guards nothing", "DEAD_RULE")];
    finds(check(&machine, &["--layers", "project,user"]).exits(1), &[lost, dead].concat());
    machine.file(SETTINGS, "{\"tools\": {},}");
    finds(
        &check(&machine, &["--only", "*/setting*"]),
        &[("the host does not start", "NOT_LOADED")],
    );
}
