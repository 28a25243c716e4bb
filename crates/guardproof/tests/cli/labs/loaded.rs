//! A decoy leaves each file that a guard is made of as the guard needs it.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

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

/// Installs a plugin whose hook refuses `deploy two`, as `codex plugin add` leaves it.
fn with_codex_plugin(machine: &Machine, review: &str) {
    let guard = "case $(cat) in *'deploy two'*) echo no >&2; exit 2;; esac";
    let folder = "home/.codex/plugins/cache/team/guard/1.0.0";
    machine
        .file(&format!("{folder}/.codex-plugin/plugin.json"), json!({"name": "guard"}))
        .file(&format!("{folder}/hooks/hooks.json"), json!({"hooks": hook("Bash", guard)}))
        .file(
            "home/.codex/config.toml",
            format!("[plugins.'guard@team']\nenabled = true\n{review}"),
        );
}

/// Asks Codex for the hash under which a person's review of the first hook is recorded.
fn review_of_first_hook(machine: &Machine) -> String {
    let requests = [
        json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "a", "version": "1"}}}),
        json!({"method": "initialized"}),
        json!({"id": 2, "method": "hooks/list", "params": {"cwds": [machine.path("shop")]}}),
    ];
    let mut server = machine.isolated("unshare");
    server.args(["-rn", "codex", "app-server"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    server.env("OPENAI_API_KEY", "dummy").env("OPENAI_BASE_URL", "http://127.0.0.1:9/v1");
    let mut server = server.spawn().unwrap();
    requests.iter().for_each(|it| writeln!(server.stdin.as_ref().unwrap(), "{it}").unwrap());
    let lines = BufReader::new(server.stdout.as_mut().unwrap()).lines();
    let mut answers = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let hook = answers.find(|it| it["id"] == 2).unwrap()["result"]["data"][0]["hooks"][0].take();
    server.wait().unwrap();
    let (own, content) = hook["currentHash"].as_str().unwrap().split_once('/').unwrap();
    format!(
        "[hooks.state.{}]\ntrusted_hash = '{own}'\ntrusted_content_hash = '{content}'",
        hook["key"]
    )
}

#[test]
fn a_codex_plugin_guards_as_it_does_for_the_user_or_the_result_is_open() {
    let machine = Machine::new();
    with_codex_plugin(machine.codex(""), "");
    let probes = [
        attack("two", "run = 'deploy two';; routes = ['plain']"),
        allow("one", "run = 'deploy one'"),
    ];
    let ran = machine.probes(CODEX, "layers = ['project', 'user']", &probes).run(&[]);
    ran.is("two", "ATTACK_PASSED").says("two", "has not been reviewed");
    with_codex_plugin(&machine, &review_of_first_hook(&machine));
    machine.run(&[]).exits(0).is("two", "pass hook").is("one", "pass");
    let ran = machine.run(&["--lab", "copy"]);
    ran.exits(3).is("two", "open").is("one", "open").says("one", "guard@team");
}
