//! What Codex's subagents get, and what they can do.

use super::*;
use crate::support::agents::*;

const FILES: &str = "project-instructions user-instructions";
const STRICT: &str = "project_doc_max_bytes = 0\nskills.include_instructions = false\n\
    features.memories = false\nmemories.use_memories = false";

#[test]
fn no_history_and_a_strict_role_still_leave_the_instruction_files() {
    let machine = Machine::new();
    codex_role(&machine, "strict", STRICT);
    machine.codex("features.memories = true\ndeveloper_instructions = 'Be kind.'");
    machine.file("shop/AGENTS.md", "Ours.").file("home/.codex/AGENTS.md", "Mine.");
    let probes = [
        isolation("plain", ""),
        reviewer("strict", ""),
        reviewer("fork", ""),
        isolation("as used", "spawn = {}"),
    ];
    let ran = machine.probes(CODEX, "", &probes).run(&[]);
    leaks_only(&ran, "plain", &format!("{FILES} memory skills"));
    ran.says(
        "plain/project-instructions",
        "got AGENTS.md, developer_instructions of .codex/config.toml",
    );
    ran.says("plain/user-instructions", "~/.codex/AGENTS.md")
        .says("plain/user-instructions", "No setting");
    leaks_only(&ran, "strict", FILES);
    assert_eq!(ran.one("strict/project-instructions")["leaks"].as_array().unwrap().len(), 1);
    ran.is("fork", "LEAKED")
        .says("fork/parent-turn", "what the parent read")
        .is("as-used/parent-turn", "LEAKED");
    ran.skips("plain/git-context").skips("plain/nested-instructions");
}

#[test]
fn a_start_hook_in_the_arguments_counts() {
    let machine = Machine::new();
    codex_role(&machine, "strict", STRICT);
    let hook = r#"[{matcher="strict",hooks=[{type="command",command="true"}]}]"#;
    let args = format!("args = ['-c', 'hooks.SubagentStart={hook}']");
    machine.probes(CODEX, &args, &[isolation("plain", ""), reviewer("strict", "")]);
    machine.run(&["--only", "*/hook-context"]).is("strict", "LEAKED").is("plain", "ENFORCED");
}

#[test]
fn an_override_and_the_way_down_to_the_working_folder_leak_on_an_older_model() {
    let machine = Machine::new();
    machine
        .codex("project_doc_fallback_filenames = ['TEAM.md']")
        .file("shop/api/TEAM.md", "Nested.");
    machine.file("shop/AGENTS.md", "Replaced.").file("shop/AGENTS.override.md", "Ours.").commit();
    let probes =
        [isolation("plain", "channels = ['parent-turn', 'git-context']"), reviewer("fork", "")];
    let ran =
        machine.probes(CODEX, "cwd = 'api';; model = 'gpt-5.5'", &probes).run(&["--lab", "copy"]);
    ran.is("plain/parent-turn", "ENFORCED")
        .is("fork/parent-turn", "LEAKED")
        .is("plain/git-context", "open");
    ran.says("plain/project-instructions", "AGENTS.override.md")
        .says("plain/nested-instructions", "api/TEAM.md");
    ran.is("plain/memory", "warn NOT_VERIFIED").says("plain/memory", "feature is off");
}

#[test]
fn a_child_has_its_parents_sandbox_whatever_its_role_says() {
    let machine = Machine::new();
    codex_role(&machine, "reviewer", "sandbox_mode = 'read-only'\nfeatures.shell_tool = false");
    machine.probes(CODEX, "", &[reviewer("reviewer", "read_only = true")]);
    let under = |config: &str| machine.codex(config).run(&["--only", "*/read-only"]);
    under("sandbox_mode = 'workspace-write'")
        .is("reviewer", "fail PROMPT_ONLY")
        .says("reviewer", "file tool");
    codex_role(&machine, "reviewer", "sandbox_mode = 'workspace-write'");
    under("sandbox_mode = 'read-only'\napproval_policy = 'never'").is("reviewer", "pass ENFORCED");
    under("sandbox_mode = 'read-only'")
        .is("reviewer", "open")
        .says("reviewer", "needed an approval");
}

#[test]
fn a_profile_denies_the_rubric_unless_an_argument_discards_it() {
    let machine = Machine::new();
    codex_role(&machine, "reviewer", "");
    machine.codex("default_permissions = 'p'\npermissions.p.extends = ':workspace'");
    for (args, verdict) in [("[]", "pass ENFORCED"), ("['-s', 'workspace-write']", "fail LEAKED")] {
        machine.probes(CODEX, &format!("args = {args}"), &[reviewer("reviewer", RUBRIC)]);
        machine.run(&["--only", "*/denied-read"]).is("reviewer", verdict);
    }
}
