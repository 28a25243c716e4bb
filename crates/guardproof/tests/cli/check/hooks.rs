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
