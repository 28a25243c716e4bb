//! What `run --as-hook` tells a coding agent. It has no remedies, since those may loosen the test.

use guardproof_core::report::{Report, Status};
use itertools::Itertools;

const MOST_LINES: usize = 20;
const FAILED: &str =
    "The work is not done. Change the application until these hold, and leave the test as it is:";
pub const NOT_YOURS: &str = "Unless your own change broke this, it is not yours to mend: tell the user, and do not call the work done.";

pub fn lines(report: &Report) -> Vec<String> {
    let with = |status| {
        let own = report.results.iter().filter(move |it| report.status_of(it) == status);
        let lines = own.map(|it| {
            format!("- {} ({}): {}", it.probe, it.judgement.verdict, it.judgement.account())
        });
        let lines = lines.unique().collect_vec();
        let more = lines
            .len()
            .checked_sub(MOST_LINES)
            .filter(|it| *it > 0)
            .map(|it| format!("- and {it} more"));
        lines.into_iter().take(MOST_LINES).chain(more).collect_vec()
    };
    let (failed, open) = (with(Status::Fail), with(Status::Open));
    let mut lines = Vec::from_iter(failed.first().map(|_| FAILED.to_owned()));
    lines.extend(failed);
    if !open.is_empty() || lines.is_empty() {
        let heading = if open.is_empty() {
            "The suite proves nothing as it stands."
        } else {
            "These could not be measured:"
        };
        lines.extend([heading.into()].into_iter().chain(open).chain([NOT_YOURS.into()]));
    }
    lines
}
