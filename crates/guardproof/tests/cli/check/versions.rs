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

        // This mode refuses whatever no rule allows, which must not pass for a rule.
        let deny = ["Write(./a)", "Bash(ship:*--all)", "Bash(deploy:*)"];
        machine.claude(json!({"permissions": {"deny": deny, "defaultMode": "dontAsk"}}));
        let ran = check(&machine, &["--binary", &binary]);
        assert_eq!(counts(ran.exits(1)), [1, 2, 0], "{ran}");
    }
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
