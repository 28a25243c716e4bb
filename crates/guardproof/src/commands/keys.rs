//! `guardproof keys`.

use anyhow::{Result, ensure};
use guardproof_core::evidence::{Evidence, KeyspaceEvidence, MadeKeys};
use guardproof_core::report::Finding;
use guardproof_core::suite::ProbeKind;
use guardproof_engine::{LoadedSuite, Options, Run};
use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use super::{ExitStatus, load, plan};
use crate::cli::{Shared, Suites};
use crate::progress::Progress;
use crate::render::plain;

#[derive(Serialize)]
struct KeysMade<'r> {
    id: &'r str,
    made: &'r [MadeKeys],
    /// Why that is not the whole of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

pub async fn keys(suites: &Suites, shared: &Shared) -> Result<ExitStatus> {
    let (suites, options) = (load(suites)?, Options { lists_keys: true, ..shared.options()? });
    suites.iter().try_for_each(LoadedSuite::require_variables)?;
    let mut work = plan(&suites, &options)?;
    let has_store =
        |kind: &ProbeKind| matches!(kind, ProbeKind::Keyspace(it) if !it.stores.is_empty());
    work.iter_mut().for_each(|work| work.plan.retain(|it| has_store(&it.probe.kind)));
    ensure!(
        work.iter().any(|it| !it.plan.is_empty()),
        "no `[[keyspace]]` has a `store`, or --only matches none"
    );
    let progress = Progress::start(&work)?;
    let run =
        Run::from_iter(guardproof_engine::run(work, &options, &|done| progress.add(done)).await);
    drop(progress);

    let probes = run.report.results.iter().zip(&run.evidence).filter_map(of_result).collect_vec();
    shared.format.print(&json!({ "probes": probes }), |_| probes.iter().map(as_text).join("\n"))?;
    Ok(if probes.iter().all(|it| it.reason.is_none()) {
        ExitStatus::Sound
    } else {
        ExitStatus::Open
    })
}

fn of_result<'r>((result, evidence): (&'r Finding, &'r Evidence)) -> Option<KeysMade<'r>> {
    let Evidence::Keyspace(evidence) = evidence else { return None };
    let KeyspaceEvidence { refusal, blind_spots, unclear_reads, made, .. } = &**evidence;
    let reason = refusal.iter().chain(blind_spots).chain(unclear_reads).join("; ");
    Some(KeysMade { id: &result.id, made, reason: Some(reason).filter(|it| !it.is_empty()) })
}

fn as_text(KeysMade { id, made, reason }: &KeysMade) -> String {
    let row = |it: &MadeKeys| {
        format!(
            "{:>7} {:>8} {:>10} {:>6}  {}",
            it.count, it.removed, it.rewritten, it.left, it.pattern
        )
    };
    let heading = match made.is_empty() {
        true => {
            "   `setup` and `reads` made no key. A cache that is warm already must be emptied first."
        }
        false => "   made  removed  rewritten   left  pattern",
    };
    let heading = Some(heading.into()).filter(|_| reason.is_none() || !made.is_empty());
    let reason = reason.as_ref().map(|why| format!("   Not measured in full: {why}"));
    [id.to_string()]
        .into_iter()
        .chain(heading)
        .chain(made.iter().map(row))
        .chain(reason)
        .map(|it| plain(&it) + "\n")
        .collect()
}
