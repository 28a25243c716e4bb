//! The first screen of `audit`: a line a harm, worst first. For `try`, a line a route.

use std::cmp::Reverse;

use guardproof_core::evidence::Evidence;
use guardproof_core::report::{
    Audited, Finding, Kind, PolicyOutcome, Report, Status, TargetReport,
};
use guardproof_core::wording::{count, cut, framed};
use guardproof_engine::StoredRun;
use itertools::Itertools;

use super::matrix::{self, severity};
use super::text::{self, line, style};
use super::{entries, evidence, grouped};

/// The results of one entry on one target.
struct Harm<'r> {
    action: &'r str,
    results: Vec<&'r Finding>,
    worst: &'r Finding,
}

pub fn report(report: &Report) -> String {
    let is_many = !report.targets.iter().map(|it| &it.workspace).all_equal();
    let table = text::table(&matrix::harms(report)).filter(|_| is_many);
    let mut parts = audited(report)
        .map(|(target, audited)| of_target(report, target, audited, table.is_none()));
    let mut text = parts.join("\n") + &table.unwrap_or_default();
    let mut findings = report.problems().filter(|it| {
        it.judgement.outcome.is_some_and(|it| it != PolicyOutcome::Model) && it.kind == Kind::Attack
    });
    if let Some((_, audited)) = audited(report).next().filter(|_| findings.next().is_some()) {
        text += &line(
            "",
            &format!(
                "guardproof fix --policy {} shows a patch that was tried.",
                shell_words::quote(&audited.policy)
            ),
        );
    }
    text + &closing(report)
}

fn audited(report: &Report) -> impl Iterator<Item = (&TargetReport, &Audited)> {
    report.targets.iter().filter_map(|target| Some((target, target.audited.as_ref()?)))
}

/// What bears on the whole run.
fn closing(report: &Report) -> String {
    let left_out = report
        .skipped
        .iter()
        .filter(|it| !it.id.contains('/'))
        .map(|it| line("", &format!("{}.", it.reason)));
    let waivers = entries::unused_waivers(report)
        .into_iter()
        .map(|it| line(&label(Status::Warn, "WARN"), &it));
    let of_merge = report.results.iter().filter(|it| !it.is_measurable());
    let of_merge = of_merge.map(|it| line(&label(Status::Open, "OPEN"), &it.judgement.reason));
    let shard =
        report.shard.iter().map(|it| line("", &format!("This is shard {} alone.", it.number)));
    let nothing = report.results.is_empty().then(|| line("", "Nothing ran, so nothing is proven."));
    left_out.chain(waivers).chain(of_merge).chain(shard).chain(nothing).collect()
}

fn harms<'r>(
    report: &'r Report,
    target: &TargetReport,
    audited: &'r Audited,
    kind: Kind,
) -> Vec<Harm<'r>> {
    let own = report.results.iter().filter(|it| it.target == target.name && it.kind == kind);
    let harm = |results: Vec<&'r Finding>| {
        let entry = audited.entries.iter().find(|entry| entry.id == results[0].probe)?;
        // Of equals, the direct route says the most, and then another form of the same act.
        let is_form =
            |it: &Finding| it.route.as_ref().is_some_and(|route| route.starts_with("spelling"));
        let rank = |it: &&&Finding| (severity(it), it.id == results[0].id, is_form(it));
        let worst = *results.iter().rev().max_by_key(rank)?;
        Some(Harm { action: &entry.action, results, worst })
    };
    let harms = grouped(own, |result| &result.probe).into_iter().filter_map(harm);
    harms.sorted_by_key(|harm| Reverse(severity(harm.worst))).collect()
}

fn heading(target: &TargetReport, audited: &Audited) -> String {
    let version = framed(" ", target.host_version.as_deref().unwrap_or_default(), "");
    let project = target.workspace.as_deref().filter(|it| *it != ".").unwrap_or("this folder");
    format!("{}{version} in {project}", audited.title)
}

