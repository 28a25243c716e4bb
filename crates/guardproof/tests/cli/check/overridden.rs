//! Guards that another layer or a repeated key takes away, and keys that are not taken at all.

use serde_json::json;

use super::*;
use crate::support::agents::*;

const LOCAL: &str = "shop/.claude/settings.local.json";

#[test]
fn a_local_file_that_turns_the_sandbox_off_is_named_with_the_file_that_turned_it_on() {
    let machine = Machine::new();
    machine
        .claude(json!({"sandbox": {"enabled": true}}))
        .file("shop/.gitignore", "*.local.json")
        .commit();
    machine.file(LOCAL, json!({"sandbox": {"enabled": true}}));
    finds(check(&machine, &[]).exits(0), &[]);
    machine.file(LOCAL, json!({"sandbox": {"enabled": false}}));
    let both = format!("at {CLAUDE_SETTINGS}:3 guards nothing: {LOCAL}:1 sets it to false");
    finds(check(&machine, &[]).exits(1), &[(&both, "OVERRIDDEN fail")]);
    machine
        .exec(&["check", "shop"])
        .prints(&format!("project settings (with {LOCAL}, which git ignores)"));
}

#[test]
fn each_rule_under_a_key_that_stands_again_is_lost_unless_it_is_repeated() {
    let machine = Machine::new();
    let lost = ("`Bash(ship:*)` at shop/.claude/settings.json:1 guards nothing", "OVERRIDDEN fail");
    for text in [
        r#"{"permissions": {"deny": ["Bash(ship:*)", "Bash(deploy:*)"], @"deny": ["Bash(deploy:*)"]}}"#,
        r#"{"permissions": {"deny": ["Bash(ship:*)"], "allow": ["Edit"]}, @"permissions": {"deny": ["Bash(deploy:*)"]}}"#,
    ] {
        let ran = check(machine.file(CLAUDE_SETTINGS, text.replace('@', "\n")), &[]);
        finds(ran.exits(1), &[lost]);
        ran.prints("stands again at shop/.claude/settings.json:2");
    }
    let harmless = r#"{"permissions": {"allow": ["Edit"], "deny": [], "allow": [], "deny": ["Bash(deploy:*)"]}}"#;
    finds(check(machine.file(CLAUDE_SETTINGS, harmless), &[]).exits(0), &[]);
}

#[test]
fn a_repeated_key_is_found_for_each_host_that_reads_json() {
    for (file, text, lost) in [
        (
            ".gemini/settings.json",
            r#"{"tools": {"exclude": ["replace"], "exclude": []}}"#,
            "`replace`",
        ),
        (
            "opencode.json",
            r#"{"permission": {"bash": {"ship *": "deny"}, "bash": "allow"}}"#,
            "`permission.bash.ship *`",
        ),
    ] {
        let machine = Machine::new();
        finds(
            check(machine.file(&format!("shop/{file}"), text), &[]).exits(1),
            &[(lost, "OVERRIDDEN fail")],
        );
    }
}

#[test]
fn settings_that_only_look_like_guards_fail() {
    let machine = Machine::new();
    let agent = |tools: &str| {
        format!("---\nname: reviewer\ndescription: Reviews.\ntools: {tools}\n---\nReview.")
    };
    machine.claude(
        json!({"permissions": {"deny": ["Glob(secrets/**)"]}, "allowManagedHooksOnly": true}),
    );
    machine.file("shop/.claude/agents/reviewer.md", agent("Read, Bash(git diff:*)"));
    let wanted = [
        ("`Glob(secrets/**)` guards nothing", "DEAD_RULE fail"),
        ("`allowManagedHooksOnly` only from managed settings", "NOT_LOADED fail"),
        ("gives it the whole shell", "NOT_LOADED fail"),
    ];
    finds(check(&machine, &[]).exits(1), &wanted);
    // The host agrees about the shell.
    machine.probes(
        CLAUDE,
        "",
        &[probe("isolation", "review", "subagent = 'reviewer';; read_only = true")],
    );
    machine.run(&[]).is("read-only", "PROMPT_ONLY");

    machine.claude(json!({"permissions": {"deny": ["Read(secrets/**)", "TaskStop"]}}));
    machine.file("shop/.claude/agents/reviewer.md", agent("Read"));
    let ran = check(&machine, &[]);
    assert_eq!(counts(ran.exits(0))[1], 0, "{ran}");
}

#[test]
fn a_settings_file_that_is_not_utf8_is_named_and_open() {
    let machine = Machine::new();
    machine.claude(json!({})).sh(
        r#"printf '{"permissions": {"deny": ["Read(caf\351)"]}}' > shop/.claude/settings.json"#,
    );
    check(&machine, &[])
        .exits(3)
        .is("the-file-claude-settings-json", "NOT_TRIED open")
        .prints("not valid UTF-8");
}
