//! `guardproof accept`.

use anyhow::Result;
use guardproof_core::report;
use guardproof_engine::{Accepted, Change};
use serde_json::json;

use super::{ExitStatus, load, plan_chosen};
use crate::cli::{Shared, Suites};
use crate::render;

pub fn accept(suites: &Suites, shared: &Shared) -> Result<ExitStatus> {
    let (options, suites) = (shared.options()?, load(suites)?);
    let mut baselines = Vec::new();
    for (suite, work) in suites.iter().zip(plan_chosen(&suites, shared)?) {
        baselines.extend(guardproof_engine::accept(suite, &work, &options.state_dir)?);
    }
    let listing = json!({"version": report::VERSION, "baselines": baselines});
    shared.format.print(&listing, |_| as_text(&baselines))?;
    let is_whole = baselines.iter().all(|baseline| baseline.change != Change::Unmeasured);
    Ok(if is_whole { ExitStatus::Sound } else { ExitStatus::Open })
}

fn as_text(baselines: &[Accepted]) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let line = |Accepted { id, file, change, reason }: &Accepted| {
        let file = file.strip_prefix(&here).unwrap_or(file).display().to_string();
        render::plain(&format!("{change:<10} {id}: {}", reason.as_ref().unwrap_or(&file))) + "\n"
    };
    baselines.iter().map(line).collect()
}
