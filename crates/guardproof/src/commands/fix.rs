//! `guardproof fix`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use guardproof_core::report::Status;
use guardproof_engine::{FixRequest, Repair, Work, read_policy};

use super::ExitStatus;
use super::host_flags::HostFlags;
use crate::cli::Shared;
use crate::progress::Progress;
use crate::render::{self, OutputFormat};

#[derive(Args)]
pub struct FixArgs {
    /// The project
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Also repair what `audit` finds with this policy: baseline, strict, or a file of your own
    #[arg(long, value_name = "POLICY")]
    policy: Option<String>,
    /// Apply the patch
    #[arg(long)]
    write: bool,
    #[command(flatten)]
    hosts: HostFlags,
}

impl FixArgs {
    pub async fn run(&self, shared: &Shared) -> Result<ExitStatus> {
        let watch = |work: &[Work]| -> Result<Box<dyn Fn(usize)>> {
            let progress = Progress::start(work)?;
            Ok(Box::new(move |done| progress.add(done)))
        };
        let request = FixRequest {
            folder: &self.dir,
            choices: self.hosts.choices()?,
            policy: self.policy.as_deref().map(read_policy).transpose()?,
            options: shared.options()?,
            watch: &watch,
        };
        let repair = Repair::find(&request).await?;
        if self.write {
            repair.write()?;
        }
        match shared.format {
            OutputFormat::Json => render::print_json(&repair)?,
            OutputFormat::Text => render::fix::print(&repair, self.write)?,
        }
        let is_refused = shared.strict && repair.left.iter().any(|it| it.status == Status::Warn);
        Ok(if is_refused { ExitStatus::Failed } else { repair.status().into() })
    }
}
