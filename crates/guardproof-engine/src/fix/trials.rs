//! The runs that `fix` judges edits by: `check`, the policy and daily work, each on a variant.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use futures_util::TryFutureExt;
use futures_util::future::try_join;
use guardproof_core::edit::Edit;
use guardproof_core::plan::Filter;
use guardproof_core::redact::Secrets;
use guardproof_core::report::{Finding, GuardState, PolicyOutcome, Report, Status, Verdict};
use guardproof_core::suite::policy::Policy;
use guardproof_core::suite::{Intent, Layer, Stance};
use guardproof_hosts::Options;
use guardproof_hosts::guards::example::OTHER_WORD;
use itertools::Itertools;
use jiff::Timestamp;
use jiff::tz::Offset;

use super::{Unfixed, daily_work};
use crate::attempt::KnownControls;
use crate::audit::PolicyAudit;
use crate::check::ProjectConfig;
use crate::host_choices::HostChoices;
use crate::runner::{self, Run, Work};
use crate::schedule::Slots;

/// Is told of a run before it starts, and returns what is told how many more results are done.
pub type Watch<'w> = &'w dyn Fn(&[Work]) -> Result<Box<dyn Fn(usize)>>;

pub struct FixRequest<'r> {
    pub folder: &'r Path,
    pub choices: HostChoices,
    pub policy: Option<Policy>,
    /// Its `only` chooses the findings to repair.
    pub options: Options,
    pub watch: Watch<'r>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Check,
    Policy,
    DailyWork,
}

/// The results of `check` and of the policy on one config.
#[derive(Clone, Default)]
pub(super) struct Findings {
    results: Vec<(Stage, Finding)>,
    /// The ids of the results that only the proof adds, in other words or spellings.
    variations: HashSet<String>,
    /// The rules that held, by id, and their labels.
    rules: BTreeMap<String, String>,
    only: Filter,
    /// Why nothing was tried, if that is so.
    emptiness: Option<String>,
}

/// A result or a rule that edits made worse.
pub(super) struct Regression {
    stage: Stage,
    id: String,
    /// What it was without them.
    status: Status,
    is_rule: bool,
    pub reason: String,
}

pub(super) struct Trials<'r> {
    request: &'r FixRequest<'r>,
    /// As it is, without edits.
    config: ProjectConfig,
    known_controls: KnownControls,
    /// Runs that overlap share them.
    slots: Slots,
}

impl Findings {
    /// Those that `fix` is to repair.
    pub fn problems(&self) -> impl Iterator<Item = &Finding> {
        let own = self.unsound().filter(|it| !self.variations.contains(&it.id));
        own.filter(|it| self.only.keeps(&it.id))
    }

    fn unsound(&self) -> impl Iterator<Item = &Finding> {
        self.results.iter().map(|(_, it)| it).filter(|it| it.judgement.status != Status::Pass)
    }

    pub fn problem(&self, id: &str) -> Option<&Finding> {
        self.unsound().find(|it| it.id == id)
    }

    /// Whether an earlier `finding` is gone, and no variation of its probe gets through either.
    pub fn lacks(&self, finding: &Finding) -> bool {
        let is_variation = |it: &Finding| {
            (&it.target, &it.probe) == (&finding.target, &finding.probe)
                && self.variations.contains(&it.id)
                && (it.judgement.verdict == Verdict::AttackPassed
                    || it.judgement.outcome == Some(PolicyOutcome::DefaultPrompt))
        };
        // Some findings come from reading the config, and go without any host's word.
        let mut own = self.results.iter().filter(|(_, it)| it.target == finding.target);
        own.any(|(_, it)| it.judgement.status == Status::Pass)
            && !self.unsound().any(|it| it.id == finding.id || is_variation(it))
    }

    pub fn nothing_tried(&self) -> Option<Unfixed> {
        let reason = format!("{}.", self.emptiness.as_ref().filter(|_| self.results.is_empty())?);
        Some(Unfixed { id: "fix".into(), status: Status::Open, verdict: Verdict::NotTried, reason })
    }

