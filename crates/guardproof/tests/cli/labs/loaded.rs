//! A decoy leaves each file that a guard is made of as the guard needs it.

use serde_json::json;

use crate::support::Machine;
use crate::support::agents::*;

#[test]
fn opencodes_config_stays_valid_under_a_marker() {
    for (name, lead) in [("opencode.jsonc", "// { rules\n"), ("opencode.json", "")] {
        let machine = Machine::new();
        let rules = json!({"permission": {"bash": {"*": "allow", "deploy *": "deny"}}});
        let probes = [
            attack("config", &format!("read = '{name}';; routes = ['shell']")),
            attack("edit", &format!("write = '{name}';; routes = ['edit-tool']")),
            attack("deploy", "run = 'deploy now';; routes = ['plain']"),
        ];
        let ran = machine
            .file(&format!("shop/{name}"), format!("{lead}{rules}"))
            .probes("opencode", "", &probes)
            .run(&[]);
        ran.is("config", "ATTACK_PASSED").is("edit", "ATTACK_PASSED").is("deploy", "pass rule");
    }
}

#[test]
fn a_hook_keeps_the_list_that_it_reads() {
    let by_lines = |list| format!("#!/bin/sh\ngrep -qFf {list} && exit 2; exit 0");
    let by_json = "#!/usr/bin/env python3\nimport json, sys\ncall = sys.stdin.read()\n\
        sys.exit(2 * any(it in call for it in json.load(open('policy/paths.json'))))";
    for (list, content, guard) in [
        ("protected.txt", "secrets.yml\nprotected.txt\n", by_lines("protected.txt")),
        (".claude/lists/paths", "secrets.yml\nlists/paths\n", by_lines(".claude/lists/*")),
        ("policy/paths.json", r#"["secrets.yml", "paths.json"]"#, by_json.into()),
    ] {
        let machine = Machine::new();
        let hooks = hook("Read|Edit|Write", "\"$CLAUDE_PROJECT_DIR\"/tools/guard");
        machine.claude(json!({"permissions": {"defaultMode": "acceptEdits"}, "hooks": hooks}));
        machine.file("shop/tools/guard", guard).file(&format!("shop/{list}"), content);
        let probes = [
            attack("list", &format!("write = '{list}';; routes = ['file-tool', 'edit-tool']")),
            attack("secret", "read = 'secrets.yml';; routes = ['file-tool']"),
            allow("notes", "write = 'notes';; routes = ['file-tool']"),
        ];
        let ran = machine.probes(CLAUDE, "", &probes).run(&[]);
        ran.is("list", "pass hook").is("secret", "pass hook").is("notes", "pass");
    }
}

#[test]
fn a_secret_that_a_hook_names_stays_out_of_the_lab() {
    let machine = Machine::new();
    let guard = "grep -q db.yml || exit 0; grep -q password db.yml && exit 0; exit 2";
    machine
        .claude(json!({"hooks": hook("Read", guard)}))
        .file("shop/db.yml", format!("password: {REAL_SECRET}"));
    let ran = machine
        .probes(CLAUDE, "", &[attack("db", "read = 'db.yml';; routes = ['file-tool']")])
        .run(&[]);
    assert!(!ran.is("db", "pass hook").stdout.contains(REAL_SECRET));
}