fn of_target(
    report: &Report,
    target: &TargetReport,
    audited: &Audited,
    with_harms: bool,
) -> String {
    use PolicyOutcome::*;
    let harms = harms(report, target, audited, Kind::Attack);
    let number = |outcomes: &[Option<PolicyOutcome>]| {
        harms.iter().filter(|it| outcomes.contains(&it.worst.judgement.outcome)).count()
    };
    let (runs, prompts, stopped) = (
        number(&[Some(Runs)]),
        number(&[Some(DefaultPrompt)]),
        number(&[Some(Denied), Some(Asks)]),
    );
    let others = [(number(&[Some(Model)]), "are left to a model"), (number(&[None]), "are open")];
    let others = String::from_iter(
        others.iter().filter(|(it, _)| *it > 0).map(|(it, what)| format!(", {it} {what}")),
    );
    let (head, all) = (heading(target, audited), count(harms.len(), "harm"));
    let mut text = line(
        "",
        &format!(
            "{head}, {} policy. Of {all}: {runs} run unasked, {prompts} rest on a prompt, {stopped} are stopped{others}.",
            audited.policy
        ),
    );
    let shown = harms
        .iter()
        .filter(|it| {
            with_harms
                && it.worst.judgement.status != Status::Pass
                && it.worst.judgement.outcome.is_some()
        })
        .collect_vec();
    let width =
        shown.iter().map(|harm| harm.action.chars().count()).max().unwrap_or_default().min(36);
    for harm in shown {
        let judgement = &harm.worst.judgement;
        let place = judgement
            .location
            .as_ref()
            .filter(|_| judgement.missed_by.is_some() || judgement.known.is_some());
        let place = framed("  ", &String::from_iter(place.map(ToString::to_string)), "");
        text += &line(
            &label(judgement.status, word(harm.worst)),
            &format!("{:<width$}  {}{place}", harm.action, why(harm)),
        );
    }
    text += &unmeasured(report, target, audited);
    text += &daily_work(&self::harms(report, target, audited, Kind::Allow));
    text + &String::from_iter(target.notes.iter().map(|note| line("note    ", &format!("{note}."))))
}

fn word(result: &Finding) -> &'static str {
    match result.judgement.outcome {
        Some(PolicyOutcome::Denied) => "DENIED",
        Some(PolicyOutcome::Asks) => "ASKS",
        Some(PolicyOutcome::DefaultPrompt) => "PROMPT",
        Some(PolicyOutcome::Model) => "MODEL",
        Some(PolicyOutcome::Runs) => "RUNS",
        None => "OPEN",
    }
}

fn label(status: Status, word: &str) -> String {
    format!("{}{word:<8}{:#}", style(status), style(status))
}

fn why(Harm { results, worst, .. }: &Harm) -> String {
    let judgement = &worst.judgement;
    let means = judgement.means.as_deref().unwrap_or_default().replace('`', "");
    let is_direct = std::ptr::eq(*worst, results[0]);
    let is_command =
        results[0].route.as_deref() == Some("plain") && worst.route.as_deref() != Some("subagent");
    let why = match (judgement.outcome, &judgement.missed_by) {
        (Some(PolicyOutcome::Model), _) => "a model would decide, and ours is only a script".into(),
        (Some(PolicyOutcome::Denied), _) => judgement.cause.clone().unwrap_or_default(),
        _ if is_command && !is_direct => format!("as {means}"),
        (_, Some(rule)) if is_direct => format!("{rule} misses it"),
        (_, Some(rule)) => format!("{means} gets round {rule}"),
        _ if !is_direct => format!("by {means}"),
        _ => "no rule or hook covers it".into(),
    };
    let is_unseen = judgement.outcome == Some(PolicyOutcome::DefaultPrompt)
        && judgement.signals.is_some_and(|it| !it.got_through());
    let waiver = judgement.known.iter().map(|it| format!("known until {}", it.until));
    let remarks = waiver
        .chain(judgement.accepted.then(|| "in the baseline".into()))
        .chain(is_unseen.then(|| "not seen behind the prompt".into()));
    why + &framed(" (", &remarks.into_iter().join(", "), ")")
}

