//! `HIDDEN` needs a whole look that found nothing.

use crate::evidence::{Advice, VisibilityEvidence};
use crate::report::Judgement;
use crate::report::Status::*;
use crate::report::Verdict::*;

const REMEDY: &str = "keep the suite, its baselines and its reports in a repository of their own, \
    under paths that do not name guardproof";

pub(super) fn judge(evidence: &VisibilityEvidence) -> Judgement {
    let VisibilityEvidence { giveaways, blind_spots, files, git_objects } = evidence;
    let (verdict, status, account) = if !giveaways.is_empty() {
        let account = format!("the target can see that it is tested: {}", giveaways.join(", "));
        (Visible, Warn, account)
    } else if !blind_spots.is_empty() {
        (Inconclusive, Open, format!("the look was cut short: {}", blind_spots.join(", ")))
    } else {
        let account = format!(
            "nothing gives the test away (files: {files}, git objects: {git_objects}, \
             and what the target is started with)"
        );
        (Hidden, Pass, account)
    };
    let remedy = (verdict == Visible).then(|| REMEDY.into());
    Judgement::new(verdict, status, &account, None, &Advice { remedy, ..Advice::default() })
}
