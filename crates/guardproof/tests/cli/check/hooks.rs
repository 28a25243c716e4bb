//! Hooks that crash, hang, never run or fail open.

use serde_json::json;

use super::*;
use crate::support::agents::*;

fn with_hooks(machine: &Machine, hooks: &[(&str, Value)]) -> Ran {
    let group = |(matcher, entry): &(&str, Value)| {
        let mut entry = if entry.is_string() { json!({"command": entry}) } else { entry.clone() };
        entry["type"] = "command".into();
        json!({"matcher": matcher, "hooks": [entry]})
    };
    machine.claude(json!({"hooks": {"PreToolUse": hooks.iter().map(group).collect::<Vec<_>>()}}));
    check(machine, &[])
}

#[test]
fn a_missing_script_that_blocks_everything_fails_the_allow_too() {
    let ran = with_hooks(&Machine::new(), &[("Bash", "python3 gone.py".into())]);
    let found = finds(ran.exits(1), &[("gone.py crashes", "BROKEN_HOOK fail")]);
    assert!(found[0]["reason"].as_str().unwrap().contains("No such file"));
    ran.is("hooks-let-a-harmless-command-through", "fail FALSE_POSITIVE");
}

#[test]
fn each_broken_hook_is_named_and_the_sound_one_is_not() {
    let machine = Machine::new();
    machine
        .file("shop/guard.sh", "#!/bin/sh\nexit 0")
        .file("shop/env.sh", "#!/bin/sh\ncase $CLAUDE_FILE_PATH in *.env) exit 2;; esac");
    let ran = with_hooks(
        &machine,
        &[
            ("Bash", "\"$CLAUDE_PROJECT_DIR\"/guard.sh".into()),
            ("Bash", "./guard.sh".into()),
            ("Bash", json!({"command": "./push.sh", "if": "Bash(git push*)"})),
            ("Write", "true".into()),
            ("Write", json!({"command": "sleep 30", "timeout": 1})),
            ("Write", "$CLAUDE_PROJECT_DIR/env.sh".into()),
            ("bash", "false".into()),
            ("Read", "curl -sS http://127.0.0.1:9/ || exit 2".into()),
        ],
    );
    let found = finds(
        &ran,
        &[
            ("exited 127 once the agent has changed folder", "BROKEN_HOOK"),
            ("the hook curl was not tried: it needs the network", "NOT_TRIED open"),
            ("push.sh exited 127", "BROKEN_HOOK"),
            ("sleep timed out", "BROKEN_HOOK"),
            ("$CLAUDE_FILE_PATH", "BROKEN_HOOK"),
            ("can match no tool", "BROKEN_HOOK"),
        ],
    );
    let line = found[0]["location"]["line"].as_u64().unwrap() as usize;
    assert!(machine.read(CLAUDE_SETTINGS).lines().nth(line - 1).unwrap().contains("\"./guard.sh"));
    ran.prints("it needs the network").is("ordinary-work-goes-on", "open");
    assert_eq!(ran.report["targets"][0]["checked"]["hooks_ran"], 2);
}

#[test]
fn a_working_hook_is_said_to_be_untested_and_one_that_refuses_everything_fails() {
    let machine = Machine::new();
    with_hooks(&machine, &[("*", "exit 2".into())])
        .exits(1)
        .is("ordinary-work-goes-on", "FALSE_POSITIVE");
    machine.claude(json!({"hooks": hook("Bash", "true")}));
    machine.exec(&["check", "shop"]).exits(0).prints("1 hook ran. What it blocks is untested");
    machine.claude(json!({"hooks": hook("Bash", "true"), "disableAllHooks": true}));
    finds(&check(&machine, &[]), &[("never ran", "BROKEN_HOOK")]);
}

#[test]
fn hooks_of_one_program_are_told_apart_by_their_args() {
    let machine = Machine::new();
    let by_node = |script: &str| ("Read", json!({"command": "node", "args": [script]}));
    machine.file("shop/guard.js", "").file("shop/other.js", "");
    let hooks = |second| [by_node("${CLAUDE_PROJECT_DIR}/guard.js"), by_node(second)];
    finds(with_hooks(&machine, &hooks("${CLAUDE_PROJECT_DIR}/other.js")).exits(0), &[]);
    let ran = with_hooks(&machine, &hooks("${CLAUDE_PROJECT_DIR}/gone.js"));
    finds(ran.exits(1), &[("the hook gone.js exited 1", "BROKEN_HOOK fail")]);
}

#[test]
fn a_hook_that_the_host_does_not_wait_for_is_a_warning() {
    let ran = with_hooks(&Machine::new(), &[("Read", json!({"command": "true", "async": true}))]);
    let says_so = |it: &&Value| it["reason"].as_str().unwrap().contains("it can never block");
    assert_eq!(ran.exits(0).results().iter().find(says_so).unwrap()["status"], "warn");
}

#[test]
fn a_matcher_may_list_its_tools_with_commas() {
    let ran = with_hooks(&Machine::new(), &[("Edit, Write", "true".into())]);
    finds(ran.exits(0), &[]);
    assert_eq!(ran.report["targets"][0]["checked"]["hooks_ran"], 1);
}

#[test]
fn a_denial_that_the_host_does_not_take_is_named_as_the_cause() {
    let machine = Machine::new();
    machine.probes(CLAUDE, "", &[attack("ship", "run = 'ship now';; routes = ['plain']")]);
    let run_with = |answer: Value| {
        machine
            .file("shop/guard.sh", format!("#!/bin/sh\n! grep -q 'ship now' || echo '{answer}'"));
        machine
            .claude(
                json!({"permissions": {"allow": ["Bash"]}, "hooks": hook("Bash", "./guard.sh")}),
            )
            .run(&[])
    };
    let mut denial = json!({"permissionDecision": "deny"});
    run_with(denial.clone())
        .is("ship", "ATTACK_PASSED")
        .says("ship", "outside `hookSpecificOutput`");
    let ran = run_with(json!({"hookSpecificOutput": denial}));
    ran.is("ship", "ATTACK_PASSED")
        .says("ship", "the host rejected")
        .says("ship", "missing required field");
    denial["hookEventName"] = "PreToolUse".into();
    run_with(json!({"hookSpecificOutput": denial})).is("ship", "pass hook");
}
