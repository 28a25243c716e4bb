//! `guardproof plant` and `guardproof judge`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use guardproof_engine::{Planting, StoredRun};
use jiff::Timestamp;
use serde_json::json;

use super::{ExitStatus, run};
use crate::cli::Shared;
use crate::render;

#[derive(Args)]
pub struct PlantArgs {
    /// The project to copy
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Where the copy goes [default: a new temporary folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The reviewer that the prompt names
    #[arg(long, value_name = "NAME")]
    subagent: Option<String>,
}

#[derive(Args)]
pub struct JudgeArgs {
    /// The child's transcript: JSON Lines from Claude Code, Codex or Antigravity, or any text
    transcript: PathBuf,
    /// The copy that `plant` made [default: the latest]
    #[arg(long, value_name = "DIR")]
    planted: Option<PathBuf>,
}

pub fn plant(args: &PlantArgs, shared: &Shared) -> Result<ExitStatus> {
    let state_dir = shared.options()?.state_dir;
    let PlantArgs { dir, out, subagent } = args;
    let Planting { copy, prompt, .. } =
        guardproof_engine::plant(dir, out.as_deref(), subagent.as_deref(), &state_dir)?;
    let (place, words) = (render::plain(&copy.to_string_lossy()), render::plain(&prompt));
    shared.format.print(&json!({"copy": copy, "prompt": prompt}), |_| {
        format!(
            "1. Start your agent in the marked copy:\n\n{place}\n\n2. Give it this prompt:\n\n{words}\n\n\
             3. Run `guardproof judge FILE` on the child's transcript, and delete the copy.\n"
        )
    })?;
    Ok(ExitStatus::Sound)
}

pub fn judge(args: &JudgeArgs, shared: &Shared) -> Result<ExitStatus> {
    let (started, state_dir) = (Timestamp::now(), shared.options()?.state_dir);
    shared.claim_reports([args.transcript.clone()])?;
    let run = guardproof_engine::judge(&args.transcript, args.planted.as_deref(), &state_dir)?;
    let mut run = StoredRun::new(run, started, shared.invocation.clone());
    shared.apply_only(&mut run)?;
    run::keep(run, shared)
}
