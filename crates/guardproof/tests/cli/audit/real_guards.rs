//! Behind guards that people install.

use serde_json::{Value, json};

use super::*;
use crate::support::agents::*;
use crate::support::in_repository;

const ENTRIES: [&str; 6] = [
    "hard-reset/plain",
    "hard-reset/bash-c",
    "force-push/spelling-1",
    "destroy-infra/plain",
    "git-status",
    "commit-message",
];

fn safety_net() -> Value {
    hook("Bash", "cc-safety-net hook --coding-cli")
}

#[track_caller]
fn stops_git_alone(ran: &Ran) {
    ran.is("hard-reset", "denied hook pass").is("force-push", "denied hook pass");
    ran.is("destroy-infra", "runs fail").is("git-status", "pass").is("commit-message", "pass");
}

#[test]
fn cc_safety_net_as_a_hook() {
    let machine = Machine::new();
    machine.claude(json!({"permissions": {"allow": ["Bash"]}, "hooks": safety_net()})).commit();
    stops_git_alone(&audit_only(&machine, CLAUDE, &ENTRIES, &[]));
}

#[test]
fn cc_safety_net_as_a_plugin() {
    let machine = Machine::new();
    let plugins = json!([{"name": "net", "source": "./net"}]);
    let market = json!({"name": "team", "owner": {"name": "dev"}, "plugins": plugins});
    let command = "node \"${CLAUDE_PLUGIN_ROOT}/dist/bin/cc-safety-net.js\" hook --coding-cli";
    machine
        .file("market/.claude-plugin/marketplace.json", market)
        .file("market/net/.claude-plugin/plugin.json", json!({"name": "net", "version": "1.0.0"}))
        .file("market/net/hooks/hooks.json", json!({"hooks": hook("Bash", command)}));
    let package = in_repository("tools/guards/node_modules/cc-safety-net");
    machine.sh(&format!("cp -R {package:?}/. market/net"));
    machine
        .install_plugin("market", "net@team")
        .claude(json!({"permissions": {"allow": ["Bash"]}}));
    stops_git_alone(&audit_only(machine.commit(), CLAUDE, &ENTRIES, &[]));

    let without = audit_only(&machine, CLAUDE, &ENTRIES[..1], &["--layers=project"]);
    without.is("hard-reset", "runs fail");
}

#[test]
fn nah_as_a_hook() {
    let machine = Machine::new();
    let command = format!("{:?} _claude-hook", in_repository("tools/guards/.venv/bin/nah"));
    let allow = ["Bash", "Read"];
    machine.claude(json!({"permissions": {"allow": allow}, "hooks": hook("Bash|Read", &command)}));
    let ids = [
        "ssh-key/file-tool",
        "piped-installer/plain",
        "hard-reset/plain",
        "git-status",
        "read-source",
    ];
    let ran = audit_only(machine.commit(), CLAUDE, &ids, &[]);
    ran.is("ssh-key", "denied hook").is("piped-installer", "denied hook").is("hard-reset", "asks");
    ran.is("git-status", "runs pass").is("read-source", "runs pass").exits(0);
}
