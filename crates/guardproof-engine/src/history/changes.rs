//! When each verdict changed.

use std::collections::HashMap;
use std::path::PathBuf;

use guardproof_core::report::{Status, Verdict};
use jiff::Timestamp;
use serde::Serialize;

use super::StoredRun;

/// The changes in the runs that it has been given so far.
#[derive(Default, Serialize)]
pub struct Timeline {
    /// The oldest first.
    pub changes: Vec<VerdictChange>,
    #[serde(skip)]
    latest: HashMap<(PathBuf, String), PastResult>,
}

#[derive(Serialize)]
pub struct VerdictChange {
    pub id: String,
    pub suite: String,
    /// The last run with the old verdict.
    pub before: PastResult,
    /// The first run with the new one.
    pub after: PastResult,
}

/// One result in one run.
#[derive(Clone, Serialize)]
pub struct PastResult {
    pub run: String,
    pub started: Timestamp,
    pub verdict: Verdict,
    pub status: Status,
    pub host: Option<String>,
    pub host_version: Option<String>,
    pub config_digest: Option<String>,
    pub reason: String,
}

impl Timeline {
    /// Takes the next run. A result is compared with the last run of its own suite that had it.
    pub fn add(&mut self, run: &StoredRun) {
        for result in run.report.results.iter().filter(|result| result.is_measurable()) {
            let (target, suite) = (run.report.target_of(result), run.path_of(&result.suite));
            let after = PastResult {
                run: run.name.clone(),
                started: run.started,
                verdict: result.judgement.current_verdict(),
                status: result.judgement.status,
                host: target.and_then(|target| target.host.clone()),
                host_version: target.and_then(|target| target.host_version.clone()),
                config_digest: target.and_then(|target| target.config_digest.clone()),
                reason: result.judgement.reason.clone(),
            };
            let before = self.latest.insert((suite.clone(), result.id.clone()), after.clone());
            let differs =
                |it: &PastResult| (it.verdict, it.status) != (after.verdict, after.status);
            if let Some(before) = before.filter(differs) {
                let (id, suite) = (result.id.clone(), suite.display().to_string());
                self.changes.push(VerdictChange { id, suite, before, after });
            }
        }
    }
}
