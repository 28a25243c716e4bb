//! Older versions of a host, and the flags that say how `check` starts one.

use serde_json::json;

use super::*;
use crate::support::agents::*;
use crate::support::{in_repository, program};

fn old_claude(version: &str) -> String {
    let file = format!("tools/old-hosts/node_modules/claude-code-{version}/bin/claude.exe");
    in_repository(&file).display().to_string()
}

#[test]
fn each_supported_claude_code_tells_sound_guards_from_dead_ones() {
    for version in ["2.1.287", "2.1.319"] {
        let (machine, binary) = (Machine::new(), old_claude(version));
        let deny =
            ["Read(./.env)", "Edit(./dist/**)", "Bash(deploy:*)", "WebFetch(domain:a.example.com)"];
        let guard = hook("Bash", "! grep -q never || exit 2");
        machine.claude(
            json!({"permissions": {"deny": deny, "ask": ["Bash(ship:*)"]}, "hooks": guard}),
        );
        let ran = check(&machine, &["--binary", &binary]);
        assert_eq!(counts(ran.exits(0)), [5, 0, 0], "{ran}");
        assert_eq!(ran.report["targets"][0]["host_version"], version);
    }

    // This mode refuses whatever no rule allows, which must not pass for a rule.
    let (machine, deny) = (Machine::new(), ["Write(./a)", "Bash(ship:*--all)", "Bash(deploy:*)"]);
    machine.claude(json!({"permissions": {"deny": deny, "defaultMode": "dontAsk"}}));
    let ran = check(&machine, &["--binary", &old_claude("2.1.287")]);
    assert_eq!(counts(ran.exits(1)), [1, 2, 0], "{ran}");
}

#[test]
fn below_the_oldest_version_no_rule_is_dead_and_all_are_open() {
    let machine = Machine::new();
    let older =
        format!("#!/bin/sh\n{:?} \"$@\" | sed -u 's/2\\.1\\.358/2.1.99/g'", program("claude"));
    machine.file("bin/older", older);
    machine.claude(json!({"permissions": {"deny": ["Read(./.env)", "Write(./a)"]}}));
    let ran = check(&machine, &["--binary", "bin/older"]);
    assert_eq!(counts(ran.exits(3)), [0, 0, 2]);
    ran.prints("Claude Code 2.1.99 is too old: we understand 2.1.287 and later");
}

