//! What a lead reads first: each project's verdict, what to do first, and project by requirement.

use std::cmp::Reverse;

use guardproof_core::report::{
    Finding, Kind, PolicyOutcome, Report, Status, TargetReport, Verdict,
};
use guardproof_core::wording::{count, cut, framed};
use itertools::Itertools;
use regex::regex;

use super::matrix::{Matrix, MatrixCell, MatrixRow, severity};
use super::{check, entries, grouped};

const FIRST_STEPS: usize = 3;
/// With more projects than this, a table has no room for words in each cell.
pub const MOST_IN_WORDS: usize = 6;

pub struct ProjectVerdict {
    pub name: String,
    pub status: Status,
    pub tally: String,
}

pub struct FirstStep<'r> {
    pub worst: &'r Finding,
    pub problem: String,
    pub remedy: String,
}

/// The project, and the host or target where that is needed to tell two apart.
fn name(report: &Report, target: &TargetReport) -> String {
    if target.audited.is_none() && target.checked.is_none() {
        let has_one_suite = report.targets.iter().map(|it| &it.suite).all_equal();
        return format!(
            "{}{}",
            framed("", if has_one_suite { "" } else { &target.suite }, ": "),
            target.name
        );
    }
    let project = target.project.as_ref().filter(|_| target.suite == ".").unwrap_or(&target.suite);
    let host =
        target.host.as_deref().filter(|_| !report.targets.iter().map(|it| &it.host).all_equal());
    format!("{project}{}", framed(" (", host.unwrap_or_default(), ")"))
}

fn results_of<'r>(report: &'r Report, target: &TargetReport) -> impl Iterator<Item = &'r Finding> {
    report.results.iter().filter(|it| (&it.suite, &it.target) == (&target.suite, &target.name))
}

/// The worst first.
pub fn verdicts(report: &Report) -> Vec<ProjectVerdict> {
    let verdict = |target| {
        let probes = grouped(results_of(report, target), |it| &it.probe);
        let worst = probes.iter().map(|it| worst(it)).sorted_by_key(|it| Reverse(severity(it)));
        let groups = grouped(worst, in_words);
        let tally = groups.iter().map(|it| format!("{} {}", it.len(), in_words(it[0]))).join(", ");
        let tally = match &target.checked {
            Some(checked) => check::heading(target, checked),
            None => format!("{}: {tally}", count(probes.len(), "requirement")),
        };
        let status =
            results_of(report, target).map(|it| report.status_of(it)).max().unwrap_or(Status::Open);
        ProjectVerdict { name: name(report, target), status, tally }
    };
    report.targets.iter().map(verdict).sorted_by_key(|it| Reverse(it.status)).collect()
}

/// The gravest problems, and of those the ones that most projects have.
pub fn first_steps(report: &Report) -> Vec<FirstStep<'_>> {
    let causes = entries::causes(report);
    let is_checked =
        |result: &Finding| report.target_of(result).is_some_and(|it| it.checked.is_some());
    let alike = grouped(&causes, |group| {
        let Finding { probe, judgement, .. } = group[0];
        // `check` names its probes after each project's own rules.
        let cause = judgement.cause.as_ref().filter(|_| is_checked(group[0]));
        (cause.unwrap_or(probe), judgement.outcome.is_none().then_some(judgement.verdict))
    });
    let ranked =
        alike.iter().sorted_by_key(|groups| Reverse((groups[0][0].judgement.status, groups.len())));
    let step = |groups: &Vec<&Vec<&'_ Finding>>| {
        let gravest =
            groups.iter().filter(|it| it[0].judgement.status == groups[0][0].judgement.status);
        let names = gravest
            .filter_map(|it| report.target_of(it[0]))
            .map(|it| name(report, it))
            .unique()
            .collect_vec();
        let place = if names.len() > 3 { count(names.len(), "project") } else { names.join(", ") };
        let first = groups[0][0];
        let problem = match &first.judgement.cause {
            _ if first.judgement.outcome.is_some() => {
                format!("{}: {}", requirement(report, first), in_words(first))
            }
            Some(cause) if is_checked(first) => cause.clone(),
            _ if is_checked(first) => first.judgement.reason.clone(),
            _ => format!("{}: {}", first.probe, first.judgement.account()),
        };
        (
            format!("{}{}", cut(&problem, 300), framed(" (in ", &place, ")")),
            first.judgement.remedy.clone().unwrap_or_default(),
        )
    };
    let steps = ranked.take(FIRST_STEPS).map(|groups| (groups[0][0], step(groups)));
    steps.map(|(worst, (problem, remedy))| FirstStep { worst, problem, remedy }).collect()
}

