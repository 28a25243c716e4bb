//! One HTML page that needs nothing else, with the evidence of each result.

use std::cmp::Reverse;

use anyhow::Result;
use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use guardproof_core::report::{Finding, Report, Status};
use guardproof_engine::{StoredRun, digest};
use sha2::{Digest, Sha256};

use super::evidence::{self, Fact};
use super::matrix::{self, Matrix};
use super::overview::{self, FirstStep, ProjectVerdict};
use super::{entries, grouped, plain};

const STYLE: &str = include_str!("../../templates/report.css");
const SCRIPT: &str = include_str!("../../templates/report.js");

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'r> {
    report: &'r Report,
    status: Status,
    started: String,
    verdicts: Vec<ProjectVerdict>,
    first_steps: Vec<FirstStep<'r>>,
    not_tried: Vec<String>,
    requirements: Matrix<'r>,
    matrices: Vec<Matrix<'r>>,
    /// The worst first.
    results: Vec<(&'r Finding, Vec<Fact>)>,
    /// The choices of each filter but the status.
    filters: [(&'static str, Vec<String>); 2],
    /// Titled lists of plain lines.
    lists: [(&'static str, Vec<String>); 2],
}

pub fn render(run: &StoredRun) -> Result<String> {
    let report = &run.report;
    let explained = |(index, result): (usize, _)| {
        let mut facts = evidence::facts(run, index);
        if Finding::is_measurable(result) {
            facts.push(Fact::new("Rerun", run.invocation.rerun(result)));
        }
        (result, facts)
    };
    let mut results: Vec<_> = report.results.iter().enumerate().map(explained).collect();
    results.sort_by_key(|(result, _)| Reverse(result.judgement.status));
    let choices = |of: fn(&Finding) -> String| {
        grouped(&report.results, of).iter().map(|group| of(group[0])).collect()
    };
    let page = Page {
        report,
        status: report.status(),
        started: run.started.strftime("%F %R UTC").to_string(),
        verdicts: overview::verdicts(report),
        first_steps: overview::first_steps(report),
        not_tried: overview::not_tried(report),
        requirements: overview::requirements(report),
        matrices: matrix::both(report),
        results,
        filters: [
            ("target", choices(|result| plain(&result.target))),
            ("kind", choices(|result| result.kind.to_string())),
        ],
        lists: [("Skipped", entries::skips(report)), ("To read", entries::sample(report))],
    };
    Ok(page.render()? + "\n")
}

impl Page<'_> {
    fn plain(&self, text: &str) -> String {
        plain(text)
    }

    fn anchor(&self, result: &Finding) -> String {
        format!("r{}", digest([&result.suite, &result.id]))
    }

    /// With it the browser runs this script and no other, and fetches nothing.
    fn script_hash(&self) -> String {
        BASE64_STANDARD.encode(Sha256::digest(SCRIPT))
    }
}