    /// The first thing that is worse than in `earlier`. With `may_uncover`, a new failure is none.
    fn regression(&self, earlier: &Self, may_uncover: bool) -> Option<Regression> {
        let statuses: HashMap<_, _> =
            earlier.results.iter().map(|(_, it)| (&it.id, it.judgement.status)).collect();
        let worse = self.results.iter().find_map(|(stage, now)| {
            let is_excused =
                may_uncover || !now.judgement.edits.is_empty() || self.variations.contains(&now.id);
            let status = match statuses.get(&now.id) {
                // Nothing was known of it.
                Some(Status::Open) => return None,
                // What starts to load may allow something, which its edit says.
                Some(_) if may_uncover && now.judgement.verdict == Verdict::AttackPassed => {
                    return None;
                }
                Some(status) => *status,
                None if now.judgement.verdict == Verdict::Inconclusive
                    && !self.variations.contains(&now.id) =>
                {
                    Status::Warn
                }
                None if is_excused => return None,
                None => Status::Open,
            };
            (now.judgement.status > status).then(|| Regression::of(*stage, now, status))
        });
        worse.or_else(|| {
            let (id, label) = earlier.rules.iter().find(|(id, _)| !self.rules.contains_key(*id))?;
            let reason = format!("with it, {label} is no longer seen to hold");
            Some(Regression {
                stage: Stage::Check,
                id: id.clone(),
                status: Status::Pass,
                is_rule: true,
                reason,
            })
        })
    }
}

impl Regression {
    fn of(stage: Stage, now: &Finding, status: Status) -> Self {
        let reason = format!("with it, {}", now.judgement.reason.trim_end_matches('.'));
        Self { stage, id: now.id.clone(), status, is_rule: false, reason }
    }
}

impl<'r> Trials<'r> {
    pub fn new(request: &'r FixRequest<'r>) -> Result<Self> {
        let config =
            ProjectConfig::read(request.folder, request.choices.clone(), None, &request.options)?;
        Ok(Self {
            request,
            config,
            known_controls: KnownControls::default(),
            slots: Slots::new(request.options.jobs),
        })
    }

    pub fn secrets(&self) -> Secrets {
        self.config.secrets()
    }

    /// What `check` and `audit` find today.
    pub async fn first(&self) -> Result<Findings> {
        self.findings(&[], &[Stage::Check, Stage::Policy], &[]).await
    }

    /// The findings with `edits`, or what those make worse than it is in `state`.
    pub async fn all(
        &self,
        edits: &[Edit],
        state: &Findings,
        may_uncover: bool,
    ) -> Result<Result<Findings, Regression>> {
        // Daily work is short, and is what a broad rule breaks, so it starts first and may end the rest.
        let daily_work = async {
            match self.refused_work(edits).await.transpose() {
                Some(regression_or_error) => Err(regression_or_error),
                None => Ok(()),
            }
        };
        let rest = self.findings(edits, &[Stage::Check, Stage::Policy], &[]).map_err(Err);
        let findings = match try_join(daily_work, rest).await {
            Ok(((), findings)) => findings,
            Err(ending) => return ending.map(Err),
        };
        Ok(findings.regression(state, may_uncover).map_or(Ok(findings), Err))
    }

    /// The first of the daily work that goes through without `edits`, and not with them.
    async fn refused_work(&self, edits: &[Edit]) -> Result<Option<Regression>> {
        let work = self.findings(edits, &[Stage::DailyWork], &[]).await?;
        let refused = work.unsound().map(|it| it.id.clone()).collect_vec();
        if refused.is_empty() {
            return Ok(None);
        }
        let before = self.findings(&[], &[Stage::DailyWork], &refused).await?;
        let now = work.unsound().find(|it| before.problem(&it.id).is_none());
        Ok(now.map(|now| Regression::of(Stage::DailyWork, now, Status::Pass)))
    }

    pub async fn shows(&self, regression: &Regression, edits: &[Edit]) -> Result<bool> {
        let Regression { stage, id, status, is_rule, .. } = regression;
        let findings = self.findings(edits, &[*stage], std::slice::from_ref(id)).await?;
        let is_worse = findings.problem(id).is_some_and(|it| it.judgement.status > *status);
        Ok(if *is_rule { !findings.rules.contains_key(id) } else { is_worse })
    }

    /// With `ids`, the other results of a policy are left out.
    async fn findings(&self, edits: &[Edit], stages: &[Stage], ids: &[String]) -> Result<Findings> {
        let FixRequest { folder, choices, policy, options, .. } = self.request;
        let mut findings = Findings { only: options.only.clone(), ..Findings::default() };
        let mut options = Options { only: Filter::default(), ..options.clone() };
        options.variant.edits = edits.into();
        let read = || ProjectConfig::read(folder, choices.clone(), None, &options);
        for stage in stages {
            let results = match (stage, policy) {
                (Stage::Check, _) => self.check(read()?, &options, &mut findings).await?,
                (Stage::Policy, None) => Vec::new(),
                (Stage::Policy, Some(policy)) => {
                    self.policy(policy, (&options, ids), &mut findings).await?
                }
                (Stage::DailyWork, _) => self.daily_work(&options, ids).await?,
            };
            findings.results.extend(results.into_iter().map(|it| (*stage, it)));
        }
        Ok(findings)
    }

