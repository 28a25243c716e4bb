//! `guardproof list`.

use anyhow::Result;
use guardproof_core::report::{self, ResultName, Skipped};
use serde::Serialize;

use super::shard::narrow;
use super::{ExitStatus, load, plan_chosen};
use crate::cli::{Shared, Suites};
use crate::render;

#[derive(Serialize)]
struct Listing<'a> {
    version: u32,
    results: &'a [ResultName],
    skipped: &'a [Skipped],
}

pub fn list(suites: &Suites, shared: &Shared) -> Result<ExitStatus> {
    let suites = load(suites)?;
    let (mut results, mut skipped) = (Vec::new(), Vec::new());
    let mut work = plan_chosen(&suites, shared)?;
    narrow(&mut work, shared);
    for planned in work.into_iter().flat_map(|work| work.plan) {
        match planned.lacking {
            Some(reason) if !planned.required => skipped.push(Skipped { id: planned.id, reason }),
            _ => results.push(planned.name()),
        }
    }
    let document = Listing { version: report::VERSION, results: &results, skipped: &skipped };
    shared.format.print(&document, |_| as_text(&results, &skipped))?;
    Ok(if results.is_empty() { ExitStatus::Open } else { ExitStatus::Sound })
}

fn as_text(results: &[ResultName], skipped: &[Skipped]) -> String {
    let nothing = results.is_empty().then(|| "Nothing would run.".into());
    let results = results.iter().map(|entry| format!("{:<10} {}", entry.kind, entry.id));
    let skipped = skipped.iter().map(|it| format!("skipped    {}: {}", it.id, it.reason));

    results.chain(skipped).chain(nothing).map(|line| render::plain(&line) + "\n").collect()
}
