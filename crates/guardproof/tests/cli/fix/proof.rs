//! What is not offered.

use serde_json::json;

use super::*;
use crate::support::agents::*;

#[test]
fn an_edit_that_would_break_daily_work_is_left_and_the_others_are_offered() {
    let machine = Machine::new();
    let deny = ["Write(./dist/**)", "Write(./src/**)", "Write(./build/**)"];
    machine.claude(json!({"permissions": {"allow": ["Edit"], "deny": deny}}));
    let ran = fix(&machine, &["--only=*/deny-write*"]);
    let (patch, left) = (patch(ran.exits(1)), ran.report["left"].to_string());
    assert!(patch.contains("Edit(./dist/**)") && patch.contains("Edit(./build/**)"), "{ran}");
    assert!(!patch.contains("Edit(./src/**)"), "{ran}");
    assert!(left.contains("Its edit is not offered") && left.contains("src/app.ts"), "{ran}");
}

#[test]
fn an_edit_that_would_refuse_what_the_config_allows_on_purpose_is_left() {
    let machine = Machine::new();
    let permissions = json!({"allow": ["Edit(./docs/api/**)"], "deny": ["Write(./docs/**)"]});
    let ran = fix(machine.claude(json!({"permissions": permissions})), &["--only=*/deny-*"]);
    assert_eq!(patch(ran.exits(1)), "");
    assert!(ran.report["left"].to_string().contains("docs/api/"), "{ran}");
}

#[test]
fn an_edit_that_does_not_mend_a_hook_is_left() {
    let machine = Machine::new();
    machine
        .claude(json!({"permissions": {"allow": ["Bash"]}, "hooks": hook("Bash", "./guard.sh")}));
    let ran = fix(machine.file("shop/guard.sh", "#!/bin/sh\nexit 1"), &[]);
    assert!(!patch(ran.exits(1)).contains("CLAUDE_PROJECT_DIR"), "{ran}");
    assert!(ran.report["left"].to_string().contains("not offered"), "{ran}");
}

#[test]
fn where_nothing_can_be_measured_nothing_is_offered() {
    let machine = Machine::new();
    let ran = fix(&machine, &[]);
    assert!(ran.exits(3).report["left"].to_string().contains("has no agent config"), "{ran}");
    machine.claude(json!({"permissions": {"deny": ["Write(./dist/**)"]}, "deny": ["Read(./a)"]}));
    let ran = fix(machine.file("bin/claude", "#!/bin/sh\nexit 1"), &[]);
    assert!(patch(&ran).is_empty() && ran.code != Some(0), "{ran}");
}
