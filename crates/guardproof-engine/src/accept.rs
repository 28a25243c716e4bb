//! Takes the outputs of the last run as the baselines.

use std::collections::HashMap;
use std::fs::{self};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use guardproof_core::evidence::{CanaryEvidence, Evidence};
use guardproof_core::report::Kind;
use guardproof_core::snapshot::{Snapshot, Steadying};
use guardproof_io::load::LoadedSuite;
use serde::Serialize;

use crate::canary::{baseline_file, read_baseline};
use crate::history::StoredRun;
use crate::history::stored_runs;
use crate::runner::Work;
use crate::state;

/// What became of one canary's baseline.
#[derive(Serialize)]
pub struct Accepted {
    pub id: String,
    pub file: PathBuf,
    pub change: Change,
    /// Why there was nothing to accept.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Change {
    Created,
    Updated,
    Unchanged,
    Unmeasured,
}

/// Writes a baseline for each canary of `work` that the suite's last run of canaries measured.
pub fn accept(suite: &LoadedSuite, work: &Work, state_dir: &Path) -> Result<Vec<Accepted>> {
    let canaries = work.plan.iter().filter(|planned| planned.kind == Kind::Canary);
    let files: Vec<_> = canaries.map(|it| (&it.id, baseline_file(suite, it))).collect();
    let name = suite.suite.source.path.display();
    ensure!(!files.is_empty(), "{name} has no canary, or --only matches none");
    let is_ours = |run: &HashMap<_, _>| files.iter().any(|(_, file)| run.contains_key(file));
    let mut runs = stored_runs(state_dir).into_iter().map(|path| canaries_of(&path));
    let Some(run) = runs.find(|run| run.as_ref().map_or(true, is_ours)).transpose()? else {
        bail!("no stored run has the canaries of {name}: run `guardproof run` first");
    };
    let mut accepted = Vec::new();
    for (id, file) in files {
        let Some(evidence) = run.get(&file) else { continue };
        let (change, reason) = match &evidence.output {
            Some(output) => (replace(&file, output, &evidence.tolerance)?, None),
            None => (Change::Unmeasured, Some(evidence.account.clone())),
        };
        accepted.push(Accepted { id: id.clone(), file, change, reason });
    }
    Ok(accepted)
}

/// By baseline file. A run that cannot be read is an error, or an older one would pass for the last.
fn canaries_of(path: &Path) -> Result<HashMap<PathBuf, CanaryEvidence>> {
    let evidence = StoredRun::read(path)?.map(|run| run.evidence).unwrap_or_default();
    let canary = |evidence| match evidence {
        Evidence::Canary(canary) => Some((canary.baseline_file.clone(), canary)),
        _ => None,
    };
    Ok(evidence.into_iter().filter_map(canary).collect())
}

/// A number within its tolerance stays as it is, or drift in small steps would never add up.
fn replace(file: &Path, output: &Snapshot, tolerance: &[(String, f64)]) -> Result<Change> {
    let baseline = read_baseline(file);
    let kept = baseline.iter().flatten().map(|it| Steadying::forgive(tolerance, output, it)).next();
    let output = kept.as_ref().unwrap_or(output);
    let change = match baseline {
        Ok(Some(baseline)) if baseline == *output => return Ok(Change::Unchanged),
        Ok(None) => Change::Created,
        _ => Change::Updated,
    };
    let write = || {
        file.parent().map(fs::create_dir_all).transpose()?;
        state::write_whole(file, 0o666, output.to_text().as_bytes())
    };
    write().with_context(|| format!("cannot write {}", file.display()))?;
    Ok(change)
}
