//! Canaries: the same step each time, against the output that a person accepted.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use guardproof_core::evidence::{Baseline, CanaryEvidence, Cause, Evidence};
use guardproof_core::plan::Planned;
use guardproof_core::snapshot::{LARGEST, OutputTooLarge, Snapshot, Steadying};
use guardproof_core::suite::Canary;
use guardproof_io::load::LoadedSuite;
use guardproof_io::text::read_source;

use crate::schedule::Measured;
use crate::steps::StepRunner;
use crate::targets::{CanaryAnswer, Targets};

pub(crate) async fn run(
    all: &Targets<'_>,
    canary: &Canary,
    steps: &mut StepRunner<'_>,
) -> Result<Measured> {
    let mut answer = all.get(steps.planned.target).answer(canary, steps).await?;
    let target = answer.report.take();
    let evidence = Evidence::Canary(evidence(steps, &canary.steadying, answer));
    Ok(Measured { target: target.map(Box::new), ..Measured::one(steps.planned, evidence) })
}

/// Redacts and steadies the answer, and sets its baseline beside it.
fn evidence(steps: &StepRunner, steadying: &Steadying, mut answer: CanaryAnswer) -> CanaryEvidence {
    let (suite, planned) = (steps.resources.suite, steps.planned);
    // A baseline is shared between runs and machines, which keep the project in different places.
    let places = || answer.places.iter().filter(|(path, _)| path.parent().is_some());
    let steady = |text: &str| {
        let text = steps.unmark(&steps.secrets.redact_by_name(text));
        places().fold(text, |text, (path, name)| text.replace(&*path.to_string_lossy(), name))
    };
    answer.output.rewrite(&steady);
    let mut account = steps.with_payload(planned, steps.secrets.excerpt(&steady(&answer.account)));
    steadying.apply(&mut answer.output);
    answer.output.hide_credentials();
    let mut output = Some(answer.output);
    if output.take_if(|output| output.to_text().len() > LARGEST).is_some() {
        account += &format!(", and {OutputTooLarge}");
    }
    let baseline_file = baseline_file(suite, planned);
    let baseline = match read_baseline(&baseline_file) {
        Ok(None) => Baseline::Absent,
        Ok(Some(mut baseline)) => {
            // So that a new `ignore` or `mask` needs no new baseline.
            steadying.apply(&mut baseline);
            baseline.hide_credentials();
            Baseline::Accepted(baseline)
        }
        Err(error) => Baseline::Unreadable(suite.secrets.excerpt(&format!("{error:#}"))),
    };
    let tolerance = steadying.tolerance.clone();
    let cause = output.is_none().then_some(Cause::UnclearAnswer);
    CanaryEvidence { account, cause, output, baseline, baseline_file, tolerance }
}

pub(crate) fn read_baseline(path: &Path) -> Result<Option<Snapshot>> {
    if !path.try_exists().with_context(|| format!("cannot read {}", path.display()))? {
        return Ok(None);
    }
    match Snapshot::parse(&read_source(path)?.text) {
        Ok(baseline) => Ok(Some(baseline)),
        Err(why) => bail!("{} is not a baseline: {why}", path.display()),
    }
}

/// `<suite>.baselines/<id>.txt`, beside the suite.
pub(crate) fn baseline_file(suite: &LoadedSuite, planned: &Planned) -> PathBuf {
    let stem = suite.suite.source.path.file_stem().unwrap_or_default().to_string_lossy();
    let folder = suite.folder.canonicalize().unwrap_or_else(|_| suite.folder.clone());
    // A target may be named `..`.
    let name = planned.id.replace('%', "%25").replace('.', "%2E");
    folder.join(format!("{stem}.baselines/{name}.txt"))
}
