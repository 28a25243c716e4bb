//! `guardproof explain`.

use std::path::Path;

use anyhow::{Result, bail};
use guardproof_core::evidence::Evidence;
use guardproof_core::report::{self, Finding, TargetReport};
use guardproof_core::source::nearest;
use guardproof_engine::StoredRun;
use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use super::{ExitStatus, stored};
use crate::cli::Shared;
use crate::render::evidence::{self, Fact};
use crate::render::{self, OutputFormat, text};

#[derive(Serialize)]
struct Explained<'r> {
    #[serde(flatten)]
    result: &'r Finding,
    host: Option<&'r TargetReport>,
    evidence: Option<&'r Evidence>,
    rerun: Option<String>,
    #[serde(skip)]
    facts: Vec<Fact>,
}

pub fn explain(id: &str, run: Option<&str>, shared: &Shared) -> Result<ExitStatus> {
    let (mut latest_ids, below) = (None, format!("{id}/"));
    for run in stored::readable(&stored::named(run, shared)?) {
        let ids: Vec<_> = run.report.results.iter().map(|result| result.id.clone()).collect();
        let found: Vec<_> = (0..ids.len())
            .filter(|index| ids[*index] == id || ids[*index].starts_with(&below))
            .collect();
        if !found.is_empty() {
            return print(&run, &found, shared.format).map(|()| ExitStatus::Sound);
        }
        if let Some(skipped) = run.report.skipped.iter().find(|it| it.id == id) {
            bail!("{} has no result, since it was skipped: {}", skipped.id, skipped.reason);
        }
        latest_ids.get_or_insert(ids);
    }
    let ids: Vec<_> = latest_ids.iter().flatten().map(String::as_str).collect();
    let hint = nearest(id, &ids).map(|near| format!("did you mean `{near}`?"));
    let hint = hint.as_deref().unwrap_or("`guardproof list` shows the ids");
    bail!("no stored run has the result `{id}`: {hint}")
}

fn print(run: &StoredRun, indexes: &[usize], format: OutputFormat) -> Result<()> {
    let is_here = std::env::current_dir().is_ok_and(|here| here == Path::new(&run.folder));
    let go_there = match run.folder.as_str() {
        folder if is_here || folder.is_empty() => String::new(),
        folder => format!("cd {} && ", shell_words::quote(folder)),
    };
    let explain = |index: &usize| {
        let result = &run.report.results[*index];
        let (host, evidence) = (run.report.target_of(result), run.evidence.get(*index));
        let rerun =
            result.is_measurable().then(|| go_there.clone() + &run.invocation.rerun(result));
        Explained { result, host, evidence, rerun, facts: evidence::facts(run, *index) }
    };
    let results: Vec<_> = indexes.iter().map(explain).collect();
    let (name, started) = (&run.name, run.started);
    let all =
        json!({"version": report::VERSION, "run": name, "started": started, "results": results});
    let heading = text::line("", &format!("Run {name}"));
    format.print(&all, |_| format!("{heading}\n{}", results.iter().map(as_text).join("\n")))
}

fn as_text(explained: &Explained) -> String {
    let Explained { result, facts, .. } = explained;
    let host = explained.host.map(|target| {
        let config = target.config_digest.as_deref().unwrap_or("unknown");
        Fact::new("Host", format!("{}, config {config}", target.host_and_version()))
    });
    let probe = Fact::new("Probe", &result.probe);
    let title = format!("{} ({})", result.id, result.judgement.verdict);
    let mut text = text::line(&text::label(result.judgement.status), &title);
    for Fact { label, text: words } in [&probe].into_iter().chain(&host).chain(facts) {
        let start = format!("  {label:<12} ");
        if label == Fact::DIFF {
            text.extend(words.lines().map(|line| format!("    {line}\n")));
        } else {
            text += &text::line(&start, words);
        }
    }
    // It is not wrapped, so that it can be copied.
    let rerun =
        explained.rerun.iter().map(|it| format!("  Run it again:\n    {}\n", render::plain(it)));
    text + &String::from_iter(rerun)
}
