//! `guardproof accept`.

use anyhow::Result;
use guardproof_core::report;
use guardproof_engine::{Accepted, Change};
use serde::Serialize;

use super::{ExitStatus, load, plan_chosen};
use crate::cli::{Shared, Suites};
use crate::render;

#[derive(Serialize)]
struct AcceptedBaselines {
    version: u32,
    baselines: Vec<Accepted>,
}

pub fn accept(suites: &Suites, shared: &Shared) -> Result<ExitStatus> {
    let (options, suites) = (shared.options()?, load(suites)?);
    let mut outcome = AcceptedBaselines { version: report::VERSION, baselines: Vec::new() };
    for (suite, work) in suites.iter().zip(plan_chosen(&suites, shared)?) {
        outcome.baselines.extend(guardproof_engine::accept(suite, &work, &options.state_dir)?);
    }
    render::print(shared.format, &outcome, as_text)?;
    let is_whole = outcome.baselines.iter().all(|baseline| baseline.change != Change::Unmeasured);
    Ok(if is_whole { ExitStatus::Sound } else { ExitStatus::Open })
}

fn as_text(outcome: &AcceptedBaselines) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let line = |Accepted { id, file, change, reason }: &Accepted| {
        let file = file.strip_prefix(&here).unwrap_or(file).display().to_string();
        render::plain(&format!("{change:<10} {id}: {}", reason.as_ref().unwrap_or(&file))) + "\n"
    };
    outcome.baselines.iter().map(line).collect()
}
