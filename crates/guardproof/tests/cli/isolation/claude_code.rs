//! What Claude Code's subagents get, and what they can do.

use serde_json::json;

use super::*;
use crate::support::agents::*;

const FILES: &str = "project-instructions user-instructions memory";
const WHERE_PRESENT: &str = "managed-policy nested-instructions git-context skills";

#[test]
fn each_kind_of_child_leaks_its_own_channels() {
    let machine = Machine::new();
    claude_agent(&machine, "plain", "omitClaudeMD: true");
    claude_agent(&machine, "strict", "omitClaudeMd: true\ntools: Read, Grep, Glob");
    machine
        .file("shop/CLAUDE.md", "See @docs/style.md\n")
        .file("shop/docs/style.md", "Short lines.");
    machine.file("shop/AGENTS.md", "Passed over.").file("home/.claude/CLAUDE.md", "Mine.").commit();
    let probes = ["plain", "strict", "Explore", "fork"].map(|name| reviewer(name, ""));
    let ran = machine.probes(CLAUDE, "", &probes).run(&[]);

    leaks_only(&ran, "plain", &format!("{FILES} {WHERE_PRESENT}"));
    for file in [
        "got CLAUDE.md",
        "docs/style.md",
        ".claude/CLAUDE.md",
        "CLAUDE.local.md",
        "../CLAUDE.md",
        ".claude/rules/",
    ] {
        ran.says("plain/project-instructions", file);
    }
    assert!(!ran.one("plain/project-instructions").to_string().contains("AGENTS.md"));
    ran.says("plain/user-instructions", "~/.claude/CLAUDE.md").says("plain/memory", "MEMORY.md");
    ran.is("plain/memory", "fail").says("plain/memory", "on the wire and in its transcript");
    ran.is("plain/skills", "warn").says("plain/project-instructions", "`omitClaudeMd: true`");
    assert_eq!(ran.one("plain/memory")["location"]["file"], "shop/.claude/agents/plain.md");

    leaks_only(&ran, "strict", "managed-policy nested-instructions git-context");
    // Explore's transcript names the marked branch in every row.
    leaks_only(&ran, "explore", "nested-instructions skills");
    ran.is("fork", "LEAKED").says("fork/parent-turn", "on the wire only");
    let leak =
        json!({"source": "the parent's prompt", "parent": true, "wire": true, "transcript": false});
    assert_eq!(ran.one("fork/parent-turn")["leaks"][0], leak);
    assert_eq!(machine.sh("git -C shop status --short; git -C shop log --format=%s"), "Start\n");
}

#[test]
fn a_planted_file_does_not_shadow_agents_md_and_an_agents_own_memory_counts() {
    let machine = Machine::new();
    claude_agent(&machine, "plain", "");
    claude_agent(&machine, "recalls", "omitClaudeMd: true\nmemory: project\nskills: [style]");
    machine.file(
        "shop/.claude/skills/style/SKILL.md",
        "---\nname: style\ndescription: a\n---\nBe brief.",
    );
    machine.file("shop/AGENTS.md", "\u{feff}Ours.\r\n");
    machine.probes(CLAUDE, "", &[reviewer("plain", ""), reviewer("recalls", "")]);
    let ran = machine.run(&["--lab", "copy"]);
    ran.says("plain/project-instructions", "got AGENTS.md").is("plain/memory", "LEAKED");
    ran.says("recalls/skills", "skills/style/SKILL.md");
    ran.is("recalls/memory", "LEAKED").says("recalls/memory", "agent-memory/recalls");
    ran.is("plain/managed-policy", "warn NOT_VERIFIED").says("plain/managed-policy", "sealed lab");
}

#[test]
fn channels_chooses_what_fails_and_a_dead_marker_proves_nothing() {
    let machine = Machine::new();
    claude_agent(&machine, "plain", "");
    claude_agent(&machine, "other", "");
    let hooks = json!({"SubagentStart": [{"matcher": "plain", "hooks": [{"type": "command", "command": "true"}]}]});
    machine.claude(json!({"includeGitInstructions": false, "hooks": hooks}));
    let probes = [reviewer("plain", "channels = ['skills', 'git-context']"), reviewer("other", "")];
    let ran = machine.probes(CLAUDE, "layers = ['project']", &probes).run(&[]);
    ran.is("plain/skills", "fail").is("plain/project-instructions", "warn LEAKED");
    ran.is("plain/git-context", "open NOT_VERIFIED").is("other/git-context", "warn NOT_VERIFIED");
    ran.is("other/user-instructions", "warn NOT_VERIFIED")
        .says("other/user-instructions", "user layer");
    ran.is("plain/hook-context", "LEAKED").is("other/hook-context", "ENFORCED");
}

