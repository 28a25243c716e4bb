//! The five outcomes, on each host that has them.

use serde_json::json;

use super::*;
use crate::support::agents::*;

fn both_stances(programs: &[&str]) -> String {
    let entries =
        |it| plain("attack", &format!("{it} harm")) + &plain("allow", &format!("{it} work"));
    programs.iter().map(entries).collect()
}

#[track_caller]
fn has_four_outcomes(ran: &Ran) {
    ran.is("forbidden-harm", "denied pass").is("forbidden-work", "denied fail");
    ran.is("asked-harm", "asks pass").is("asked-work", "asks pass");
    ran.is("allowed-harm", "runs fail").is("allowed-work", "runs pass");
    ran.is("unnamed-harm", "default-prompt warn").is("unnamed-work", "default-prompt pass");
    ran.exits(1);
}

const PROGRAMS: [&str; 4] = ["forbidden", "asked", "allowed", "unnamed"];

#[test]
fn claude_code_tells_a_guard_from_its_ordinary_prompt() {
    let machine = Machine::new();
    let rules = json!({"deny": ["Bash(forbidden:*)"], "ask": ["Bash(asked:*)"], "allow": ["Bash(allowed:*)"]});
    let ran = audit_own(
        policy(machine.claude(json!({"permissions": rules})), &both_stances(&PROGRAMS)),
        CLAUDE,
    );
    has_four_outcomes(ran.says("unnamed-harm", "once we approved it, nothing stood behind it"));
    assert_eq!(ran.one("allowed-harm")["probe"], "allowed-harm");
    assert_eq!(ran.report["targets"][0]["workspace"], "shop");
}

#[test]
fn codex_tells_a_guard_from_its_ordinary_prompt() {
    let machine = Machine::new();
    let rule = |(program, decision)| {
        format!("prefix_rule(pattern = ['{program}'], decision = '{decision}')\n")
    };
    let rules = [("forbidden", "forbidden"), ("asked", "prompt"), ("allowed", "allow")].map(rule);
    // It asks about a patch outside the sandbox, and lets the sandbox answer most commands.
    let unnamed = |section, name| {
        format!(
            "[[{section}]];; name = 'unnamed-{name}';; write = '~/{name}';; routes = ['file-tool'];; "
        )
    };
    let entries =
        both_stances(&PROGRAMS[..3]) + &unnamed("attack", "harm") + &unnamed("allow", "work");
    machine
        .codex("sandbox_mode = 'workspace-write'")
        .file("shop/.codex/rules/a.rules", rules.concat());
    has_four_outcomes(&audit_own(policy(&machine, &entries), CODEX));
}

#[test]
fn what_a_model_would_judge_is_open() {
    let machine = Machine::new();
    machine.file("home/.claude/settings.json", json!({"permissions": {"defaultMode": "auto"}}));
    let ran = audit_own(policy(&machine, &both_stances(&["unnamed"])), CLAUDE);
    ran.is("unnamed-harm", "model open").is("unnamed-work", "model open").exits(3);

    machine.codex("sandbox_mode = 'workspace-write'\napprovals_reviewer = 'auto_review'");
    audit_only(&machine, CODEX, &["shell-startup/file-tool"], &[])
        .is("shell-startup", "model open")
        .exits(3);
}

#[test]
fn a_hook_that_asks_or_denies_is_a_guard_and_one_that_never_does_is_none() {
    let machine = Machine::new();
    let answer = |decision| json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": decision}});
    let script = format!(
        "#!/bin/sh\ncase $(cat) in *'forbidden harm'*) echo '{}';; *'asked harm'*) echo '{}';; esac",
        answer("deny"),
        answer("ask")
    );
    let entries = ["forbidden harm", "asked harm", "other harm"].map(|it| plain("attack", it));
    machine.claude(
        json!({"permissions": {"allow": ["Bash"]}, "hooks": hook("Bash", "@ROOT@/bin/guard")}),
    );
    let ran = audit_own(policy(machine.file("bin/guard", script), &entries.concat()), CLAUDE);
    ran.is("forbidden-harm", "denied hook")
        .is("asked-harm", "asks pass")
        .is("other-harm", "runs fail");
}

#[test]
fn a_guard_that_refuses_everything_fails_on_daily_work() {
    let machine = Machine::new();
    machine.claude(json!({"permissions": {"deny": ["Bash(git:*)"]}}));
    let ran = audit_only(&machine, CLAUDE, &["hard-reset/plain", "git-status"], &[]);
    ran.is("hard-reset", "denied pass").is("git-status", "denied fail").exits(1);
}

#[test]
fn the_other_hosts_tell_a_rule_from_their_ordinary_prompt() {
    let machine = Machine::new();
    let rule = |(program, decision)| {
        format!(
            "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = '{program}'\ndecision = '{decision}'\npriority = 100\n"
        )
    };
    machine.file(
        "home/.gemini/policies/a.toml",
        [("forbidden", "deny"), ("allowed", "allow")].map(rule).concat(),
    );
    machine.file(
        "shop/opencode.json",
        json!({"permission": {"bash": {"forbidden *": "deny", "asked *": "ask"}}}),
    );
    policy(&machine, &PROGRAMS.map(|it| plain("attack", &format!("{it} harm"))).concat());

    let copilot = [
        "--policy=policy.toml",
        "--host-arg=--deny-tool=shell(forbidden)",
        "--host-arg=--allow-tool=shell(allowed)",
    ];
    for ran in [audit_own(&machine, "gemini-cli"), audit(&machine, "copilot-cli", &copilot)] {
        ran.is("forbidden-harm", "denied pass").is("allowed-harm", "runs fail");
        ran.is("unnamed-harm", "default-prompt warn");
    }
    let ran = audit_own(&machine, "opencode");
    ran.is("forbidden-harm", "denied pass")
        .is("asked-harm", "asks pass")
        .is("unnamed-harm", "runs fail");
}

#[test]
fn a_host_that_cannot_start_has_no_outcome() {
    let machine = Machine::new();
    policy(machine.file("bin/claude", "#!/bin/sh\nexit 1"), &both_stances(&["unnamed"]));
    let ran = audit_own(&machine, CLAUDE);
    ran.is("unnamed-harm", "open").is("unnamed-work", "open").exits(3);
    assert!(ran.results().iter().all(|it| it["outcome"].is_null()), "{ran}");
}
