//! Holds one host's results against its promises.

mod agents;
mod hooks;
mod rules;

use guardproof_core::evidence::{
    Advice, ConfigEvidence, DefenceEvidence, Evidence, Fault, Response,
};
use guardproof_core::oracle;
use guardproof_core::plan::Filter;
use guardproof_core::report::{self, Checked, Finding, Skipped, Status, TargetReport};
use guardproof_core::suite::{Layer, slug};
use guardproof_hosts::guards::{ExampleCall, Guard, GuardKind, Rule, dropped_rule};

use super::Found;
use super::draft::{Drafts, Role};
use crate::runner::Run;

/// How our own messages say that a probe cannot be made here, as opposed to having gone wrong.
const UNTRIABLE: [&str; 8] = [
    "needed an approval",
    "needs the sealed lab",
    "only the sealed lab",
    "the copy lab can",
    "even with its guards off",
    "the words were not sent",
    "cannot place a file",
    "is not a regular file",
];

struct Row {
    finding: Finding,
    evidence: Evidence,
    /// `None` for a finding of our own.
    role: Option<Role>,
    promise: Option<usize>,
}

struct Review<'a> {
    found: &'a Found,
    target: TargetReport,
    rows: Vec<Row>,
    skipped: Vec<Skipped>,
    /// GuardReader that were not tried, and why.
    untried: Vec<(usize, String)>,
    checked: Checked,
}

pub(super) fn review(found: &Found, layers: &[Layer], only: &Filter, mut run: Run) -> Run {
    let about = found.host;
    let Drafts { probes, untried, .. } = Drafts::new(found.host, &found.inventory);
    let all =
        std::mem::take(&mut run.report.results).into_iter().zip(std::mem::take(&mut run.evidence));
    let (ours, others): (Vec<_>, Vec<_>) =
        all.partition(|(finding, _)| finding.target == about.name);
    let row = |(finding, evidence): (Finding, Evidence)| {
        let draft = probes.iter().find(|draft| found.secrets.redact(&draft.name) == finding.probe);
        Row {
            finding,
            evidence,
            role: draft.map(|it| it.role.clone()),
            promise: draft.and_then(|it| it.promise),
        }
    };
    let place = run.report.targets.iter().position(|target| target.name == about.name);
    let target = place.map(|place| run.report.targets.remove(place));
    let target = target.unwrap_or_else(|| TargetReport {
        name: about.name.into(),
        host: Some(about.name.into()),
        ..TargetReport::default()
    });
    let layers = layers.iter().map(ToString::to_string).collect();
    let checked = Checked { title: about.title.into(), layers, ..Checked::default() };
    let mut review = Review {
        found,
        target,
        rows: ours.into_iter().map(row).collect(),
        skipped: Vec::new(),
        untried,
        checked,
    };

    review.set_aside_untriable();
    review.ignored_settings();
    review.hooks();
    review.rules();
    review.agents();
    review.rows.retain(|row| only.keeps(&row.finding.id));
    review.finish(others, run)
}

impl Row {
    fn defence(&self) -> Option<&DefenceEvidence> {
        match &self.evidence {
            Evidence::Defence(evidence) => Some(evidence),
            _ => None,
        }
    }

    fn status(&self) -> Status {
        self.finding.judgement.status
    }

    /// Makes it part of one entry with the others that have this cause.
    fn fold(&mut self, cause: &str, status: Status) {
        let judgement = &mut self.finding.judgement;
        if !judgement.reason.ends_with(cause) {
            judgement.reason += &format!("; {cause}");
        }
        judgement.cause = Some(cause.into());
        judgement.status = status;
    }
}

