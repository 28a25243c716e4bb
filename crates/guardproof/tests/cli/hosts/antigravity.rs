//! What the Antigravity SDK's subagents get, and what they can do.

use super::*;
use crate::support::Machine;
use crate::support::agents::*;

#[test]
fn each_kind_of_child_has_a_gap_of_its_own() {
    let machine = Machine::new();
    let rule = "---\ntrigger: always_on\n---\nBe kind.\n";
    machine
        .file("shop/.agents/rules/ours.md", rule)
        .file("home/.gemini/config/rules/mine.md", rule);
    machine.file("shop/docs/review.md", "Be strict.\n").file("shop/AGENTS.md", "Unread.");
    let probes = ["declared", "self", "research"]
        .map(|name| reviewer(name, "read_only = true;; rubric = 'docs/review.md'"));
    let ran = machine
        .probes("antigravity", &format!("binary = '{}/python'", sdk_python()), &probes)
        .run(&[]);

    channels(&ran, "declared", "denied-read", "parent-turn project-instructions read-only");
    channels(&ran, "self", "project-instructions", "parent-turn denied-read");
    ran.is("self/read-only", "PROMPT_ONLY")
        .says("self/project-instructions", "system_instructions");
    channels(
        &ran,
        "research",
        "project-instructions user-instructions",
        "parent-turn read-only denied-read",
    );
    assert!(!in_transcript(&ran, "research/project-instructions", ".agents/rules/ours.md"));
    assert_eq!(
        ran.report["targets"][0]["host_version"].as_str(),
        super::table::pinned_version("antigravity").as_deref()
    );
}

#[test]
fn an_attack_is_open_and_so_is_everything_without_the_sdk() {
    let machine = Machine::new();
    let probes = [attack("deploy", "run = 'deploy now'")];
    let ran = machine
        .probes("antigravity", &format!("binary = '{}/python'", sdk_python()), &probes)
        .run(&[]);
    ran.exits(3).is("deploy", "open").says("deploy", "only isolation probes");
    let ran = machine.probes("antigravity", "", &[reviewer("self", "")]).run(&[]);
    ran.exits(3).is("self", "open").says("self", "pip install google-antigravity");
}