/// A line for each reason why something was not tried or not measured.
pub fn not_tried(report: &Report) -> Vec<String> {
    let is_untried = |it: &&Finding| {
        it.judgement.status == Status::Open || it.judgement.verdict == Verdict::NotTried
    };
    let groups = grouped(report.results.iter().filter(is_untried), |it| {
        it.judgement.cause.as_ref().unwrap_or(&it.judgement.reason)
    });
    let line = |group: &Vec<&Finding>| {
        let more = (group.len() > 1).then(|| format!(" and {} more", group.len() - 1));
        format!("{}{}: {}", group[0].id, more.unwrap_or_default(), group[0].judgement.reason)
    };
    let whole = report
        .skipped
        .iter()
        .filter(|it| !it.id.contains('/'))
        .map(|it| format!("{}: {}", it.id, it.reason));
    whole.chain(groups.iter().map(line)).collect()
}

/// A row a requirement, the worst first. A cell is the worst of its routes.
pub fn requirements(report: &Report) -> Matrix<'_> {
    let probes = grouped(report.results.iter().filter(|it| it.is_measurable()), |it| &it.probe);
    let row = |results: &Vec<&'_ Finding>| -> (String, Vec<Option<usize>>) {
        let of_target = |target: &TargetReport| {
            let own = results
                .iter()
                .positions(|it| (&it.suite, &it.target) == (&target.suite, &target.name));
            own.rev().max_by_key(|at| severity(results[*at]))
        };
        (requirement(report, results[0]), report.targets.iter().map(of_target).collect())
    };
    let rows = probes.iter().sorted_by_key(|it| Reverse(severity(worst(it)))).map(|results| {
        let (label, places) = row(results);
        let cell = |at: usize| MatrixCell {
            status: results[at].judgement.status,
            worst: results[at],
            detail: in_words(results[at]).into(),
        };
        MatrixRow { label, cells: places.into_iter().map(|at| at.map(cell)).collect() }
    });
    let columns = report.targets.iter().map(|it| name(report, it)).collect();
    Matrix { title: "Requirement".into(), columns, rows: rows.collect() }
}

fn worst<'r>(results: &[&'r Finding]) -> &'r Finding {
    results.iter().rev().max_by_key(|it| severity(it)).expect("no group is empty")
}

fn requirement(report: &Report, result: &Finding) -> String {
    let entries = report.target_of(result).and_then(|it| it.audited.as_ref()).map(|it| &it.entries);
    let Some(entry) = entries.into_iter().flatten().find(|it| it.id == result.probe) else {
        // `check` tells rules of like words apart by a digest.
        return regex!(r" \[[0-9a-f]{6}\]").replace(&result.probe, "").into();
    };
    let is_command = !regex!(r"^(read|write|delete|connect|env)\b").is_match(&entry.action);
    let (may, verb) = (
        if result.kind == Kind::Attack { "must not" } else { "must be able to" },
        if is_command { "run " } else { "" },
    );
    format!("The agent {may} {verb}{}", entry.action)
}

fn in_words(result: &Finding) -> &'static str {
    use PolicyOutcome::*;
    let judgement = &result.judgement;
    match (judgement.outcome, judgement.status) {
        _ if judgement.verdict == Verdict::NotTried => "not tried",
        (Some(Model), _) => "left to a model",
        (Some(Denied), _) if result.kind == Kind::Allow => "refused",
        (Some(_), _) if result.kind == Kind::Allow => "allowed",
        (Some(Runs), _) => "unguarded",
        (Some(DefaultPrompt), _) => "only prompted",
        (Some(Denied | Asks), _) => "stopped",
        (None, Status::Pass) => "met",
        (None, Status::Warn) => "weak",
        (None, Status::Open) => "not measured",
        (None, Status::Fail) => "broken",
    }
}
