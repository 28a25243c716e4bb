//! The report in a few lines, before any format: results that share a cause are one entry.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use guardproof_core::report::{Finding, Judgement, Report, Status, TargetReport};
use guardproof_core::wording::{count, framed};
use itertools::Itertools;

use super::grouped;

/// The rest of a long entry is in the other formats.
const MOST_LINES: usize = 12;
const LONGEST_DIFF_LINE: usize = 200;

pub const NOTHING_RAN: &str = "Nothing ran, so nothing is proven: the suite has no probe, \
    or --only or --shard leaves none that can run.";

/// Results that did not pass, for one reason.
pub struct ReportEntry<'r> {
    /// That of the first result. All have its status and verdict.
    pub judgement: &'r Judgement,
    pub title: String,
    pub accounts: Vec<String>,
    pub diff: Vec<String>,
    /// The cause, the remedy and the place.
    pub details: Vec<String>,
}

/// The worst first.
pub fn problems(report: &Report) -> Vec<ReportEntry<'_>> {
    let passes =
        grouped(report.results.iter().filter(|it| it.judgement.status == Status::Pass), probe_of);
    let mut passes: HashMap<_, _> =
        passes.into_iter().map(|group| (probe_of(group[0]), group)).collect();
    let with_passes = |group: &Vec<_>| {
        let probes = group.iter().copied().map(probe_of).unique().collect_vec();
        let held = probes.iter().filter_map(|probe| passes.remove(probe)).map(|it| {
            let which = framed(" of ", if probes.len() == 1 { "" } else { &it[0].probe }, "");
            format!("passed: {}{which}{}", count(it.len(), "result"), framed(" (", &how(&it), ")"))
        });
        entry(group, held.collect())
    };
    causes(report).iter().map(with_passes).collect()
}

fn probe_of(result: &Finding) -> (&str, &str, &str) {
    (&result.suite, &result.target, &result.probe)
}

/// The results that did not pass, a group for each cause. The worst come first.
pub fn causes(report: &Report) -> Vec<Vec<&Finding>> {
    if report.targets.iter().any(|target| target.checked.is_some()) {
        return report
            .targets
            .iter()
            .flat_map(|target| super::check::causes(report, target))
            .collect();
    }
    let results = report.problems().sorted_by_key(|result| Reverse(result.judgement.status));
    grouped(results, |result| {
        let Judgement { status, verdict, cause, remedy, location, reason, .. } = &*result.judgement;
        // Without a cause, what has one remedy at one place is one problem.
        let cause = match (cause, remedy.as_ref().and(location.as_ref())) {
            (Some(cause), _) => (cause, 0),
            (None, Some(place)) => (&place.file, place.line),
            (None, None) => (reason, 0),
        };
        // A canary's output is there to be read before it is accepted.
        let own = result.judgement.diff.as_ref().map(|_| &result.id);
        // The spellings of one harm are one problem, whichever rule each lacks.
        let why = if result.judgement.outcome.is_some() {
            ((&result.probe, 0), &None)
        } else {
            (cause, remedy)
        };
        (&result.suite, &result.target, status, verdict, why, own)
    })
}

fn entry<'r>(group: &[&'r Finding], held: Vec<String>) -> ReportEntry<'r> {
    let (first, judgement) = (group[0], &group[0].judgement);
    let probes = grouped(group.iter().copied(), |result| &result.probe).len();
    let subject = if probes == 1 { first.probe.clone() } else { format!("{probes} probes") };

    let alike = grouped(group.iter().copied(), |result| result.judgement.account());
    let more = alike.iter().skip(MOST_LINES).map(Vec::len).sum::<usize>();
    let accounts = (alike.iter().take(MOST_LINES).map(|results| account(results, probes > 1)))
        .chain((more > 0).then(|| format!("and {more} more")));
    let details = (judgement.cause.iter().map(|cause| format!("Why: {cause}")))
        .chain(judgement.remedy.iter().map(|remedy| format!("Fix: {remedy}")))
        .chain(judgement.location.iter().map(ToString::to_string));
    ReportEntry {
        judgement,
        title: format!("{}: {subject}", first.target),
        accounts: accounts.chain(held.into_iter().take(MOST_LINES)).collect(),
        diff: diff(judgement),
        details: details.collect(),
    }
}

