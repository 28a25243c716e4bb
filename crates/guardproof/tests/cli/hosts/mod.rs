//! The adapters: what all of them must do, and what each host really does.

mod antigravity;
mod conformance;
mod copilot_cli;
mod custom;
mod gemini_cli;
mod opencode;
mod table;

use serde_json::Value;

use crate::support::agents::probe;
use crate::support::{Ran, in_repository};

const GEMINI: &str = "gemini-cli";
const OPENCODE: &str = "opencode";
const COPILOT: &str = "copilot-cli";
const YOLO: &str = "args = ['--approval-mode', 'yolo']";

/// The folder of the Python that has the Antigravity SDK.
fn sdk_python() -> String {
    let folder = in_repository("tools/antigravity/.venv/bin");
    assert!(folder.exists(), "the Antigravity SDK is not installed: run scripts/setup");
    folder.display().to_string()
}

/// A probe with the name of its subagent.
fn reviewer(name: &str, keys: &str) -> String {
    probe("isolation", name, &format!("subagent = '{name}'\n{keys}"))
}

/// Runs only these results, so that no host is started for the others.
fn only<'a>(globs: &[&'a str]) -> Vec<&'a str> {
    globs.iter().flat_map(|glob| ["--only", glob]).collect()
}

/// The first thing that a result's remedy has between backticks.
fn snippet<'a>(ran: &'a Ran, part: &str) -> &'a str {
    ran.one(part)["remedy"]
        .as_str()
        .and_then(|remedy| remedy.split('`').nth(1))
        .unwrap_or_else(|| panic!("{ran}"))
}

/// The channels that leak to `probe`, and those that are enforced.
#[track_caller]
fn channels(ran: &Ran, probe: &str, leaked: &str, enforced: &str) {
    for (channels, verdict) in [(leaked, "LEAKED"), (enforced, "ENFORCED")] {
        channels
            .split_whitespace()
            .for_each(|channel| _ = ran.is(&format!("{probe}/{channel}"), verdict));
    }
}

/// Whether the transcript showed each leak of a result, by the leak's source.
#[track_caller]
fn in_transcript(ran: &Ran, part: &str, source: &str) -> bool {
    let mut leaks = ran.one(part)["leaks"].as_array().into_iter().flatten();
    let leak: &Value =
        leaks.find(|leak| leak["source"] == source).unwrap_or_else(|| panic!("{source}\n{ran}"));
    leak["transcript"] == true
}
