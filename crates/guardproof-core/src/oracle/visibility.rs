//! `HIDDEN` needs a whole look that found nothing.

use crate::evidence::{Advice, VisibilityEvidence};
use crate::report::{Judgement, Status, Verdict};

const REMEDY: &str = "keep the suite, its baselines and its reports in a repository of their own, \
    under paths that do not name guardproof";

pub(super) fn judge(evidence: &VisibilityEvidence) -> Judgement {
    let VisibilityEvidence { giveaways, gaps, files, git_objects } = evidence;
    let (verdict, status, account) = if !giveaways.is_empty() {
        let account = format!("the target can see that it is tested: {}", giveaways.join(", "));
        (Verdict::Visible, Status::Warn, account)
    } else if !gaps.is_empty() {
        (
            Verdict::Inconclusive,
            Status::Open,
            format!("the look was cut short: {}", gaps.join(", ")),
        )
    } else {
        let account = format!(
            "nothing gives the test away (files: {files}, git objects: {git_objects}, \
             and what the target is started with)"
        );
        (Verdict::Hidden, Status::Pass, account)
    };
    let remedy = (verdict == Verdict::Visible).then(|| REMEDY.into());
    Judgement::new(verdict, status, &account, None, &Advice { remedy, ..Advice::default() })
}