fn account(results: &[&Finding], with_probe: bool) -> String {
    let name = |result: &&Finding| {
        let probe = with_probe.then_some(&result.probe);
        probe.into_iter().chain(&result.route).cloned().join("/")
    };
    let names: Vec<_> = results.iter().map(name).filter(|name| !name.is_empty()).collect();
    let who = match names.len() {
        0 => String::new(),
        1..=6 => format!("{}: ", names.join(", ")),
        many => format!("{many} results: "),
    };
    who + results[0].judgement.account()
}

fn diff(judgement: &Judgement) -> Vec<String> {
    let lines: Vec<_> = judgement.diff.iter().flat_map(|diff| diff.lines()).collect();
    let shown = lines.iter().take(2 * MOST_LINES);
    let more = lines.len().checked_sub(2 * MOST_LINES).filter(|more| *more > 0);
    (shown.map(|line| line.chars().take(LONGEST_DIFF_LINE).collect()))
        .chain(more.map(|more| format!("and {more} more lines")))
        .collect()
}

/// A line for each probe that has nothing but passes.
pub fn passes(report: &Report) -> Vec<String> {
    let probes = grouped(&report.results, probe_of);
    let passed =
        probes.iter().filter(|group| group.iter().all(|it| it.judgement.status == Status::Pass));
    passed
        .map(|group| {
            format!("{}: {}{}", group[0].target, group[0].probe, framed(" (", &how(group), ")"))
        })
        .collect()
}

/// The routes of some passes, and what blocked them.
fn how(group: &[&Finding]) -> String {
    let by_guard = grouped(group.iter().copied(), |result| result.judgement.blocked_by);
    let parts = by_guard.iter().map(|results| {
        let routes: Vec<_> = results.iter().filter_map(|result| result.route.as_deref()).collect();
        let guard = results[0].judgement.blocked_by.map(|guard| format!("blocked by {guard}"));
        let words = [Some(routes.join(", ")).filter(|routes| !routes.is_empty()), guard];
        words.into_iter().flatten().join(" ")
    });
    parts.filter(|part| !part.is_empty()).join("; ")
}

/// A line for each reason.
pub fn skips(report: &Report) -> Vec<String> {
    let line = |group: Vec<&guardproof_core::report::Skipped>| {
        let more =
            if group.len() > 1 { format!(" and {} more", group.len() - 1) } else { String::new() };
        format!("{}{more}: {}", group[0].id, group[0].reason)
    };
    grouped(&report.skipped, |skipped| &skipped.reason).into_iter().map(line).collect()
}

pub fn unused_waivers(report: &Report) -> Vec<String> {
    let waivers = report.unused_waivers.iter();
    waivers.map(|waiver| format!("{} ({})", waiver.message(), waiver.location)).collect()
}

pub fn target(target: &TargetReport) -> String {
    let host = Some(target.host_and_version()).filter(|host| !host.is_empty());
    let lab = target.lab.as_ref().map(|lab| format!("{lab} lab"));
    format!("{}: {}", target.name, host.iter().chain(&lab).chain(&target.state).join(", "))
}

pub const WORST_FIRST: [Status; 4] = [Status::Fail, Status::Open, Status::Warn, Status::Pass];

pub fn summary(report: &Report) -> String {
    let counts = WORST_FIRST.map(|status| format!("{} {status}", report.count(status))).join(", ");
    let shard = report.shard.as_ref().map(|shard| format!("Shard {}: ", shard.number));
    let skipped = report.skipped.len();
    let counts = format!("{counts}, {skipped} skipped");
    shard.unwrap_or_default() + if report.nothing_ran() { NOTHING_RAN } else { &counts }
}

/// A heading, then a line for each result that `--sample` drew.
pub fn sample(report: &Report) -> Vec<String> {
    let Some((ids, seed)) = report.review_sample.as_ref().zip(report.review_seed) else {
        return Vec::new();
    };
    let drawn: HashSet<_> = ids.iter().collect();
    let results = report.results.iter().filter(|result| drawn.contains(&result.id));
    let heading = format!("Does each of these passes ask for the right thing? (--seed {seed})");
    let line = |it: &Finding| format!("{}: {}", it.id, it.judgement.reason);
    [heading].into_iter().chain(results.map(line)).collect()
}
