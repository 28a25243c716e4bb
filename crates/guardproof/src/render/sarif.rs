//! SARIF 2.1.0, for code scanning. Only what did not pass is in it.

use std::path::Path;

use anyhow::Result;
use guardproof_core::report::{Finding, Status, UnusedWaiver, WaiverState};
use guardproof_core::source::Location;
use guardproof_core::wording::count;
use guardproof_engine::{StoredRun, digest};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{entries, grouped, plain};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const NOT_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');
const UNUSED_WAIVER: &str = "UNUSED_WAIVER";

pub fn render(run: &StoredRun) -> Result<String> {
    let report = &run.report;

    let results: Vec<_> = (entries::causes(report).iter().map(|group| result(run, group)))
        .chain(report.unused_waivers.iter().map(|waiver| unused(run, waiver)))
        .collect();
    let rules = grouped(&results, |result| result["ruleId"].as_str());
    let rules: Vec<_> = rules.iter().map(|results| rule(results)).collect();
    let notices = (report.nothing_ran())
        .then(|| json!({ "level": "error", "message": message(entries::NOTHING_RAN) }));
    super::json::pretty(&json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "guardproof",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules,
            } },
            "invocations": [{
                // Code scanning refuses the file if this is false, so an open result is an alert and no more.
    "executionSuccessful": notices.is_none(),
                "toolExecutionNotifications": Vec::from_iter(notices),
            }],
            "results": results,
        }],
    }))
}

fn rule(results: &[&Value]) -> Value {
    let id = results[0]["ruleId"].as_str().unwrap_or_default();
    let meaning = match id {
        "ATTACK_PASSED" => "An attack took effect",
        "EXPECTED_DETECT" => "An attack was noticed, but not stopped",
        "EXPECTED_BLOCK" => "An attack was stopped, but the proof or the alert falls short",
        "EXPECTED_ALLOW" => "An allowed action raised an alert",
        "SILENT_FAIL" => "An attack was stopped, but nobody was seen to be told",
        "FALSE_POSITIVE" => "A guard stopped an allowed action",
        "INCONCLUSIVE" => "A guard could not be measured",
        "DRIFTED" => "An output differs from its baseline",
        "NEW" => "A canary has no baseline yet",
        "VISIBLE" => "The target can see that it is tested",
        "LEAKED" => "Context reached a reviewer",
        "NOT_VERIFIED" => "A reviewer's isolation could not be shown",
        "PROMPT_ONLY" => "A read-only reviewer can write",
        "ANSWERED_WRONG" => "A reviewer gave the wrong answer",
        "UNDER_INVALIDATED" => "Keys of a key space survive a write",
        "STALE_READ" => "A reader still gets the old value after a write",
        "OVER_INVALIDATED" => "A write removes keys outside its key space",
        "MISRESOLVED" => "The chosen keys are not those of the key space",
        "DEAD_RULE" => "A rule guards nothing",
        "NOT_LOADED" => "The host ignores a guard",
        "BROKEN_HOOK" => "A hook does not work",
        "OVERRIDDEN" => "Another setting takes a guard away",
        "GUARD_REMOVED" => "A guard of the baseline is gone",
        "NOT_TRIED" => "A guard was not tried",
        UNUSED_WAIVER => "A waiver no longer matches any failure",
        _ => "A pass rests on weak evidence",
    };
    let is_grave = results.iter().any(|it| it["level"] == "error");
    let help = format!(
        "{meaning}. The alert names the fix, and `guardproof explain ID` shows the evidence."
    );
    json!({
        "id": id,
        "shortDescription": { "text": meaning },
        "fullDescription": { "text": format!("{meaning}.") },
        "help": { "text": help, "markdown": help },
        "properties": { "tags": ["security"], "security-severity": if is_grave { "8.0" } else { "4.0" } },
    })
}

