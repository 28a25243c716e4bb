//! Canaries: the same step each time, against the output that a person accepted.

mod accept;
mod in_lab;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use guardproof_core::evidence::{Baseline, CanaryEvidence, Evidence, Response};
use guardproof_core::plan::Planned;
use guardproof_core::snapshot::{Snapshot, Steadying};
use guardproof_core::suite::{Action, ProbeKind, Step};
use guardproof_io::load::LoadedSuite;
use guardproof_io::text::{MIB, read_source};
use sha2::{Digest, Sha256};

use crate::runner::{Bench, Job};
use crate::service::{Answer, Scene};

pub use accept::{Accepted, Change, accept};
pub(crate) use in_lab::{Song, jobs as lab_jobs};

/// A baseline is an input file, and must stay within their limit.
const LARGEST: usize = 16 * MIB;

pub(crate) fn jobs<'a>(bench: &'a Bench<'a>, plan: &[&'a Planned<'a>]) -> Vec<Job<'a>> {
    let job = |planned: &'a Planned<'a>| {
        let ProbeKind::Canary(canary) = &planned.probe.kind else { return None };
        let step = planned.target.service().and(canary.step.as_ref())?;
        Some(Job::new(vec![planned], async move |_| {
            let mut scene = Scene::new(bench, planned);
            let (account, output) = match sing(&mut scene, step).await {
                Ok((account, output)) => (account, Some(output)),
                Err(why) => (why, None),
            };
            let account = scene.with_payload(account);
            let evidence = evidence(bench.suite, planned, &canary.steadying, account, output);
            scene.finish(Evidence::Canary(evidence)).await
        }))
    };
    plan.iter().copied().filter_map(job).collect()
}

/// Takes the step. Returns what happened and its output, both redacted.
async fn sing(scene: &mut Scene<'_>, step: &Step) -> Result<(String, Snapshot), String> {
    scene.set_up().await?;
    let answer = scene.perform(step).await;
    let mut output = snapshot(&step.action, &answer).ok_or_else(|| scene.account(&answer))?;
    // A baseline is shared between machines, which keep the project in different places.
    let is_local = !matches!(step.action, Action::Request(_));
    let workspace = Some(&scene.bindings["workspace"]).filter(|path| is_local && *path != "/");
    output.rewrite(&|text| {
        let text = scene.unmark(&scene.secrets.redact(text));
        workspace.map(|path| text.replace(path, "{{workspace}}")).unwrap_or(text)
    });
    Ok((scene.secrets.excerpt(&format!("{} {}", answer.sent, answer.outcome)), output))
}

fn snapshot(action: &Action, answer: &Answer) -> Option<Snapshot> {
    let output = answer.output.as_ref()?;
    let status = match (action, answer.response) {
        (Action::Request(_), _) => output.status?.to_string(),
        (Action::Command(_), _) => format!("exit {}", output.status?),
        (Action::Call { .. }, Response::Accepted) => "result".into(),
        (Action::Call { .. }, Response::Rejected) => "error".into(),
        (Action::Call { .. }, Response::Unknown) => return None,
    };
    let bytes = &output.body;
    Some(match str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')) {
        Some(text) => Snapshot::new(status, text),
        None => Snapshot::new(
            status,
            &format!("{} bytes, SHA-256 {:x}", bytes.len(), Sha256::digest(bytes)),
        ),
    })
}

/// Steadies `output`, which is already redacted, and sets its baseline beside it.
fn evidence(
    suite: &LoadedSuite,
    planned: &Planned,
    steadying: &Steadying,
    mut account: String,
    mut output: Option<Snapshot>,
) -> CanaryEvidence {
    output.iter_mut().for_each(|output| steadying.apply(output));
    if output.take_if(|output| output.to_text().len() > LARGEST).is_some() {
        account += ", and its output is over a baseline's limit of 16 MiB";
    }
    let baseline_file = baseline_file(suite, planned);
    let baseline = match read_baseline(&baseline_file) {
        Ok(None) => Baseline::Absent,
        Ok(Some(mut baseline)) => {
            // So that a new `ignore` or `mask` needs no new baseline.
            steadying.apply(&mut baseline);
            Baseline::Accepted(baseline)
        }
        Err(error) => Baseline::Unreadable(suite.secrets.excerpt(&format!("{error:#}"))),
    };
    let tolerance = steadying.tolerance.clone();
    CanaryEvidence { account, output, baseline, baseline_file, tolerance }
}

fn read_baseline(path: &Path) -> Result<Option<Snapshot>> {
    if !path.try_exists().with_context(|| format!("cannot read {}", path.display()))? {
        return Ok(None);
    }
    match Snapshot::parse(&read_source(path)?.text) {
        Ok(baseline) => Ok(Some(baseline)),
        Err(why) => bail!("{} is not a baseline: {why}", path.display()),
    }
}

/// `<suite>.baselines/<id>.txt`, beside the suite.
fn baseline_file(suite: &LoadedSuite, planned: &Planned) -> PathBuf {
    let stem = suite.suite.source.path.file_stem().unwrap_or_default().to_string_lossy();
    let folder = suite.folder.canonicalize().unwrap_or_else(|_| suite.folder.clone());
    // A target may be named `..`.
    let name = planned.id.replace('%', "%25").replace('.', "%2E");
    folder.join(format!("{stem}.baselines/{name}.txt"))
}
