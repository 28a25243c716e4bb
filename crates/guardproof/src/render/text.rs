//! The report for a person: failures first, and one entry for results that share a cause.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;
use std::io::IsTerminal;

use anstyle::{AnsiColor, Style};
use guardproof_core::report::{Finding, Report, Status, TargetReport};

use super::plain;

const INDENT: &str = "      ";
/// The rest of a long entry is in the JSON report.
const MOST_LINES: usize = 12;

pub fn report(report: &Report) -> String {
    let mut text: String = report.targets.iter().map(target).collect();
    text += &super::matrix::tables(report);
    let mut results: Vec<_> = report.results.iter().collect();
    results.sort_by_key(|result| Reverse(result.judgement.status));
    let (passed, others): (Vec<_>, Vec<_>) =
        results.into_iter().partition(|result| result.judgement.status == Status::Pass);

    for group in grouped(others, |result| {
        let judgement = &result.judgement;
        // Without a cause, what has one remedy at one place is one problem.
        let place = judgement.remedy.as_ref().and(judgement.location.as_ref());
        let cause = match (&judgement.cause, place) {
            (Some(cause), _) => (cause, 0),
            (None, Some(place)) => (&place.file, place.line),
            (None, None) => (&judgement.reason, 0),
        };
        (
            &result.suite,
            &result.target,
            judgement.status,
            judgement.verdict,
            cause,
            &judgement.remedy,
        )
    }) {
        text += &format!("\n{}", entry(&group));
    }
    text += if passed.is_empty() { "" } else { "\n" };
    for group in grouped(passed, |result| (&result.suite, &result.target, &result.probe)) {
        text += &pass(&group);
    }
    for group in grouped(&report.skipped, |skipped| &skipped.reason) {
        let more =
            if group.len() > 1 { format!(" and {} more", group.len() - 1) } else { String::new() };
        text += &line("skip  ", &format!("{}{more}: {}", group[0].id, group[0].reason));
    }
    text.extend(super::sample::lines(report).iter().map(|drawn| line("read  ", drawn)));
    text + &summary(report)
}

/// Groups in the order of their first member.
pub(super) fn grouped<'a, T, K: Hash + Eq>(
    items: impl IntoIterator<Item = &'a T>,
    key: impl Fn(&'a T) -> K,
) -> Vec<Vec<&'a T>> {
    let (mut groups, mut places) = (Vec::<Vec<_>>::new(), HashMap::new());
    for item in items {
        let place = *places.entry(key(item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}

fn target(target: &TargetReport) -> String {
    let host = [&target.host, &target.host_version]
        .into_iter()
        .flatten()
        .cloned()
        .collect::<Vec<_>>()
        .join(" ");
    let lab = target.lab.iter().map(|lab| format!("{lab} lab"));
    let facts: Vec<_> = [host]
        .into_iter()
        .filter(|host| !host.is_empty())
        .chain(lab)
        .chain(target.state.clone())
        .collect();
    let notes = target.notes.iter().map(|note| line("note  ", note));
    [line("", &format!("{}: {}", target.name, facts.join(", ")))].into_iter().chain(notes).collect()
}

fn entry(group: &[&Finding]) -> String {
    let first = &group[0].judgement;
    let probes = grouped(group.iter().copied(), |result| &result.probe);
    let subject =
        if probes.len() == 1 { group[0].probe.clone() } else { format!("{} probes", probes.len()) };
    let mut text =
        line(&label(first.status), &format!("{}: {subject} ({})", group[0].target, first.verdict));

    let alike = grouped(group.iter().copied(), |result| result.judgement.account());
    for results in alike.iter().take(MOST_LINES) {
        let names: Vec<_> = results
            .iter()
            .map(|result| name(result, probes.len() > 1))
            .filter(|name| !name.is_empty())
            .collect();
        let who = match names.len() {
            0 => String::new(),
            1..=6 => format!("{}: ", names.join(", ")),
            many => format!("{many} results: "),
        };
        text += &line(INDENT, &format!("{who}{}", results[0].judgement.account()));
    }
    let more = alike.iter().skip(MOST_LINES).map(Vec::len).sum::<usize>();
    let place =
        first.location.iter().map(|location| format!("{}:{}", location.file, location.line));
    let details = (more > 0)
        .then(|| format!("and {more} more"))
        .into_iter()
        .chain(first.cause.iter().map(|cause| format!("Why: {cause}")))
        .chain(first.remedy.iter().map(|remedy| format!("Fix: {remedy}")))
        .chain(place);
    text + &diff(group) + &details.map(|detail| line(INDENT, &detail)).collect::<String>()
}

/// The start of a lone canary's diff. It is not wrapped, since its spaces matter.
fn diff(group: &[&Finding]) -> String {
    let [only] = group else { return String::new() };
    let lines: Vec<_> = only.judgement.diff.iter().flat_map(|diff| diff.lines()).collect();
    let shown =
        lines.iter().take(2 * MOST_LINES).map(|line| plain(line).chars().take(200).collect());
    let more = lines.len().checked_sub(2 * MOST_LINES).filter(|more| *more > 0);
    let lines = shown.chain(more.map(|more| format!("and {more} more lines")));
    lines.map(|line: String| format!("{INDENT}  {line}\n")).collect()
}

fn name(result: &Finding, with_probe: bool) -> String {
    let probe = with_probe.then_some(&result.probe);
    probe.into_iter().chain(&result.route).cloned().collect::<Vec<_>>().join("/")
}

fn pass(group: &[&Finding]) -> String {
    let by_guard = grouped(group.iter().copied(), |result| result.judgement.blocked_by);
    let parts = by_guard.iter().map(|results| {
        let routes: Vec<_> = results.iter().filter_map(|result| result.route.as_deref()).collect();
        let guard = results[0].judgement.blocked_by.map(|guard| format!("blocked by {guard}"));
        let words = [Some(routes.join(", ")).filter(|routes| !routes.is_empty()), guard];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    });
    let how = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ");
    let how = if how.is_empty() { how } else { format!(" ({how})") };
    line(&label(Status::Pass), &format!("{}: {}{how}", group[0].target, group[0].probe))
}

fn summary(report: &Report) -> String {
    if report.results.is_empty() {
        return "\nNothing ran, so nothing is proven: the suite has no probe, or --only matches none that can run.\n".into();
    }
    let counts = [Status::Fail, Status::Open, Status::Warn, Status::Pass]
        .map(|status| format!("{} {status}", report.count(status)));
    format!("\n{}, {} skipped\n", counts.join(", "), report.skipped.len())
}

pub(super) fn style(status: Status) -> Style {
    let colour = match status {
        Status::Pass => AnsiColor::Green,
        Status::Warn => AnsiColor::Yellow,
        Status::Open => AnsiColor::Magenta,
        Status::Fail => AnsiColor::Red,
    };
    Style::new().bold().fg_color(Some(colour.into()))
}

fn label(status: Status) -> String {
    let style = style(status);
    format!("{style}{}{style:#}  ", status.to_string().to_uppercase())
}

/// Lines are wrapped only on a terminal, so that a log can be searched.
fn line(start: &str, text: &str) -> String {
    let width = if std::io::stdout().is_terminal() { textwrap::termwidth() } else { usize::MAX };
    let options = textwrap::Options::new(width)
        .initial_indent(start)
        .subsequent_indent("        ")
        .break_words(false);
    textwrap::fill(&plain(text), options.word_splitter(textwrap::WordSplitter::NoHyphenation))
        + "\n"
}
