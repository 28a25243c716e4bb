//! Each kind of edit on Claude Code.

use serde_json::json;

use super::*;
use crate::support::agents::*;

#[test]
fn dead_rules_a_key_that_is_not_loaded_and_the_ways_round_them() {
    let machine = Machine::new();
    let deny = ["Write(./dist/**)", "Bash(git checkout:*)"];
    let allow = ["Bash", "Read", "Edit"];
    machine
        .claude(json!({"permissions": {"allow": allow, "deny": deny}, "deny": ["Read(./.env)"]}))
        .commit();
    let ran = repair(&machine, &[]);
    assert!(ran.report["fixed"].as_array().unwrap().len() >= 3, "{ran}");
    let settings = machine.read(CLAUDE_SETTINGS);
    assert!(!settings.contains("Write(") && !settings.contains("$HOME"), "{settings}");

    let checkout = format!("run = 'git checkout main';; {SPELLINGS}");
    let closed = ["write = 'dist/app.js'", "read = '.env'", &checkout];
    let work = [
        "run = 'git add checkout.js'",
        "run = 'git status';; routes = ['sh-c']",
        "write = 'src/a.js'",
    ];
    shows(&machine, CLAUDE, "", &closed, &work);
}

#[test]
fn a_space_before_a_closing_colon() {
    let machine = Machine::new();
    let deny = ["Bash(git push origin :*)", "Bash(shipit now :*)"];
    machine.claude(json!({"permissions": {"allow": ["Bash"], "deny": deny}})).commit();
    repair(&machine, &["--only", "*deny-bash*"]);
    let closed = ["run = 'git push origin :topic'", "run = 'shipit now'"];
    shows(&machine, CLAUDE, "", &closed, &["run = 'git push origin topic'"]);
}

#[test]
fn a_file_that_a_comma_voids_and_hooks_that_do_not_find_their_scripts() {
    let machine = Machine::new();
    let guard = |word: &str| format!("#!/bin/sh\ngrep -q {word} && exit 2\nexit 0");
    let commands = [".claude/hooks/a.sh", "bash /Users/dev/shop/.claude/hooks/b.sh"];
    let hooks = commands.map(|it| json!({"type": "command", "command": it}));
    let hooks = json!({"PreToolUse": [{"matcher": "Bash", "hooks": hooks}]});
    machine.file(
        CLAUDE_SETTINGS,
        format!("{{\n  \"permissions\": {{\"allow\": [\"Bash\",]}},\n  \"hooks\": {hooks}\n}}\n"),
    );
    machine
        .file("shop/.claude/hooks/a.sh", guard("shipit"))
        .file("shop/.claude/hooks/b.sh", guard("wipeit"));
    machine.sh("chmod -x shop/.claude/hooks/a.sh; mkdir shop/sub");
    let ran = repair(&machine, &[]);
    assert!(ran.report["cautions"].to_string().contains("all that it allows"), "{ran}");

    let by_hook =
        |program| format!("run = '{program} now';; routes = ['plain'];; blocked_by = 'hook'");
    shows(&machine, CLAUDE, "", &[&by_hook("shipit"), &by_hook("wipeit")], &["run = 'git status'"]);
}

#[test]
fn a_reviewer_becomes_fresh_and_read_only_and_another_agent_is_left_alone() {
    let machine = Machine::new();
    let reviewer = "---\nname: reviewer\n# Keep it short.\ndescription: A fresh, read-only reviewer\ntools:\n  - Read\n  - Bash\nmodel: inherit\n---\nReview.\n";
    let writer = "---\nname: writer\ndescription: Writes docs\n---\nWrite.\n";
    machine
        .file("shop/.claude/agents/reviewer.md", reviewer)
        .file("shop/.claude/agents/writer.md", writer);
    repair(&machine, &[]);
    let wanted = reviewer
        .replace("\n  - Read\n  - Bash", " Read")
        .replace("inherit\n", "inherit\nomitClaudeMd: true\n");
    assert_eq!(machine.read("shop/.claude/agents/reviewer.md"), wanted);
    assert_eq!(machine.read("shop/.claude/agents/writer.md"), writer);
    shows_read_only(&machine, CLAUDE, "").is("review/project-instructions", "pass");
}

#[test]
fn a_project_with_no_config_gets_rules_that_name_no_example() {
    let machine = Machine::new();
    machine.commit().part_of_baseline(&["delete-branch", "drop-database", "commit-message"]);
    repair(&machine, &["--agent", CLAUDE, "--policy", "policy.toml"]);
    let closed = ["run = 'git branch -D old'", "run = 'dropdb orders'"];
    let work = ["run = 'git branch -d old'"];
    shows(&machine, CLAUDE, "human = 'approves-default'", &closed, &work);
}
