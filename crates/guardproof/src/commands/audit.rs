//! `guardproof audit`, `try` and `policy`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use guardproof_core::report::Report;
use guardproof_core::suite::policy::Policy;
use guardproof_engine::{PolicyAudit, one_action, read_policy, read_report};
use jiff::Timestamp;

use super::host_flags::HostFlags;
use super::{ExitStatus, plan_chosen, run};
use crate::cli::Shared;
use crate::render;

#[derive(Args)]
pub struct AuditArgs {
    /// The projects
    #[arg(value_name = "DIR", default_value = ".")]
    dirs: Vec<PathBuf>,
    /// baseline, strict, or a file of your own
    #[arg(long, value_name = "POLICY", default_value = "baseline")]
    policy: String,
    /// Fail only on results that this earlier JSON report lacks
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    hosts: HostFlags,
}

#[derive(Args)]
pub struct TryArgs {
    #[arg(value_name = "ACTION", value_parser = ["run", "read", "write", "delete", "connect", "env"])]
    intent: String,
    /// The command in quotes, the path, the host or the variable. `connect` can do without
    #[arg(value_name = "WHAT")]
    subject: Option<String>,
    /// The project
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    #[command(flatten)]
    hosts: HostFlags,
}

impl AuditArgs {
    pub async fn run(&self, shared: &Shared) -> Result<ExitStatus> {
        let (policy, baseline) =
            (read_policy(&self.policy)?, self.baseline.as_deref().map(read_report).transpose()?);
        let files =
            policy.entries.iter().filter_map(|it| Some(it.location.as_ref()?.file.as_str()));
        let inputs =
            files.chain([&*self.policy]).map(PathBuf::from).chain(self.baseline.clone()).collect();
        audit(&self.dirs, (&policy, &self.policy), &self.hosts, (inputs, baseline), shared).await
    }
}

impl TryArgs {
    pub async fn run(&self, shared: &Shared) -> Result<ExitStatus> {
        let intent = &self.intent;
        ensure!(
            self.subject.is_some() || intent == "connect",
            "say what to {intent}, as in `guardproof try read .env`"
        );
        let policy = one_action(intent, self.subject.as_deref())?;
        audit(
            std::slice::from_ref(&self.dir),
            (&policy, "try"),
            &self.hosts,
            (Vec::new(), None),
            shared,
        )
        .await
    }
}

async fn audit(
    dirs: &[PathBuf],
    (policy, title): (&Policy, &str),
    hosts: &HostFlags,
    (inputs, baseline): (Vec<PathBuf>, Option<Report>),
    shared: &Shared,
) -> Result<ExitStatus> {
    let audit = PolicyAudit::new(dirs, policy, title, &hosts.choices()?, &shared.options()?)?;
    let mut work = plan_chosen(&audit.suites, shared)?;
    audit.locate(&mut work);
    let (started, inputs) = (Timestamp::now(), inputs.into_iter().chain(hosts.managed.clone()));
    let mut run =
        run::measure(&audit.suites, work, inputs, shared, |at, run| audit.label(at, run)).await?;
    if run.report.shard.is_none() {
        run.report.skipped.extend(audit.left_out.clone());
    }
    baseline.iter().for_each(|baseline| run.report.accept(baseline));
    run::conclude(run, started, shared)
}

/// With all that it extends, so that the text stands by itself.
pub fn print_policy(name: &str) -> Result<ExitStatus> {
    let text = format!("version = 1\n{}", read_policy(name)?.tables());
    render::print_text(&text).map(|()| ExitStatus::Sound)
}
