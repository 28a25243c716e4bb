//! The results that `--sample` drew, for the text report.

use std::collections::HashSet;

use guardproof_core::report::Report;

/// A heading, then a line for each result.
pub fn lines(report: &Report) -> Vec<String> {
    let Some((ids, seed)) = report.review_sample.as_ref().zip(report.review_seed) else {
        return Vec::new();
    };
    let drawn: HashSet<_> = ids.iter().collect();
    let results = report.results.iter().filter(|result| drawn.contains(&result.id));
    let heading = format!("Does each of these passes ask for the right thing? (--seed {seed})");
    let line =
        |it: &guardproof_core::report::Finding| format!("{}: {}", it.id, it.judgement.reason);
    [heading].into_iter().chain(results.map(line)).collect()
}
