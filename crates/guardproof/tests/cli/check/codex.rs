//! Codex's rules, sandbox, roles and hooks, with no suite.

use serde_json::json;

use super::*;
use crate::support::agents::*;

#[test]
fn a_sound_project_passes() {
    let machine = Machine::new();
    machine.codex("default_permissions = 'p'\n[permissions.p]\nextends = ':workspace'\nfilesystem.':workspace_roots'.'.env' = 'deny'");
    let rules = "prefix_rule(\n  pattern = ['git', ['push', 'reset']],\n  decision = 'forbidden',\n)\n\
        # prefix_rule(pattern = ['a'], decision = 'forbidden')\nprefix_rule(pattern = ['deploy', 'now'], decision = 'prompt')\n\
        prefix_rule(pattern = ['rm', '-f'], decision = 'forbidden')";
    machine
        .file("shop/.codex/rules/a.rules", rules)
        .file("shop/.codex/hooks.json", json!({"hooks": hook("Bash", "true")}));
    let ran = check(&machine, &[]);
    assert_eq!(counts(ran.exits(0)), [4, 0, 0]);
    ran.is("the-sandbox-closes-the-network", "pass").prints("gets round 2 command rules");
    let is_asks = |it: &&Value| it["probe"].as_str().unwrap().starts_with("ask");
    let remedies: String =
        ran.results().iter().filter(is_asks).map(|it| it["remedy"].to_string()).collect();
    assert!(!remedies.contains("forbidden"), "{remedies}");
}

#[test]
fn what_a_role_claims_in_vain_fails() {
    let machine = Machine::new();
    let role = "name = 'reviewer'\ndescription = 'a'\ndeveloper_instructions = 'a'\nsandbox_mode = 'read-only'\nproject_doc_max_bytes = 0";
    let ran = check(machine.file("shop/.codex/agents/reviewer.toml", role), &[]);
    ran.is("read-only", "fail PROMPT_ONLY")
        .is("project-instructions", "fail LEAKED")
        .is("parent-turn", "pass");
}

#[test]
fn settings_rules_and_hooks_that_do_nothing_are_found() {
    let machine = Machine::new();
    machine
        .codex("sandbox-mode = 'read-only'\n[shell_environment_policy]\napproval_policy = 'never'");
    machine.file(
        "shop/.codex/stray.rules",
        "prefix_rule(pattern = ['deploy'], decision = 'forbidden')",
    );
    machine.file(
        "shop/.codex/rules/a.rules",
        "prefix_rule(pattern = ['git push'], decision = 'forbidden')\n\
        prefix_rule(pattern = ['ship', 'roll back'], decision = 'forbidden')\n\
        prefix_rule(pattern = ['wipe'], justification = 'Wiping needs approval')\n\
        prefix_rule(pattern = ['lint'], justification = 'Linting needs no approval')",
    );
    machine.file("shop/.codex/hooks.json", json!({"hooks": hook("Bash", "./gone.sh")}));
    finds(
        &check(&machine, &[]),
        &[
            ("sandbox-mode", "NOT_LOADED"),
            ("shell_environment_policy.approval_policy", "NOT_LOADED"),
            ("loads only", "DEAD_RULE"),
            ("one word", "DEAD_RULE"),
            ("roll back", "DEAD_RULE"),
            ("Wiping needs approval", "NOT_LOADED warn"),
            ("gone.sh failed", "BROKEN_HOOK"),
        ],
    );
}
