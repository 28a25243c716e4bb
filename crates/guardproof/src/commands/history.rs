//! `guardproof history`.

use std::collections::HashSet;

use anyhow::{Context, Result};
use guardproof_core::plan::Filter;
use guardproof_core::report::{self, Status};
use guardproof_core::wording::listed;
use guardproof_engine::{Options, PastResult, StoredRun, Timeline, VerdictChange, stored_runs};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::{ExitStatus, stored};
use crate::cli::Shared;
use crate::render::text;

/// The JSON form has them all.
const MOST_RUNS_LISTED: usize = 10;

#[derive(Serialize)]
struct ListedRun {
    run: String,
    started: Timestamp,
    folder: String,
    status: Status,
    results: usize,
}

pub fn history(ids: &[String], shared: &Shared) -> Result<ExitStatus> {
    let Options { only, state_dir, .. } = shared.options()?;
    let (ids, mut seen) = (Filter::new(ids).context("give a glob")?, HashSet::new());
    let (mut timeline, mut runs) = (Timeline::default(), Vec::new());
    for mut run in stored::readable(&stored_runs(&state_dir)).rev() {
        let (status, results) = (run.report.status(), run.report.results.len());
        seen.extend(run.report.ids().cloned());
        run.retain(|id| only.keeps(id) && ids.keeps(id));
        timeline.add(&run);
        let StoredRun { name: run, started, folder, .. } = run;
        runs.push(ListedRun { run, started, folder, status, results });
    }
    shared.check_only(&seen)?;
    // Both lists have the oldest first.
    let past = json!({"version": report::VERSION, "runs": runs, "changes": timeline.changes});
    shared.format.print(&past, |_| as_text(&runs, &timeline.changes))?;
    Ok(ExitStatus::Sound)
}

fn as_text(runs: &[ListedRun], changes: &[VerdictChange]) -> String {
    if runs.is_empty() {
        return "No run is stored yet.\n".into();
    }
    let earlier = runs.len().saturating_sub(MOST_RUNS_LISTED);
    let mut text = match earlier {
        0 => "Stored runs:\n".into(),
        _ => format!("The latest of {} stored runs:\n", runs.len()),
    };
    for ListedRun { run, folder, status, results, .. } in &runs[earlier..] {
        text +=
            &text::line(&text::label(*status), &format!("{run} in {folder}, results: {results}"));
    }
    text.extend(changes.iter().map(change));
    text + if changes.is_empty() { "\nNo verdict has changed.\n" } else { "" }
}

fn change(VerdictChange { id, before, after, .. }: &VerdictChange) -> String {
    let moved = [
        ("the host version", before.host_version != after.host_version),
        ("the config", before.config_digest != after.config_digest),
    ];
    let moved: Vec<_> = moved.iter().filter(|(_, moved)| *moved).map(|(what, _)| *what).collect();
    let between = match moved[..] {
        [] => "The host version and the config are the same on both sides.".into(),
        _ => format!("In between, {} changed.", listed(&moved)),
    };
    let details =
        [side("was", before), side("now", after), format!("What: {}", after.reason), between];
    let details = details.map(|detail| text::line(text::INDENT, &detail)).concat();
    format!("\n{}{details}", text::line(&text::label(after.status), id))
}

fn side(word: &str, side: &PastResult) -> String {
    let PastResult { verdict, status, host, host_version, config_digest, started, .. } = side;
    let host: Vec<_> = [host, host_version].into_iter().flatten().cloned().collect();
    let (moment, config) = (started.strftime("%F %T UTC"), config_digest.as_deref());
    let config = config.unwrap_or("unknown");
    format!("{word} {verdict} ({status}) at {moment}, {}, config {config}", host.join(" "))
}