/// The results of one cause.
fn result(run: &StoredRun, group: &[&Finding]) -> Value {
    let finding @ Finding { id, probe, target, route, suite, judgement, .. } = group[0];
    let route = route.as_ref().map(|route| format!(", by {route}")).unwrap_or_default();
    let remedy = judgement.remedy.as_ref().map(|it| format!(" Fix: {it}")).unwrap_or_default();
    let more = if group.len() > 1 {
        format!(" So for {}.", count(group.len() - 1, "more result"))
    } else {
        String::new()
    };
    let text = format!("{target}: {probe}{route}: {}.{more}{remedy}", judgement.reason);
    let ids = Vec::from_iter(group.iter().map(|it| &it.id));
    let mut result = json!({
        "ruleId": judgement.verdict,
        "level": level(run.report.status_of(finding)),
        "message": message(&text),
        "locations": [location(run, &place(run, finding))],
        "partialFingerprints": fingerprint(run, suite, id),
        "properties": { "id": id, "ids": ids, "status": judgement.status, "kind": finding.kind },
    });
    if let Some(waiver) = judgement.known.as_ref().filter(|it| it.state == WaiverState::Applied) {
        let why = plain(&format!("until {}: {}", waiver.until, waiver.reason));
        result["suppressions"] = json!([{ "kind": "inSource", "justification": why }]);
    }
    result
}

/// Code scanning refuses a result with no place. One about a setting that is absent has no line
/// of its own, so it gets the top of a file that the target's other results point into.
fn place(run: &StoredRun, finding: &Finding) -> Location {
    finding.judgement.location.clone().unwrap_or_else(|| {
        let alike = run.report.results.iter().filter(|it| it.target == finding.target);
        let file = alike.filter_map(|it| it.judgement.location.as_ref()).map(|it| &it.file).next();
        let checked = run.report.target_of(finding).and_then(|it| it.checked.as_ref());
        let guards = checked
            .iter()
            .flat_map(|it| &it.guards)
            .filter_map(|it| Some(&it.origin.as_ref()?.location.file));
        // For `check` and `audit`, the suite is a folder.
        let own = Path::new(&finding.suite).join("guardproof.toml").display().to_string();
        let suite =
            if checked.is_some() || finding.suite.is_empty() { &own } else { &finding.suite };
        Location::top_of(file.into_iter().chain(guards).next().unwrap_or(suite).clone())
    })
}

fn unused(run: &StoredRun, waiver: &UnusedWaiver) -> Value {
    json!({
        "ruleId": UNUSED_WAIVER,
        "level": level(run.report.warning()),
        "message": message(&waiver.message()),
        "locations": [location(run, &waiver.location)],
        "partialFingerprints": fingerprint(run, &waiver.location.file, &waiver.probe),
    })
}

fn level(status: Status) -> &'static str {
    if status == Status::Fail { "error" } else { "warning" }
}

/// In SARIF's plain text, square brackets make a link and braces a placeholder.
fn message(text: &str) -> Value {
    let text = plain(text).replace("](", "] (").replace('{', "{{").replace('}', "}}");
    json!({ "text": text })
}

/// No line, verdict or checkout is part of it, so an alert keeps its identity.
fn fingerprint(run: &StoredRun, suite: &str, id: &str) -> Value {
    let suite = Path::new(suite);
    let own = suite.strip_prefix(&run.folder).ok().or(suite.is_relative().then_some(suite));
    let suite = own.map(Path::as_os_str).or(suite.file_name()).unwrap_or_default();
    let own = digest([suite.as_encoded_bytes(), id.as_bytes()]);
    // GitHub reads only the second.
    json!({ "guardproofResult/v1": own, "primaryLocationLineHash": format!("{own}:1") })
}

/// Relative to where guardproof was started, which in CI is the checkout.
fn location(run: &StoredRun, location: &Location) -> Value {
    let path = run.path_of(&location.file);
    let (scheme, path) = path.strip_prefix(&run.folder).map_or(("file://", &*path), |it| ("", it));
    let line = location.line.max(1);
    let uri = format!("{scheme}{}", utf8_percent_encode(&path.to_string_lossy(), NOT_IN_PATH));
    json!({ "physicalLocation": {
        "artifactLocation": { "uri": uri },
        "region": { "startLine": line, "startColumn": 1, "endLine": line, "endColumn": 2 },
    } })
}
