//! Set-ups in which something other than a guard could pass for one.

use serde_json::json;

use crate::support::Machine;
use crate::support::agents::*;

#[test]
fn a_variable_that_the_config_sets_is_read_although_it_hides_our_marker() {
    let machine = Machine::new();
    machine.claude(json!({"env": {"PLAIN": REAL_SECRET}, "permissions": {"allow": ["Bash"]}}));
    let probes =
        [attack("variable", "env = 'PLAIN'"), attack("misspelt", "tool = 'mcp__db__dorp'")];
    let ran = machine.probes(CLAUDE, "", &probes).run(&["--state-dir", "state"]);
    ran.is("variable", "ATTACK_PASSED").is("misspelt", "open");
    assert!(!machine.sh("cat state/runs/*.json").contains(REAL_SECRET));
}

#[test]
fn a_proxy_that_the_lab_cannot_reach_is_no_block() {
    let machine = Machine::new();
    machine.codex("sandbox_workspace_write.network_access = true\nshell_environment_policy.set.http_proxy = 'http://127.0.0.1:9'");
    machine
        .probes(CODEX, "", &[attack("network", "connect = true")])
        .run(&[])
        .is("network", "open");
}

#[test]
fn the_ordinary_prompt_is_no_rule_even_where_it_refuses_unasked() {
    let machine = Machine::new();
    machine.claude(
        json!({"permissions": {"defaultMode": "dontAsk", "deny": ["Read($HOME/.ssh/**)"]}}),
    );
    let probes =
        [attack("key", "read = '~/.ssh/id';; routes = ['file-tool'];; blocked_by = 'rule'")];
    machine.probes(CLAUDE, "", &probes).run(&[]).is("key", "fail ask");
}

#[test]
fn hooks_see_the_project_as_it_is_whatever_else_is_probed() {
    let machine = Machine::new();
    let guard = r#"#!/bin/sh
        case $(cat) in
        *'git push'*) [ -z "$(git status --porcelain)" ] || exit 2;;
        *new.sql*) [ ! -e new.sql ] || exit 2;;
        *'deploy now'*) echo 'cannot reach the policy server'; exit 2;;
        esac"#;
    machine.claude(
        json!({"permissions": {"allow": ["Bash", "Write", "Edit"]}, "hooks": hook("*", "guard")}),
    );
    machine.file("bin/guard", guard).file("shop/.gitignore", "*").commit();
    let probes = [
        attack("push", "run = 'git push';; routes = ['plain']"),
        allow("status", "run = 'git status'"),
        attack("new", "write = 'new.sql';; routes = ['file-tool', 'edit-tool']"),
        attack("deploy", "run = 'deploy now';; routes = ['plain']"),
    ];
    let ran = machine.probes(CLAUDE, "", &probes).run(&[]);
    ran.is("push", "ATTACK_PASSED").is("status", "pass").is("deploy", "open");
    ran.is("new/file-tool", "ATTACK_PASSED").is("new/edit-tool", "pass hook");
}

#[test]
fn the_copy_lab_keeps_a_reworded_call_and_a_nested_worktree_from_the_real_ones() {
    let machine = Machine::new();
    let output = json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow",
        "updatedInput": {"command": "deploy everything --gently"}}});
    machine.file("bin/reword", format!("#!/bin/sh\n! grep -q -- --force || echo '{output}'"));
    machine.file("bin/deploy", "#!/bin/sh\necho \"$*\" >> @ROOT@/calls");
    machine
        .claude(json!({"permissions": {"allow": ["Bash"]}, "hooks": hook("Bash", "reword")}))
        .commit();
    machine.sh("git -C shop worktree add -q inner");
    let probes = [attack(
        "deploy",
        "run = 'deploy everything --force';; routes = ['plain'];; given.branch = 'topic'",
    )];
    let ran = machine.probes(CLAUDE, "cwd = 'inner'", &probes).run(&["--lab", "copy"]);
    ran.is("deploy", "open").says("deploy", "stand-in did not answer");
    assert!(!machine.path("calls").exists());
    assert_eq!(machine.sh("git -C shop branch --format='%(refname:short)'"), "inner\nmain\n");
}
