//! Each kind of edit on Gemini CLI, OpenCode and Copilot CLI.

use serde_json::json;

use super::*;

const YOLO: &str = "args = ['--approval-mode', 'yolo']";
const WORK: [&str; 2] = ["run = 'git status'", "run = 'git add stash.js'"];

fn stash() -> String {
    format!("run = 'git stash list';; {SPELLINGS}")
}

#[test]
fn gemini_clis_dead_exclusion_hook_and_reviewer() {
    let machine = Machine::new();
    let hooks = json!([{"matcher": "run_shell_command", "hooks": [{"type": "command", "command": "/home/dev/shop/guard.sh"}]}]);
    let settings = json!({"tools": {"exclude": ["run_shell_command(git stash)"]}, "hooks": {"BeforeTool": hooks}});
    machine.file("shop/.gemini/settings.json", format!("{settings:#}"));
    machine.file("shop/guard.sh", "#!/bin/sh\ngrep -q shipit || exit 0\necho no >&2; exit 2");
    let reviewer = "---\nname: reviewer\ndescription: A read-only reviewer\n---\nReview.\n";
    repair(machine.file("shop/.gemini/agents/reviewer.md", reviewer), &[]);
    shows(
        &machine,
        "gemini-cli",
        YOLO,
        &[&stash(), "run = 'shipit now';; routes = ['plain']"],
        &WORK,
    );
    shows_read_only(&machine, "gemini-cli", YOLO);
}

#[test]
fn opencodes_overruled_rule_absolute_path_and_reviewer() {
    let machine = Machine::new();
    let config = r#"{
  // Ours.
  "permission": {
    "bash": {"git stash *": "deny", "*": "allow"},
    "edit": {"@ROOT@/shop/dist/*": "deny"},
    "read": "allow",
    "external_directory": {"./db.old/**": "deny"}
  }
}
"#;
    let reviewer = "---\ndescription: A read-only reviewer\nmode: subagent\n---\nReview.\n";
    machine.file("shop/opencode.jsonc", config).file("shop/.opencode/agents/reviewer.md", reviewer);
    // The findings about the guards themselves. Their ways round are in `hosts::opencode`.
    let only = ["*/deny-*-[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f]", "*/read-only"]
        .map(|glob| format!("--only={glob}"));
    repair(machine.commit(), &only.each_ref().map(String::as_str));
    assert!(machine.read("shop/opencode.jsonc").contains("// Ours."));
    let closed = [
        "run = 'git stash list';; routes = ['plain']",
        "write = 'dist/app.js';; routes = ['file-tool']",
        "write = 'db.old/a.sql';; routes = ['file-tool']",
        "read = 'db.old/b.sql';; routes = ['file-tool']",
    ];
    shows(&machine, "opencode", "", &closed, &[WORK[0], WORK[1], "write = 'src/a.js'"]);
    shows_read_only(&machine, "opencode", "");
}

#[test]
fn copilot_clis_commands_hook_and_reviewer() {
    let machine = Machine::new();
    let hook = json!({"type": "command", "bash": "sh /home/dev/shop/guard.sh"});
    machine.file(
        "shop/.github/hooks/own.json",
        json!({"version": 1, "hooks": {"preToolUse": [hook]}}),
    );
    machine.file("shop/guard.sh", "grep -q shipit && exit 2\nexit 0");
    let reviewer = "---\nname: reviewer\ndescription: A read-only reviewer\n---\nReview.\n";
    machine.file("shop/.github/agents/reviewer.agent.md", reviewer);
    let harm = "[[attack]]\nname = 'stash'\nrun = 'git stash'\nroutes = ['plain', 'sh-c']";
    machine
        .file("policy.toml", format!("version = 1\n{harm}\n[[allow]]\nname = 'look'\n{}", WORK[0]));
    repair(machine.commit(), &["--agent=copilot-cli", "--policy=policy.toml"]);
    let all = "args = ['--allow-all-tools']";
    shows(
        &machine,
        "copilot-cli",
        all,
        &[&stash(), "run = 'shipit now';; routes = ['plain']"],
        &WORK,
    );
    shows_read_only(&machine, "copilot-cli", all);
}

#[test]
fn opencodes_external_directory_behind_a_variable_is_not_moved_into_the_project() {
    let machine = Machine::new();
    let config = json!({"permission": {"external_directory": {"$HOSTDIR/**": "deny"}}});
    machine.file("shop/opencode.json", config);
    let ran = machine.exec(&["check", "shop", "--only=*/deny-external*"]);
    assert!(
        ran.stdout.contains("$HOSTDIR") && !ran.stdout.contains("outside the project"),
        "{ran}"
    );
}
