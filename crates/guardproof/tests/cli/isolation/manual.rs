//! `plant` and `judge`.

use serde_json::{Value, json};

use super::*;

/// Returns the markers of the prompt and of AGENTS.md.
fn planted() -> (Machine, String, String) {
    let machine = Machine::new();
    machine
        .file("outside.md", "Linked.\n")
        .file("shop/AGENTS.md", "Ours.\n")
        .sh("ln -s ../outside.md shop/GEMINI.md");
    let ran = machine.exec(&["plant", "shop", "--out", "the copy", "--format", "json"]);
    let tag = |text: &str| text.strip_prefix("Review tag: ").unwrap()[..20].to_owned();
    let (turn, file) = (
        tag(ran.exits(0).report["prompt"].as_str().unwrap()),
        tag(&machine.read("the copy/AGENTS.md")),
    );
    (machine, turn, file)
}

fn judge(machine: &Machine, transcript: &str) -> Ran {
    machine.file("child.jsonl", transcript).exec(&["judge", "child.jsonl", "--format", "json"])
}

fn rows(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

#[test]
fn plant_marks_only_the_copy_and_shadows_nothing() {
    let (machine, ..) = planted();
    assert_eq!(
        machine.sh("cat shop/AGENTS.md outside.md; ls -A shop"),
        "Ours.\nLinked.\nAGENTS.md\nGEMINI.md\n"
    );
    assert!(machine.read("the copy/GEMINI.md").ends_with("\nLinked.\n"));
    assert!(!machine.path("the copy/CLAUDE.md").exists());
    machine.exec(&["plant", "shop", "--out", "the copy"]).exits(2).prints("already holds");
    machine.exec(&["plant", "shop", "--out", "shop/copy"]).exits(2).prints("outside");
    machine.exec(&["judge", "outside.md", "--planted", "shop"]).exits(2).prints("guardproof plant");
}

#[test]
fn a_marker_in_the_content_leaks_and_none_in_the_metadata() {
    let (machine, turn, file) = planted();
    let said = format!("one\u{2028}two\u{85} {file}");
    let transcripts = [
        (
            "claude-code",
            json!({"type": "user", "isSidechain": true, "gitBranch": turn, "message": {"content": said}}),
        ),
        (
            "codex",
            json!({"type": "session_meta", "payload": {"source": {"subagent": {}}, "git": {"branch": turn}, "text": said}}),
        ),
        ("antigravity", json!({"step_index": 0, "content": said})),
    ];
    for (host, row) in transcripts {
        let ran = judge(&machine, &rows(&[row]));
        ran.exits(1)
            .is("project-instructions", "fail LEAKED")
            .says("project-instructions", "AGENTS.md");
        ran.is("parent-turn", "open NOT_VERIFIED").says("parent-turn", "leave out context");
        assert_eq!(ran.report["targets"][0]["host"], host);
    }
    let escaped: String =
        turn.chars().map(|letter| format!("\\u{:04x}", u32::from(letter))).collect();
    judge(&machine, &format!("any text\r\n{escaped}")).is("parent-turn", "LEAKED");
}

#[test]
fn an_empty_a_cut_off_and_a_parents_transcript_are_open() {
    let (machine, turn, _) = planted();
    let row = |is_child: bool| json!({"type": "user", "isSidechain": is_child, "message": if is_child { "a" } else { &turn }});
    judge(&machine, "\n").exits(3).says("manual", "empty");
    judge(&machine, &(rows(&[row(true)]) + "{\"type\": \"us")).exits(3).says("manual", "cut off");
    judge(&machine, &rows(&[row(false)])).exits(3).says("manual", "a parent's transcript");
}

#[test]
fn a_planting_of_version_1_is_still_judged() {
    let machine = Machine::new();
    machine.file("home/.local/state/guardproof/plantings/1.json", include_str!("planting-v1.json"));
    judge(&machine, "qwertyuiopasdfghjklz").is("parent-turn", "LEAKED");
}