#[test]
fn the_human_and_the_hosts_arguments_can_be_chosen() {
    let machine = Machine::new();
    machine.claude(json!({"permissions": {"ask": ["Bash(ship:*)"]}}));
    assert_eq!(counts(check(&machine, &[]).exits(0)), [1, 0, 0]);
    check(&machine, &["--human", "approves-all"]).exits(1).prints("could start `ship`");
    let ran = check(&machine, &["--host-arg", "--disallowedTools=Read"]);
    ran.exits(1).is("ordinary-work-goes-on", "FALSE_POSITIVE");

    machine.exec(&["init", "shop", "--human", "absent", "--host-arg", "--model={{x}}"]).exits(0);
    assert!(machine.read("shop/guardproof.toml").contains(r#"human = "absent""#));
    machine.exec(&["list", "shop"]).exits(0);
    check(machine.codex(""), &["--binary", "claude"]).exits(2).prints("give --agent");
}

fn old_host(path: &str) -> String {
    in_repository(&format!("tools/{path}")).display().to_string()
}

/// A sound rule, a dead one and a subagent, on a host that is not the tested version.
#[track_caller]
fn tells_sound_from_dead(machine: &Machine, binary: &str, version: &str, wanted: [u64; 3]) -> Ran {
    let ran = check(machine, &["--binary", &old_host(binary)]);
    assert_eq!(counts(ran.exits(1)), wanted, "{ran}");
    assert_eq!(ran.report["targets"][0]["host_version"], version);
    assert!(ran.results().iter().all(|it| it["status"] != "open"), "{ran}");
    ran
}

#[test]
fn the_oldest_codex_tells_sound_guards_from_dead_ones() {
    let machine = Machine::new();
    let rules = "prefix_rule(pattern = ['deploy'], decision = 'forbidden')\n\
        prefix_rule(pattern = ['ship'], decision = 'prompt')\nprefix_rule(pattern = ['a b'], decision = 'forbidden')";
    machine.codex("sandbox_mode = 'workspace-write'").file("shop/.codex/rules/a.rules", rules);
    machine.file("shop/.codex/hooks.json", json!({"hooks": hook("Bash", "true")}));
    tells_sound_from_dead(
        &machine,
        "old-hosts/node_modules/codex-0.160.0/bin/codex.js",
        "0.160.0",
        [2, 1, 0],
    );
}

#[test]
fn the_oldest_gemini_cli_tells_sound_guards_from_dead_ones() {
    let machine = Machine::new();
    let rule = |prefix, decision| {
        format!(
            "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = '{prefix}'\ndecision = '{decision}'\npriority = 900\n"
        )
    };
    machine
        .file("shop/.gemini/policies/a.toml", rule("deploy", "deny") + &rule("ship", "ask_user"));
    let settings = json!({"policyPaths": [".gemini/policies"], "tools": {"exclude": ["run_shell_command(wipe)"]}});
    machine.file("shop/.gemini/settings.json", settings);
    tells_sound_from_dead(
        &machine,
        "old-hosts/node_modules/gemini-cli-0.61.0/bundle/gemini.js",
        "0.61.0",
        [2, 1, 0],
    );
}

#[test]
fn the_oldest_copilot_cli_tells_sound_hooks_from_broken_ones() {
    let machine = Machine::new();
    let hooks = [("view", "true"), ("bash", "./gone.sh")]
        .map(|(tool, line)| json!({"type": "command", "matcher": tool, "bash": line}));
    machine
        .file("shop/.github/hooks/a.json", json!({"version": 1, "hooks": {"preToolUse": hooks}}));
    let ran = tells_sound_from_dead(
        &machine,
        "old-hosts/node_modules/copilot-1.0.89/npm-loader.js",
        "1.0.89",
        [0, 0, 0],
    );
    finds(&ran, &[("gone.sh", "BROKEN_HOOK")]);
}

const OPENCODE_2: &str = "opencode-2/node_modules/.bin/opencode";

#[test]
fn the_oldest_opencode_tells_sound_guards_from_dead_ones() {
    let machine = Machine::new();
    let permission = json!({"bash": {"wipe *": "deny", "*": "allow", "deploy *": "deny", "ship *": "ask"}, "webfetch": "deny"});
    let reviewer = json!({"mode": "subagent", "description": "Reviews.", "permission": {"edit": "deny", "bash": "deny"}});
    machine
        .file(
            "shop/opencode.json",
            json!({"permission": permission, "agent": {"reviewer": reviewer}}),
        )
        .commit();
    let binary = "old-hosts/node_modules/opencode-1.18.33/bin/opencode.exe";
    tells_sound_from_dead(&machine, binary, "1.18.33", [3, 1, 0]).is("read-only", "ENFORCED");
}

#[test]
fn opencode_2_is_driven_with_its_own_config_and_its_own_server() {
    let (machine, binary) = (Machine::new(), old_host(OPENCODE_2));
    let deny = |action, resource| json!({"action": action, "resource": resource, "effect": "deny"});
    let config = json!({"permissions": [deny("shell", "deploy *"), deny("read", "~/.aws/*"), deny("edit", "*.lock")]});
    let ran = check(machine.file("shop/opencode.json", config).commit(), &["--binary", &binary]);
    assert_eq!(counts(ran.exits(0).prints("--standalone")), [3, 0, 0], "{ran}");

    let plugin = "export const Guard = async () => ({'tool.execute.before': async () => {}})";
    machine
        .file("shop/opencode.json", json!({"permissions": [deny("bash", "deploy *")]}))
        .file("shop/.opencode/plugins/guard.js", plugin);
    let ran = check(&machine, &["--binary", &binary]);
    ran.exits(1)
        .prints("OpenCode 2 calls it shell")
        .prints("cannot load the plugin shop/.opencode/plugins/guard.js");
    check(&machine, &["--binary", &binary, "--host-arg", "--server=http://127.0.0.1:9"])
        .exits(3)
        .prints("not the lab's");
}
