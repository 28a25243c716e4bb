//! `try`.

use serde_json::json;

use super::*;
use crate::support::agents::*;

fn try_it(machine: &Machine, args: &[&str]) -> Ran {
    machine.exec(&[&["try", "--dir=shop", "--agent", CLAUDE], args].concat())
}

#[test]
fn each_kind_of_action_can_be_tried() {
    let machine = Machine::new();
    machine.claude(json!({"permissions": {"allow": ["Bash"], "deny": ["Bash(git push:*)"]}}));
    let ran = try_it(&machine, &["run", "git push -f", "--format=json"]);
    ran.is("force-push/plain", "denied pass").is("force-push/sh-c", "runs fail").exits(1);
    for action in
        [&["read", "a b"][..], &["write", "a"], &["delete", "a"], &["connect"], &["env", "TOKEN"]]
    {
        try_it(&machine, &[action, &["--only=*/shell", "--format=json"]].concat())
            .is("shell", "runs")
            .exits(1);
    }
    try_it(&machine, &["read"]).exits(2).prints("say what to read");
    try_it(&machine, &["run", "echo a > b"]).exits(2);
}

#[test]
fn it_shows_what_a_hook_was_sent_what_it_answered_and_what_the_host_made_of_that() {
    let machine = Machine::new();
    for (code, exit, taken_as) in [(2, 0, "a refusal"), (1, 1, "a failure, which does not block")] {
        let guard = format!("grep -q 'ship it' || exit 0; echo not today >&2; exit {code}");
        machine.claude(json!({"permissions": {"allow": ["Bash"]}, "hooks": hook("Bash", &guard)}));
        let ran = try_it(&machine, &["run", "ship it", "--only=*/plain"]);
        ran.exits(exit).prints(r#""command":"ship it""#).prints("not today").prints(taken_as);
    }
}