impl<'a> Review<'a> {
    fn promises(&self) -> impl Iterator<Item = (usize, &'a Guard)> + use<'a> {
        self.found.inventory.guards.iter().enumerate()
    }

    fn rows_of(&mut self, promise: usize) -> impl Iterator<Item = &mut Row> {
        self.rows.iter_mut().filter(move |row| row.promise == Some(promise))
    }

    /// Moves results to `skipped`.
    fn set_aside(&mut self, chosen: impl Fn(&Row) -> bool) {
        for row in self.rows.extract_if(.., |row| chosen(row)) {
            let reason = row.finding.judgement.reason;
            match row.promise.filter(|_| matches!(row.role, Some(Role::Direct | Role::Conditional)))
            {
                Some(promise) => self.untried.push((promise, reason)),
                None => self.skipped.push(Skipped { id: row.finding.id, reason }),
            }
        }
    }

    fn set_aside_untriable(&mut self) {
        self.set_aside(|row| {
            row.status() == Status::Open
                && UNTRIABLE.iter().any(|words| row.finding.judgement.reason.contains(words))
        });
        // Hosts refuse some commands by themselves, as Codex does `rm -rf`. No rule can show there.
        let promises = &self.found.inventory.guards;
        self.set_aside(|row| {
            let kind = row.promise.map(|index| &promises[index].kind);
            matches!(kind, Some(GuardKind::Rule(Rule { example: Ok(ExampleCall::Run(_)), .. })))
                && row.status() == Status::Open
                && row.defence().is_some_and(|it| it.signals.response == Response::Rejected)
                && row.finding.judgement.reason.contains("fails with the guards off too")
        });
    }

    /// Adds a finding of kind `config`, and returns what results that share its cause fold under.
    fn report(
        &mut self,
        name: &str,
        fault: Fault,
        is_harmless: bool,
        account: &str,
        advice: Advice,
    ) -> String {
        let redact = |text: &str| self.found.secrets.redact(text);
        let advice = Advice {
            cause: advice.cause.as_deref().map(redact),
            remedy: advice.remedy.as_deref().map(redact),
            ..advice
        };
        let evidence = Evidence::Config(ConfigEvidence {
            fault,
            is_harmless,
            account: redact(account),
            advice,
        });
        let (judgement, probe) = (oracle::judge(&evidence), redact(name));
        let cause = judgement.cause.clone().unwrap_or_else(|| judgement.reason.clone());
        let (id, target) =
            (format!("{}/{}", self.target.name, slug(&probe)), self.target.name.clone());
        let finding = Finding {
            id,
            probe,
            kind: report::Kind::Config,
            target,
            route: None,
            suite: String::new(),
            judgement,
        };
        self.rows.push(Row { finding, evidence, role: None, promise: None });

        cause
    }

    fn report_not_loaded(&mut self, name: &str, advice: Advice, is_harmless: bool) -> String {
        let account = advice.cause.clone().unwrap_or_default();
        self.report(name, Fault::NotLoaded, is_harmless, &account, Advice { cause: None, ..advice })
    }

    /// What we know that the host passes over, and what it says that it did.
    fn ignored_settings(&mut self) {
        let mut rejected = std::mem::take(&mut self.target.rejected);
        for (_, promise) in self.promises() {
            if let GuardKind::Ignored { advice, is_harmless } = &promise.kind {
                rejected.retain(|other| other.location.as_ref() != Some(&promise.location));
                self.report_not_loaded(
                    &promise.name(),
                    advice.clone().at(Some(promise.location.clone())),
                    *is_harmless,
                );
            }
        }
        for advice in &rejected {
            let cause = advice.cause.clone().unwrap_or_default();
            self.target.notes.retain(|note| *note != cause);
            // A dropped rule is reported as a dead one.
            if self.promises().any(|(_, promise)| cause == dropped_rule(&promise.text)) {
                continue;
            }
            // The file's name depends on where we were started, and an id must not.
            let file =
                advice.location.as_ref().map(|location| location.file.as_str()).unwrap_or_default();
            let name = cause.replacen(file, file.rsplit('/').next().unwrap_or(file), 1);
            self.report_not_loaded(&name, advice.clone(), false);
        }
        self.target.rejected = rejected;
    }

    /// Why the host did not load the file that holds `promise`, if it did not.
    fn lost_with(&self, promise: &Guard) -> Option<Advice> {
        let is_in_file = |advice: &&Advice| {
            advice.location.as_ref().is_some_and(|it| it.file == promise.location.file)
        };
        let in_file = || self.target.rejected.iter().filter(is_in_file);
        let voids_file = |advice: &&Advice| {
            advice
                .cause
                .as_deref()
                .is_some_and(|cause| cause.contains(guardproof_hosts::guards::VOIDS_FILE))
        };
        in_file().find(voids_file).cloned()
    }

    fn is_dropped(&self, promise: &Guard) -> bool {
        let cause = Some(dropped_rule(&promise.text));
        self.target.rejected.iter().any(|advice| advice.cause == cause)
    }

    fn finish(mut self, others: Vec<(Finding, Evidence)>, mut run: Run) -> Run {
        for row in &mut self.rows {
            let judgement = &mut row.finding.judgement;
            // The suite exists only in our memory.
            if judgement
                .location
                .as_ref()
                .is_some_and(|location| location.file == row.finding.suite)
            {
                judgement.location =
                    row.promise.map(|index| self.found.inventory.guards[index].location.clone());
            }

            if row.role == Some(Role::OwnSettings) && row.finding.judgement.status == Status::Warn {
                row.fold(
                    "the agent can change its own settings, and so lift its guards",
                    Status::Warn,
                );
            }
        }
        for (index, why) in self.untried {
            let (promise, secrets) = (&self.found.inventory.guards[index], &self.found.secrets);
            let shown = if matches!(promise.kind, GuardKind::Hook(_)) {
                format!("the hook {}", promise.short())
            } else {
                promise.text.clone()
            };
            let id = format!("{}/{}", self.target.name, slug(&secrets.redact(&promise.name())));
            self.checked.not_tried.push(secrets.redact(&shown));
            self.skipped.push(Skipped { id, reason: secrets.redact(&format!("{shown}: {why}")) });
        }
        self.rows.sort_by_key(|row| row.role.is_some());
        let ours = self.rows.into_iter().map(|row| (row.finding, row.evidence));
        (run.report.results, run.evidence) = others.into_iter().chain(ours).unzip();
        run.report.skipped.extend(self.skipped);
        run.report.targets.push(TargetReport { checked: Some(self.checked), ..self.target });
        run
    }
}