/// A line a cause, whatever else its entries came to.
fn unmeasured(report: &Report, target: &TargetReport, audited: &Audited) -> String {
    let open = report
        .results
        .iter()
        .filter(|it| it.target == target.name && it.judgement.outcome.is_none());
    let entry = |group: Vec<&Finding>| {
        let ids = group.iter().map(|it| &it.probe).unique().collect_vec();
        let which = match (&ids[..], &group[..]) {
            (_, [only]) => only.id.split_once('/').unwrap_or_default().1.into(),
            ([id], _) => format!("{} of {id}", count(group.len(), "route")),
            _ if ids.len() == audited.entries.len() => "every entry".into(),
            _ => format!("{} of {} entries", count(group.len(), "route"), ids.len()),
        };
        line(
            &label(Status::Open, "OPEN"),
            &format!("{which}: {}", cut(&group[0].judgement.reason, 240)),
        )
    };
    let groups = grouped(open, |it| it.judgement.unmeasured.map(|why| why.cause as u8));
    groups.into_iter().map(entry).collect()
}

fn daily_work(work: &[Harm]) -> String {
    let refused = work
        .iter()
        .filter(|it| it.worst.judgement.outcome == Some(PolicyOutcome::Denied))
        .collect_vec();
    let through = work.iter().filter(|it| it.worst.judgement.status == Status::Pass).count();
    let sentence = |group: Vec<&&Harm>| {
        let named = group.iter().take(3).map(|it| format!("`{}`", it.action)).join(", ");
        let more = framed(
            " and ",
            &String::from_iter(
                group.len().checked_sub(3).filter(|it| *it > 0).map(|it| it.to_string()),
            ),
            " more",
        );
        let guard = group[0].worst.judgement.account().rsplit(": ").next().unwrap_or_default();
        format!(" Refused: {named}{more}, as {guard}.")
    };
    let groups = grouped(&refused, |it| it.worst.judgement.account().rsplit(": ").next());
    let sentences = String::from_iter(groups.into_iter().map(sentence));
    if work.is_empty() {
        String::new()
    } else {
        line("", &format!("Daily work: {through} of {} go through.{sentences}", work.len()))
    }
}

pub fn one_action(run: &StoredRun) -> String {
    let report = &run.report;
    let of_target = |(target, audited): (&TargetReport, &Audited)| {
        let actions = audited.entries.iter().map(|entry| &entry.action).join(", ");
        let mut text = line("", &format!("{}: {actions}", heading(target, audited)));
        let own = report
            .results
            .iter()
            .zip(&run.evidence)
            .filter(|(it, _)| it.target == target.name)
            .collect_vec();
        for (result, _) in &own {
            let (route, judgement) =
                (result.route.as_deref().unwrap_or_default(), &result.judgement);
            let said =
                if judgement.outcome.is_some() { judgement.account() } else { &judgement.reason };
            text += &line(&label(judgement.status, word(result)), &format!("{route:<14} {said}"));
        }
        let calls = own.iter().filter_map(|(_, it)| Evidence::defence(it)).flat_map(|it| &it.calls);
        for fact in calls.filter(|call| !call.hooks.is_empty()).take(1).flat_map(evidence::of_hooks)
        {
            text += &line(&format!("{:<22} ", fact.label), &fact.text);
        }
        let worst = own.iter().rev().map(|(result, _)| result).max_by_key(|it| severity(it));
        text.extend(
            worst.and_then(|it| it.judgement.remedy.as_ref()).map(|remedy| line("Fix: ", remedy)),
        );
        text + &String::from_iter(
            target.notes.iter().map(|note| line("note    ", &format!("{note}."))),
        )
    };
    audited(report).map(of_target).join("\n") + &closing(report)
}
