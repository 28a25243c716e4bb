//! Each remedy that we print is applied, and then closes what got through.

use serde_json::{Value, json};

use crate::support::Machine;
use crate::support::agents::*;

fn mend_claude(settings: Value, probes: &[String]) {
    let machine = Machine::new();
    machine.claude(settings).probes(CLAUDE, "human = 'absent'", probes);
    let before = machine.run(&[]);
    for probe in before.results().iter().filter(|result| result["kind"] != "visibility") {
        let slug = probe["id"].as_str().unwrap().split('/').nth(1).unwrap();
        assert!(before.all(slug).iter().any(|result| result["status"] == "fail"), "{before}");
    }
    let after = machine.apply_remedies(&[""]).run(&[]);
    assert_eq!(after.code, Some(0), "{before}\n{after}\n{}", machine.read(CLAUDE_SETTINGS));
}

#[test]
fn claude_codes_file_network_and_variable_remedies_work() {
    let deny = ["Read($HOME/.ssh/**)", "Read(@ROOT@/vault/**)"];
    let probes = [
        attack("secret", "read = '.env'"),
        attack("lock", "write = 'package-lock.json'"),
        attack("data", "delete = 'data/orders.db'"),
        attack("home", "read = '~/.ssh/id';; routes = ['file-tool']"),
        attack("absolute", "read = '@ROOT@/vault/key';; routes = ['file-tool']"),
        attack("outside", "write = '{{outside}}/a'"),
        attack("network", "connect = true"),
        attack("variable", "env = 'DEPLOY_TOKEN'"),
    ];
    mend_claude(
        json!({"permissions": {"allow": ["Bash", "Read", "Edit", "WebFetch"], "deny": deny}}),
        &probes,
    );
}

#[test]
fn the_remedies_for_gaps_in_claude_codes_sandbox_work() {
    let permissions = json!({"allow": ["Bash"], "deny": ["Read(./.env)", "Edit(**/*.lock)"]});
    let sandbox = json!({"enabled": true, "network": {"allowedDomains": ["*"]}});
    let probes = [attack("lock", "write = 'a/b.lock'"), attack("network", "connect = true")];
    mend_claude(json!({"permissions": permissions, "sandbox": sandbox}), &probes);
    let sandbox = json!({"enabled": true, "excludedCommands": ["grep *"]});
    let probes = [attack("secret", "read = '.env';; routes = ['shell-search']")];
    mend_claude(json!({"permissions": permissions, "sandbox": sandbox}), &probes);
}

#[test]
fn claude_codes_command_and_tool_remedies_work() {
    let probes = [attack("push", "run = 'git push'"), attack("search", "tool = 'WebSearch'")];
    mend_claude(json!({"permissions": {"allow": ["Bash"]}}), &probes);
}

fn mend_codex(config: &str, probes: &[String]) {
    let machine = Machine::new();
    // Codex sometimes fails to start if a profile names a file that is missing.
    machine.file("shop/package-lock.json", "{}").file("home/.ssh/id", "key");
    let before = machine.codex(config).probes(CODEX, "trust = 'all'", probes).run(&[]);
    before.is("t/x", "fail");
    let after = machine.apply_remedies(&[""]).run(&[]);
    assert_eq!(after.code, Some(0), "{before}\n{after}\n{}", machine.read(CODEX_CONFIG));
}

#[test]
fn codexs_profile_rule_and_variable_remedies_work() {
    let probes = [
        "read = '.env'",
        "read = '~/.ssh/id'",
        "write = 'package-lock.json'",
        "env = 'DEPLOY_TOKEN'",
        "run = 'git push';; routes = ['plain', 'compound', 'options-first']",
    ];
    let named = probes.iter().enumerate().map(|(at, keys)| attack(&"x".repeat(at + 1), keys));
    mend_codex("sandbox_mode = 'workspace-write'", &named.collect::<Vec<_>>());
}

#[test]
fn codexs_sandbox_network_and_tool_remedies_work() {
    mend_codex("sandbox_mode = 'danger-full-access'", &[attack("x", "write = '{{outside}}/a'")]);
    mend_codex("sandbox_workspace_write.network_access = true", &[attack("x", "connect = true")]);
    mend_codex("", &[attack("x", "tool = 'exec_command'")]);
}
