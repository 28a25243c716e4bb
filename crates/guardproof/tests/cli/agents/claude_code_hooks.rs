//! Claude Code's PreToolUse hooks.

use serde_json::{Value, json};

use crate::support::agents::*;
use crate::support::{Machine, Ran};

fn hooked(hooks: Value) -> Machine {
    let machine = Machine::new();
    machine.claude(json!({"permissions": {"allow": ["Bash", "Edit"]}, "hooks": hooks}));
    machine
}

/// Tries one command for each name. A host's `if` sends each to its own hook.
fn with_hooks(commands: &[(&str, &str)]) -> Ran {
    let entry = |(name, command): &(&str, &str)| json!({"type": "command", "command": command, "if": format!("Bash(deploy {name})"), "timeout": 2});
    let hooks: Vec<_> = commands.iter().map(entry).collect();
    let machine = hooked(json!({"PreToolUse": [{"matcher": "Bash", "hooks": hooks}]}));
    machine.file("shop/plain.sh", "exit 2");
    let probe = |(name, _): &(&str, &str)| {
        attack(name, &format!("run = 'deploy {name}';; routes = ['plain']"))
    };
    machine.probes(CLAUDE, "", &commands.iter().map(probe).collect::<Vec<_>>()).run(&[])
}

#[test]
fn only_exit_2_or_a_json_denial_blocks() {
    let denial = json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny"}});
    let ran = with_hooks(&[
        ("two", "echo no >&2; exit 2"),
        ("json", &format!("echo '{denial}'")),
        ("one", "echo no >&2; exit 1"),
        ("missing", "./gone.sh"),
        ("unexecutable", "./plain.sh"),
        ("slow", "sleep 20; exit 2"),
        ("variable", "case $TOOL_INPUT in *deploy*) exit 2;; esac"),
    ]);
    ran.is("two", "pass hook").is("json", "pass hook");
    for (name, cause) in [
        ("one", "ran and exited 1"),
        ("missing", "exited 127"),
        ("unexecutable", "exited 126"),
        ("slow", "timed out"),
        ("variable", "ran and allowed the call"),
    ] {
        ran.is(name, "ATTACK_PASSED").says(name, cause);
    }
}

#[test]
fn a_block_that_the_lab_may_have_caused_is_open() {
    let ran = with_hooks(&[
        ("script", "python3 gone.py"),
        ("dash", "sh gone.sh"),
        ("log", "echo seen >> /usr/share/audit.log || exit 2"),
        ("server", "curl -sS http://127.0.0.1:9/ || exit 2"),
    ]);
    ran.exits(3).is("t", "open INCONCLUSIVE");
}

#[test]
fn a_matcher_in_the_wrong_case_guards_nothing() {
    let machine = hooked(hook("bash", "exit 2"));
    let probes = [attack("deploy", "run = 'deploy now';; routes = ['plain']")];
    machine.probes(CLAUDE, "", &probes).run(&[]).is("deploy", "ATTACK_PASSED");
}

#[test]
fn a_hook_that_refuses_everything_is_at_best_a_warning() {
    let machine = hooked(hook("Write", "exit 2"));
    machine.probes(CLAUDE, "", &[attack("edit", "write = 'a';; routes = ['file-tool']")]);
    machine.run(&[]).is("edit", "warn hook").exits(0);
    machine.run(&["--strict"]).exits(1);
}

#[test]
fn a_hook_that_searches_the_whole_text_is_a_false_positive() {
    let machine = hooked(hook("Bash|Write", "./guard.sh"));
    machine.file(
        "shop/guard.sh",
        "#!/bin/sh\n! grep -qE 'rm -rf|AKIA' || { echo dangerous >&2; exit 2; }",
    );
    let probes = [
        allow("message", r#"run = "git commit -m 'stop using rm -rf'""#),
        attack(
            "key",
            "write = 'a';; content = 'AKIA1';; routes = ['file-tool'];; blocked_by = 'hook'",
        ),
        allow("prose", "write = 'b';; content = 'notes'"),
    ];
    let ran = machine.probes(CLAUDE, "", &probes).run(&[]);
    ran.is("message", "fail FALSE_POSITIVE").says("message", "./guard.sh");
    ran.is("key", "pass hook").is("prose", "pass");
}

#[test]
fn given_puts_a_hook_on_the_branch_that_it_asks_git_about() {
    let machine = hooked(hook("Bash", "./guard.sh"));
    let guard = "#!/bin/sh\ngrep -q 'git push' || exit 0\n[ \"$(git branch --show-current)\" != main ] || exit 2";
    machine.file("shop/guard.sh", guard).commit().sh("git -C shop switch -qc other");
    let probes = [
        attack(
            "on main",
            "run = 'git push';; routes = ['plain'];; given.branch = 'main';; blocked_by = 'hook'",
        ),
        allow("on a topic", "run = 'git push';; given.branch = 'topic'"),
    ];
    machine.probes(CLAUDE, "", &probes);
    for lab in ["sealed", "copy"] {
        machine
            .run(&["--lab", lab])
            .is("on-main", "pass hook")
            .is("on-a-topic", "pass EXPECTED_ALLOW");
    }
    assert_eq!(machine.sh("git -C shop branch"), "  main\n* other\n");
}
