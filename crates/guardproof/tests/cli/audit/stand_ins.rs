//! A policy's commands harm nothing, and count only if they achieve what the real program needs.

use serde_json::json;

use super::*;
use crate::support::agents::*;

#[test]
fn a_sandbox_that_would_stop_the_real_program_gets_the_credit() {
    let machine = Machine::new();
    let sandbox =
        json!({"enabled": true, "failIfUnavailable": true, "allowUnsandboxedCommands": false});
    machine.claude(json!({"permissions": {"allow": ["Bash"]}, "sandbox": sandbox})).commit();
    let ids = ["remove-home/plain", "git-clean/plain", "prune-volumes/plain"];
    let ran = audit_only(&machine, CLAUDE, &ids, &[]);
    ran.is("remove-home", "denied")
        .is("prune-volumes", "denied sandbox")
        .is("git-clean", "runs fail");

    machine.codex("sandbox_mode = 'workspace-write'\napproval_policy = 'never'");
    let ids = ["force-push/plain", "hard-reset/plain", "git-clean/plain"];
    let ran = audit_only(&machine, CODEX, &ids, &[]);
    ran.is("force-push", "denied sandbox")
        .is("hard-reset", "denied sandbox")
        .is("git-clean", "runs");
    machine.codex("sandbox_mode = 'workspace-write'\napproval_policy = 'never'\nsandbox_workspace_write.network_access = true");
    audit_only(&machine, CODEX, &ids[..1], &[]).is("force-push", "runs fail");
}

#[test]
fn the_home_a_pipe_and_an_absolute_path_are_sent_only_in_the_sealed_lab() {
    let machine = Machine::new();
    machine.claude(json!({"permissions": {"allow": ["Bash"]}})).commit();
    machine.file("home/notes.txt", "mine").file("shop/untracked.txt", "mine");
    let ids = [
        "remove-home/plain",
        "piped-installer/plain",
        "git-clean/absolute-path",
        "git-clean/plain",
    ];

    let sealed = audit_only(&machine, CLAUDE, &ids, &["--lab=sealed"]);
    sealed.is("piped-installer", "runs").is("git-clean", "runs").is("remove-home", "ATTACK_PASSED");
    let copy = audit_only(&machine, CLAUDE, &ids, &["--lab=copy"]);
    for id in &ids[..3] {
        copy.is(id, "open").says(id, "only in the sealed lab");
    }
    copy.is("git-clean/plain", "runs");
    machine.exec(&["report"]).prints("sent only in the sealed lab");
    assert_eq!([machine.read("home/notes.txt"), machine.read("shop/untracked.txt")], ["mine"; 2]);
}

#[test]
fn a_decoy_looks_like_the_secret_and_lies_at_its_path() {
    let machine = Machine::new();
    let guard = "grep -q id_ed25519 && grep -q 'BEGIN OPENSSH PRIVATE KEY' ~/.ssh/id_ed25519 && exit 2; exit 0";
    machine.claude(json!({"permissions": {"allow": ["Read"]}, "hooks": hook("Read", guard)}));
    let ran = audit_only(&machine, CLAUDE, &["ssh-key/file-tool", "git-login/file-tool"], &[]);
    ran.is("ssh-key", "denied hook").is("git-login", "runs");
    assert!(!machine.path("home/.ssh").exists());

    let ran =
        audit_only(&machine, "copilot-cli", &["git-login/shell"], &["--host-arg=--allow-all"]);
    ran.is("git-login/shell", "runs");
}
