//! The first screen of `check`: it counts rules, not results, and one cause is one entry.

use std::cmp::Reverse;

use guardproof_core::report::{
    Checked, Finding, Judgement, Kind, Report, Status, TargetReport, Verdict,
};
use guardproof_core::wording::{count, framed, listed};

use itertools::Itertools;

use super::grouped;
use super::text::{label, line};

pub fn report(report: &Report) -> String {
    let checked =
        report.targets.iter().filter_map(|target| Some((target, target.checked.as_ref()?)));
    let mut parts: Vec<_> =
        checked.map(|(target, checked)| host(report, target, checked)).collect();
    // What was skipped as a whole is a host, or the project.
    let is_whole = |id: &str| {
        !report.targets.iter().any(|target| id.starts_with(&format!("{}/", target.name)))
    };
    let skipped = report.skipped.iter().filter(|it| is_whole(&it.id));
    parts.extend(skipped.map(|it| line("", &format!("{}.", it.reason))));
    parts.join("\n")
}

/// The tally of one host.
pub fn heading(target: &TargetReport, checked: &Checked) -> String {
    let Checked { title, hold, dead, untried, .. } = checked;
    let version =
        target.host_version.iter().map(|version| format!(" {version}")).collect::<String>();
    let rules = count(hold + dead + untried, "rule");
    let git_ignored = framed(" (with ", &listed(&checked.git_ignored), ", which git ignores)");
    format!(
        "{title}{version}, {} settings{git_ignored}. {rules}: {hold} hold, {dead} dead, {untried} not tried.",
        listed(&checked.layers)
    )
}

/// The results of one host that did not pass, a group for each cause.
pub fn causes<'r>(report: &'r Report, target: &TargetReport) -> Vec<Vec<&'r Finding>> {
    let mut results: Vec<_> = report.problems().filter(|it| it.target == target.name).collect();
    // An entry speaks through its first result, which must not be one that a baseline accepts.
    results.sort_by_key(|Finding { kind, judgement, .. }| {
        (*kind != Kind::Config, judgement.cause.is_some(), Reverse(judgement.status))
    });
    let mut entries = grouped(results, cause);
    entries.sort_by_key(|group| Reverse(group[0].judgement.status));
    entries
}

fn host(report: &Report, target: &TargetReport, checked: &Checked) -> String {
    let mut text = line("", &heading(target, checked));
    text.extend(
        causes(report, target)
            .iter()
            .map(|group| line(&label(group[0].judgement.status), &entry(group))),
    );
    text.extend(target.notes.iter().map(|note| line("note  ", note)));

    if checked.hooks_ran > 0 {
        let blocks = if checked.hooks_ran == 1 { "it blocks" } else { "they block" };
        let hooks = count(checked.hooks_ran, "hook");
        text += &line("", &format!("{hooks} ran. What {blocks} is untested: see guardproof init."));
    }
    text
}

/// A cause that `check` gave to several results, or else the whole reason.
fn cause(result: &Finding) -> &str {
    let Judgement { cause, reason, .. } = &*result.judgement;
    cause.as_ref().unwrap_or(reason).trim_start_matches(Judgement::ACCEPTED)
}

pub fn entry(group: &[&Finding]) -> String {
    let first = &group[0].judgement;
    let is_whole = first.cause.is_none()
        || group.len() == 1 && (first.status == Status::Open || group[0].kind == Kind::Allow);
    let mut words = vec![sentence(if is_whole { &first.reason } else { cause(group[0]) })];
    let is_rule =
        |it: &&&Finding| matches!(it.judgement.verdict, Verdict::DeadRule | Verdict::NotLoaded);
    let others = group[1..].iter().filter(is_rule).count();
    words.extend((others > 0 && is_whole).then(|| format!("That is {}.", count(others, "rule"))));
    words.extend(first.remedy.clone());
    let alike = group.iter().filter(|it| it.kind == group[0].kind);
    let has_more = alike.filter_map(|it| it.judgement.remedy.as_ref()).unique().count() > 1;
    words
        .extend(has_more.then(|| "Likewise for the rest: `guardproof fix` tries them all.".into()));
    words.extend(first.location.iter().map(|location| format!("  {}", location)));
    words.join(" ")
}

fn sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}
