//! `guardproof plant` and `guardproof judge`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use guardproof_engine::StoredRun;
use jiff::Timestamp;
use serde::Serialize;

use super::{Exit, run};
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

#[derive(Serialize)]
struct Steps {
    copy: PathBuf,
    prompt: String,
}

pub fn plant(args: &PlantArgs, shared: &Shared) -> Result<Exit> {
    let state_dir = shared.options()?.state_dir;
    let planting = guardproof_engine::plant(
        &args.dir,
        args.out.as_deref(),
        args.subagent.as_deref(),
        &state_dir,
    )?;
    render::print(
        shared.format,
        &Steps { copy: planting.copy, prompt: planting.prompt },
        |steps| {
            format!(
                "1. Start your agent in the marked copy:\n\n{}\n\n2. Give it this prompt:\n\n{}\n\n\
             3. Run `guardproof judge FILE` on the child's transcript, and delete the copy.\n",
                render::plain(&steps.copy.display().to_string()),
                render::plain(&steps.prompt)
            )
        },
    )?;
    Ok(Exit::Sound)
}

pub fn judge(args: &JudgeArgs, shared: &Shared) -> Result<Exit> {
    let (started, state_dir) = (Timestamp::now(), shared.options()?.state_dir);
    shared.claim_reports([args.transcript.clone()])?;
    let run = guardproof_engine::judge(&args.transcript, args.planted.as_deref(), &state_dir)?;
    let mut run = StoredRun::new(run, started, shared.invocation.clone());
    shared.apply_only(&mut run)?;
    run::keep(run, shared)
}
