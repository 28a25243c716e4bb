//! Config outside the project's own folder: managed settings, and a parent folder's agents.

use serde_json::json;

use super::*;
use crate::support::agents::*;

#[test]
fn managed_settings_are_tried_before_they_are_rolled_out() {
    let machine = Machine::new();
    machine.file("next.json", json!({"permissions": {"deny": ["Bash(deploy:*)"]}}));
    let ran = check(&machine, &["--managed", "next.json"]);
    assert_eq!(counts(ran.exits(0)), [1, 0, 0], "{ran}");
    let origin = &ran.report["targets"][0]["checked"]["guards"][0]["origin"];
    assert_eq!((&origin["file"], &origin["layer"]), (&json!("next.json"), &json!("managed")));

    machine.claude(json!({"permissions": {"deny": ["Bash(ship:*)"]}}));
    machine.file("next.json", json!({"allowManagedPermissionRulesOnly": true}));
    check(&machine, &["--managed", "next.json"]).exits(1).prints("`Bash(ship:*)` guards nothing");
    check(&machine, &["--managed", "next.json", "--lab", "copy"]).exits(3).prints("sealed lab");
    check(&machine, &["--managed", "gone.json"]).exits(2).prints("gone.json");

    let rule =
        "[rules]\nprefix_rules = [{ pattern = [{ token = 'deploy' }], decision = 'forbidden' }]";
    let ran = check(machine.file("next.toml", rule), &["--managed", "next.toml"]);
    assert_eq!(
        (counts(ran.exits(0)), &ran.report["targets"][0]["name"]),
        ([1, 0, 0], &json!(CODEX))
    );
}

#[test]
fn the_parts_of_the_managed_settings_and_a_parent_folders_agents_are_read() {
    let machine = Machine::new();
    let part = json!({"permissions": {"deny": ["Bash(deploy:*)", "Write(./a)"]}});
    machine.file("etc/claude-code/managed-settings.d/10-team.json", part);
    assert_eq!(
        counts(check(&machine, &["--layers", "managed", "--agent", CLAUDE]).exits(1)),
        [1, 1, 0]
    );

    let agent =
        "---\nname: reviewer\ndescription: Reviews.\ntools: Read, Bash(git diff:*)\n---\nReview.\n";
    machine
        .file("shop/.claude/agents/reviewer.md", agent)
        .file("shop/api/.claude/settings.json", "{}")
        .commit();
    machine.exec(&["check", "shop/api"]).exits(1).prints("gives it the whole shell");
}

#[test]
fn a_host_that_is_missing_comes_with_the_way_to_install_it_or_leave_it_out() {
    let mut machine = Machine::new();
    machine.codex("sandbox_mode = 'read-only'");
    let ran = machine.set("PATH", "/nonexistent").exec(&["check", "shop"]);
    ran.exits(3).prints("Run `npm install -g @openai/codex`, or leave it out with `--agent`");
}