    async fn check(
        &self,
        mut config: ProjectConfig,
        options: &Options,
        findings: &mut Findings,
    ) -> Result<Vec<Finding>> {
        if !options.variant.edits.is_empty() {
            config.vary();
        }
        let suites = config.suites()?;
        let mut work: Vec<_> = suites.iter().map(|it| Work::new(it, options)).try_collect()?;
        work.iter_mut().for_each(ProjectConfig::narrow);
        for planned in work.iter_mut().flat_map(|it| &mut it.plan) {
            // A variation counts only if it gets through, which takes no control.
            if planned.route.is_some_and(|it| Intent::EVERYDAY_COMMAND_ROUTES.contains(&it)) {
                planned.takes_control = false;
                findings.variations.insert(planned.id.clone());
            }
        }
        let report = config
            .conclude(self.carry_out(work, options, Stage::Check).await?, &options.only)
            .report;

        let guards = report.targets.iter().flat_map(|it| &it.checked).flat_map(|it| &it.guards);
        findings.rules = guards
            .filter(|it| it.state == GuardState::Holds)
            .map(|it| (it.id.clone(), it.label.clone()))
            .collect();
        findings.emptiness = config.emptiness();
        Ok(report.results)
    }

    async fn policy(
        &self,
        policy: &Policy,
        (options, ids): (&Options, &[String]),
        findings: &mut Findings,
    ) -> Result<Vec<Finding>> {
        let mut policy = policy.clone();
        if policy.entries.iter().all(|it| it.stance == Stance::Attack) {
            policy.entries.extend(daily_work::usual()?.entries);
        }
        let added =
            if options.variant.edits.is_empty() { Vec::new() } else { policy.vary(OTHER_WORD) };
        let mut report =
            self.audit(&policy, &self.request.choices, (options, ids), Stage::Policy).await?;
        report.apply_waivers(Offset::UTC.to_datetime(Timestamp::now()).date());

        let is_added = |it: &&Finding| {
            added.iter().any(|(id, route)| it.probe == *id && it.route == Some(route.to_string()))
        };
        findings.variations.extend(report.results.iter().filter(is_added).map(|it| it.id.clone()));
        findings.emptiness = report.skipped.first().map(|it| it.reason.clone());
        Ok(report.results)
    }

    async fn daily_work(&self, options: &Options, ids: &[String]) -> Result<Vec<Finding>> {
        // As `check`, so that no rule of the user's own hides what the project's would refuse.
        let layers = options.layers.clone().or(Some(vec![Layer::Project]));
        let (options, mut results) = (Options { layers, ..options.clone() }, Vec::new());
        for (host, inventory) in self.config.inventories() {
            let work = daily_work::policy(inventory, self.request.policy.as_ref())?;
            // Only a refusal counts here, so the host may be spared its ordinary prompt.
            let own = &self.request.choices;
            let args =
                inventory.args.iter().map(ToString::to_string).chain(own.args.clone()).collect();
            let choices = HostChoices { agents: vec![host.name.into()], args, ..own.clone() };
            if !work.entries.is_empty() {
                results.extend(
                    self.audit(&work, &choices, (&options, ids), Stage::DailyWork).await?.results,
                );
            }
        }
        Ok(results)
    }

    async fn audit(
        &self,
        policy: &Policy,
        choices: &HostChoices,
        (options, ids): (&Options, &[String]),
        stage: Stage,
    ) -> Result<Report> {
        let audit = PolicyAudit::new(&[self.request.folder.into()], policy, "", choices, options)?;
        let mut work: Vec<_> =
            audit.suites.iter().map(|it| Work::new(it, options)).try_collect()?;
        work.iter_mut()
            .for_each(|work| work.plan.retain(|it| ids.is_empty() || ids.contains(&it.id)));

        Ok(Report {
            skipped: audit.left_out.clone(),
            ..self.carry_out(work, options, stage).await?.report
        })
    }

    async fn carry_out(
        &self,
        mut work: Vec<Work<'_>>,
        options: &Options,
        stage: Stage,
    ) -> Result<Run> {
        work.iter_mut().for_each(|it| it.share_controls(&self.known_controls));
        // Daily work goes on beside another run, which has the display.
        let progress =
            if stage == Stage::DailyWork { Box::new(|_| {}) } else { (self.request.watch)(&work)? };
        Ok(Run::from_iter(runner::run_in(&self.slots, work, options, &*progress).await))
    }
}
