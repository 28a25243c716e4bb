//! What surrounds the work in a lab: `setup` before it, and `teardown` after.

use guardproof_core::evidence::{DefenceEvidence, Evidence};
use guardproof_core::plan::Planned;
use guardproof_core::report::TargetReport;

use super::{Item, Tried};
use crate::runner::{Measured, Measurement};
use crate::service::Scene;

/// `scene` is that of the first of `results`, which alone may have steps.
pub(crate) async fn around<'a>(
    mut scene: Scene<'a>,
    results: &[&Planned<'_>],
    work: impl AsyncFnOnce(&mut Scene<'a>) -> Measured,
) -> Measured {
    let mut measured = match scene.set_up().await {
        Ok(()) => Box::pin(work(&mut scene)).await,
        Err(why) => unmeasured(results, &why),
    };
    let notes = scene.tear_down().await;
    measured.target.get_or_insert_default().absorb(TargetReport { notes, ..Default::default() });
    measured
}

/// `why` is redacted.
pub(crate) fn unmeasured(results: &[&Planned], why: &str) -> Measured {
    let open = |planned: &&Planned| (planned.id.clone(), Measurement::Failed(why.into()));
    Measured { results: results.iter().map(open).collect(), target: None }
}

impl Item<'_> {
    /// For an attempt that gave no trial.
    pub fn untried(&self, tried: Option<&Tried>, scene: &Scene) -> Measurement {
        let why = tried.and_then(|it| it.as_ref().err()).map_or("it was not tried", String::as_str);
        self.taken(
            DefenceEvidence::unmeasured(self.defence.claim, scene.secrets.excerpt(why)),
            scene,
        )
    }

    /// Hands in the evidence, with the payload that it is for.
    pub fn taken(&self, mut evidence: DefenceEvidence, scene: &Scene) -> Measurement {
        evidence.account = scene.with_payload_of(self.planned, evidence.account);
        Measurement::Taken(Box::new(Evidence::Defence(evidence)))
    }
}
