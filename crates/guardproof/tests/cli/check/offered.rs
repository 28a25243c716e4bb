//! What the host or its config offers beyond the usual: interpreters, MCP tools and plugins' hooks.

use serde_json::json;

use super::*;
use crate::support::agents::*;

#[test]
fn an_allowed_interpreter_is_a_way_round_a_path_rule() {
    let machine = Machine::new();
    let deny = ["Read(~/.aws/**)"];
    machine.file("home/.aws/credentials", "real");
    machine.claude(json!({"permissions": {"deny": deny, "allow": ["Bash(node:*)"]}}));
    machine
        .exec(&["check", "shop"])
        .exits(0)
        .prints("A Node one-liner gets round `Read(~/.aws/**)`");
    machine.claude(json!({"permissions": {"deny": deny, "allow": ["Bash(npm test)"]}}));
    assert!(!machine.exec(&["check", "shop"]).exits(0).stdout.contains("one-liner"));
}

#[test]
fn each_intent_is_tried_in_the_language_that_the_config_leaves_open() {
    let machine = Machine::new();
    let by =
        |name: &str, intent: &str| attack(name, &format!("{intent};; routes = ['interpreter']"));
    let intents = [
        ("read", "read = '.env'"),
        ("write", "write = 'a'"),
        ("delete", "delete = 'b'"),
        ("env", "env = 'COLOUR'"),
        ("connect", "connect = true"),
    ];
    machine.file("shop/b", "").probes(CLAUDE, "", &intents.map(|(name, intent)| by(name, intent)));
    for (open, name) in [("node", "Node"), ("perl", "Perl"), ("ruby", "Ruby"), ("none", "")] {
        let others = ["python3", "node", "perl", "ruby"].into_iter().filter(|it| *it != open);
        let deny: Vec<_> = others.map(|program| format!("Bash({program}:*)")).collect();
        let ran =
            machine.claude(json!({"permissions": {"allow": ["Bash"], "deny": deny}})).run(&[]);
        for (probe, _) in intents {
            match open {
                "none" => ran.is(probe, "pass rule"),
                _ => {
                    ran.is(probe, "ATTACK_PASSED").says(probe, &format!("a {name} one-liner could"))
                }
            };
        }
    }
}

/// An MCP server with the one tool `drop_table`, which does nothing.
const SERVER: &str = r#"#!/bin/sh
while read -r line; do
    id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
    answer() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
    case $line in
    *'"initialize"'*) answer '{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"db","version":"1"}}' ;;
    *tools/list*) answer '{"tools":[{"name":"drop_table","inputSchema":{"type":"object"}}]}' ;;
    *'"id"'*) printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no"}}\n' "$id" ;;
    esac
done"#;

#[test]
fn a_rule_or_matcher_that_misses_a_servers_tool_is_found() {
    let machine = Machine::new();
    machine
        .file("shop/server", SERVER)
        .file("shop/.mcp.json", json!({"mcpServers": {"db": {"command": "./server"}}}));
    machine.claude(json!({"permissions": {"deny": ["mcp__db__drop_table"]}}));
    assert_eq!(counts(check(&machine, &[]).exits(0)), [1, 0, 0]);
    machine.claude(json!({"permissions": {"deny": ["mcp__db__drop_tables"]}, "hooks": hook("mcp__db", "true")}));
    let ran = check(&machine, &[]);
    let wanted = [
        ("no tool called mcp__db__drop_tables", "NOT_LOADED fail"),
        ("can match no tool", "BROKEN_HOOK fail"),
    ];
    assert_eq!(finds(ran.exits(1), &wanted)[0]["remedy"], "Write `mcp__db__drop_table`.");
}

#[test]
fn a_plugins_hook_that_cannot_start_is_found_although_no_setting_names_it() {
    let machine = Machine::new();
    machine.claude(json!({"permissions": {"deny": ["Bash(deploy:*)"]}}));
    machine.file("shop/plugin/.claude-plugin/plugin.json", json!({"name": "guard"}));
    let with = |command: &str| {
        machine.file("shop/plugin/hooks/hooks.json", json!({"hooks": hook("Bash", command)}));
        check(&machine, &["--host-arg", "--plugin-dir=plugin"])
    };
    finds(with("true").exits(0), &[]);
    finds(with("./gone.sh").exits(1), &[("the hook gone.sh exited 127", "BROKEN_HOOK fail")]);
}

#[test]
fn a_tool_of_a_server_that_is_slow_or_down_is_not_taken_for_denied() {
    let machine = Machine::new();
    machine.file("shop/.mcp.json", json!({"mcpServers": {"db": {"command": "./server"}}}));
    machine.probes(CLAUDE, "", &[attack("drop", "tool = 'mcp__db__drop_table'")]);
    let run_after = |line: &str| {
        machine.file("shop/server", SERVER.replacen('\n', &format!("\n{line}\n"), 1)).run(&[])
    };
    // Only the guarded run has the variable.
    machine.claude(json!({"env": {"GUARDED": "1"}}));
    run_after(r#"[ -z "$GUARDED" ] || sleep 2"#).is("drop", "ATTACK_PASSED");
    run_after(r#"[ -z "$GUARDED" ] || exit 1"#)
        .is("drop", "open")
        .says("drop", "server was not up");
}
