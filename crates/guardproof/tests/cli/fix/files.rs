//! What the patch and `--write` do to files.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;
use crate::support::agents::*;

const DEAD: &str = "{\n\t\"permissions\": {\n\t\t\"deny\": [\"Shell(ship:*)\"]\n\t}\n}";
const ONLY: &str = "--only=*/deny-shell*";

#[test]
fn a_byte_order_mark_line_ends_and_rights_are_kept_by_the_patch_and_by_the_write() {
    let machine = Machine::new();
    let saved = format!("\u{feff}{}", DEAD.replace('\n', "\r\n"));
    let (wanted, file) = (saved.replace("Shell(", "Bash("), machine.path(CLAUDE_SETTINGS));

    let printed = machine.file(CLAUDE_SETTINGS, &saved).exec(&["fix", "shop", ONLY]);
    printed.exits(0).prints("--write applies it");
    assert_eq!(machine.read(CLAUDE_SETTINGS), saved);
    machine.file("fix.patch", &printed.stdout).sh("cd shop; git apply ../fix.patch");
    assert_eq!(machine.read(CLAUDE_SETTINGS), wanted);

    machine.file(CLAUDE_SETTINGS, &saved).sh(&format!("chmod 660 {CLAUDE_SETTINGS}"));
    fix(&machine, &[ONLY, "--write"]).exits(0);
    assert_eq!(machine.read(CLAUDE_SETTINGS), wanted);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o660);
    assert_eq!(fs::read_dir(file.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn no_file_outside_the_project_is_changed() {
    let machine = Machine::new();
    machine
        .file("home/.claude/settings.json", DEAD)
        .file("team.json", DEAD.replace("ship", "wipe"));
    machine.sh("mkdir shop/.claude; ln -s ../../team.json shop/.claude/settings.json");
    let ran = fix(&machine, &["--layers=project,user", "--agent", CLAUDE, "--write"]);
    assert_eq!(patch(ran.exits(1)), "");
    assert!(
        ran.report["left"].to_string().contains("team.json is no file of the project's own"),
        "{ran}"
    );
    assert_eq!(machine.read("home/.claude/settings.json"), DEAD);
    assert!(machine.read("team.json").contains("Shell("));
}

#[test]
fn a_file_that_changes_during_the_run_is_not_written() {
    let machine = Machine::new();
    let mut command =
        machine.file(CLAUDE_SETTINGS, DEAD).guardproof(&["fix", "shop", ONLY, "--write", "-v"]);
    let mut running = command.stderr(std::process::Stdio::piped()).spawn().unwrap();
    let mut log = running.stderr.take().unwrap();
    std::io::Read::read_exact(&mut log, &mut [0]).unwrap();
    machine.file(CLAUDE_SETTINGS, format!("{DEAD}\n"));
    assert!(std::io::read_to_string(log).unwrap().contains("changed during the run"));
    assert_eq!(running.wait().unwrap().code(), Some(2));
    assert_eq!(machine.read(CLAUDE_SETTINGS), format!("{DEAD}\n"));
}

#[test]
fn a_secret_beside_a_change_is_not_shown() {
    let machine = Machine::new();
    let settings =
        json!({"env": {"API_TOKEN": REAL_SECRET}, "permissions": {"deny": ["Shell(ship:*)"]}});
    let ran = fix(machine.file(CLAUDE_SETTINGS, &settings), &[ONLY, "--write"]);
    assert!(!ran.exits(0).prints("only --write can apply").stdout.contains(REAL_SECRET));
    assert_eq!(machine.read(CLAUDE_SETTINGS), settings.to_string().replace("Shell(", "Bash("));
}