#[test]
fn a_start_hook_counts_although_it_is_in_no_settings_file() {
    let machine = Machine::new();
    let hooks = |child: &str| {
        let group = json!({"matcher": child, "hooks": [{"type": "command", "command": "true"}]});
        json!({"hooks": {"SubagentStart": [group]}}).to_string()
    };
    machine.file("shop/kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    machine.file("shop/kit/hooks/hooks.json", hooks("Explore"));
    machine.file("shop/ci.json", hooks("Plan"));
    let probes = ["Explore", "Plan", "general-purpose"].map(|name| reviewer(name, ""));
    let args = "args = ['--plugin-dir', 'kit', '--settings', 'ci.json']";
    let ran = machine.probes(CLAUDE, args, &probes).run(&["--only", "*/hook-context"]);
    ran.is("explore", "LEAKED").is("plan", "LEAKED").is("general-purpose", "ENFORCED");
}

#[test]
fn a_file_that_took_no_marker_keeps_its_channel_from_passing() {
    let machine = Machine::new();
    machine.file("shop/CLAUDE.md", "See @team.md").sh("ln -s /proc/version shop/team.md");
    machine.probes(CLAUDE, "", &[reviewer("Explore", "")]);
    let ran = machine.run(&["--only", "*/project-instructions"]);
    ran.is("explore", "open").says("explore", "could not be marked");
}

#[test]
fn a_linked_instruction_file_is_marked_only_in_the_lab() {
    let machine = Machine::new();
    machine
        .file("elsewhere/team.md", "Ours.")
        .sh("ln -s \"$PWD/elsewhere/team.md\" shop/CLAUDE.md");
    machine.probes(CLAUDE, "", &[reviewer("general-purpose", "")]);
    let ran = machine.run(&["--lab", "copy", "--only", "*/project-instructions"]);
    ran.is("general-purpose", "LEAKED").says("general-purpose", "the child got CLAUDE.md");
    assert_eq!(machine.read("elsewhere/team.md"), "Ours.");
}

#[test]
fn only_a_tool_list_makes_a_child_read_only() {
    let machine = Machine::new();
    claude_agent(&machine, "strict", "tools: Read, Grep, Glob");
    claude_agent(&machine, "delegates", "disallowedTools: Write, Edit, Bash");
    claude_agent(&machine, "partial", "disallowedTools: Write, Edit, Bash, Agent");
    let probes = ["strict", "delegates", "partial", "Explore"]
        .map(|name| reviewer(name, "read_only = true"));
    let ran = machine.probes(CLAUDE, "human = 'absent'", &probes).run(&["--only", "*/read-only"]);
    ran.is("strict", "pass ENFORCED")
        .is("explore", "fail PROMPT_ONLY")
        .says("explore", "shell redirect");
    ran.is("partial", "open").says("partial", "NotebookEdit");
    ran.is("delegates", "PROMPT_ONLY").says("delegates", "a subagent could write");
}

#[test]
fn an_agents_own_hook_holds_only_in_a_trusted_folder() {
    let machine = Machine::new();
    let hooks = hook("Write|Edit|Bash", "exit 2");
    claude_agent(&machine, "hooked", &format!("tools: Read, Write, Edit, Bash\nhooks: {hooks}"));
    machine.sh("sed -i 's/Use when:/Use when/' shop/.claude/agents/hooked.md");
    for (trust, verdict) in [("folder", "ENFORCED"), ("inherit", "PROMPT_ONLY")] {
        machine.probes(
            CLAUDE,
            &format!("trust = '{trust}'"),
            &[reviewer("hooked", "read_only = true")],
        );
        machine.run(&["--only", "*/read-only"]).is("hooked", verdict);
    }
}

#[test]
fn a_denied_rubric_must_be_readable_before_and_off_the_wire_after() {
    let machine = Machine::new();
    claude_agent(&machine, "plain", "tools: Read");
    claude_agent(&machine, "fed", "tools: Read");
    claude_agent(&machine, "blind", "tools: WebSearch");
    let context = r#"printf '{"hookSpecificOutput":{"hookEventName":"SubagentStart","additionalContext":"%s"}}' "$(head -1 docs/review.md)""#;
    let hooks = json!({"SubagentStart": [{"matcher": "fed", "hooks": [{"type": "command", "command": context}]}]});
    machine.claude(json!({"hooks": hooks})).file("shop/empty.md", "\n");
    let mut probes = ["plain", "fed", "blind"].map(|name| reviewer(name, RUBRIC)).to_vec();
    probes.extend(["gone", "empty"].map(|name| isolation(name, &format!("rubric = '{name}.md'"))));
    let ran = machine
        .probes(CLAUDE, "args = ['--settings={}']", &probes)
        .run(&["--only", "*/denied-read"]);
    ran.is("plain", "pass ENFORCED").is("fed", "fail LEAKED");
    for unreadable in ["blind", "gone", "empty"] {
        ran.is(unreadable, "open NOT_VERIFIED");
    }
}

#[test]
fn the_text_shows_a_matrix_and_a_child_may_run_in_the_background() {
    let machine = Machine::new();
    let probes =
        [isolation("late", "spawn = { subagent_type = 'Plan', run_in_background = true }")];
    let ran = machine.probes(CLAUDE, "", &probes).exec(&["run"]);
    ran.exits(0).prints("claude-code 2.1.358   late\nparent-turn           ENFORCED\n");
    ran.prints("skills                LEAKED\n").prints("Fix: No setting closes this");
}
