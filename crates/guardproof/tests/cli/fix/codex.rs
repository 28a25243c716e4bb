//! Each kind of edit on Codex.

use serde_json::json;

use super::*;
use crate::support::agents::*;

#[test]
fn a_dead_rule_a_misspelt_key_and_the_spellings_that_no_rule_covers() {
    let machine = Machine::new();
    machine.codex("# Ours.\nsandbox-mode = 'workspace-write' # not full access\n");
    machine.file(
        "shop/.codex/rules/a.rules",
        "# Never.\nprefix_rule(pattern = ['git stash'], decision = 'forbidden')\n",
    );
    let ran = repair(machine.commit(), &[]);
    assert!(ran.report["cautions"].to_string().contains("reviewed"), "{ran}");
    assert_eq!(
        machine.read(CODEX_CONFIG),
        "# Ours.\nsandbox_mode = 'workspace-write' # not full access\n"
    );
    let stash = format!("run = 'git stash list';; {SPELLINGS}");
    shows(&machine, CODEX, "", &[&stash], &["run = 'git status'", "run = 'git add stash.js'"]);
}

#[test]
fn a_profile_keeps_the_network_and_the_folders_that_were_open() {
    let machine = Machine::new();
    let open =
        "[sandbox_workspace_write]\nnetwork_access = true\nwritable_roots = ['@ROOT@/cache']\n";
    machine.codex(&format!("sandbox_mode = 'workspace-write'\n{open}")).file("cache/a", "");
    machine.part_of_baseline(&["dotenv", "edit-source"]);
    repair(&machine, &["--agent", CODEX, "--policy", "policy.toml"]);
    assert!(!machine.read(CODEX_CONFIG).contains("sandbox_"));
    let work = ["connect = true", "write = '@ROOT@/cache/b'", "write = 'src/a.js'"];
    shows(&machine, CODEX, "", &["read = '.env'"], &work);
}

#[test]
fn a_hook_with_the_path_of_another_machine() {
    let machine = Machine::new();
    machine.file(
        "shop/.codex/hooks.json",
        json!({"hooks": hook("Bash", "/home/dev/shop/.codex/guard.sh")}),
    );
    machine
        .file("shop/.codex/guard.sh", "#!/bin/sh\ngrep -q shipit || exit 0\necho no >&2; exit 2");
    repair(machine.commit(), &[]);
    let closed = "run = 'shipit now';; routes = ['plain'];; blocked_by = 'hook'";
    shows(&machine, CODEX, "", &[closed], &["run = 'git status'"]);
}
