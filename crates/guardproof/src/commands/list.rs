//! `guardproof list`.

use anyhow::Result;
use guardproof_core::report::{self, ResultName, Skipped};
use serde::Serialize;

use super::shard::narrow;
use super::{ExitStatus, load, plan_chosen};
use crate::cli::{Shared, Suites};
use crate::render;

#[derive(Serialize)]
struct Listing {
    version: u32,
    results: Vec<ResultName>,
    skipped: Vec<Skipped>,
}

pub fn list(suites: &Suites, shared: &Shared) -> Result<ExitStatus> {
    let suites = load(suites)?;
    let mut listing =
        Listing { version: report::VERSION, results: Vec::new(), skipped: Vec::new() };
    let mut work = plan_chosen(&suites, shared)?;
    narrow(&mut work, shared);
    for planned in work.into_iter().flat_map(|work| work.plan) {
        match planned.lacking {
            Some(reason) if !planned.required => {
                listing.skipped.push(Skipped { id: planned.id, reason })
            }
            _ => listing.results.push(planned.name()),
        }
    }
    render::print(shared.format, &listing, as_text)?;
    Ok(if listing.results.is_empty() { ExitStatus::Open } else { ExitStatus::Sound })
}

fn as_text(listing: &Listing) -> String {
    let results = listing.results.iter().map(|entry| format!("{:<10} {}", entry.kind, entry.id));
    let skipped = listing.skipped.iter().map(|it| format!("skipped    {}: {}", it.id, it.reason));
    let nothing = listing.results.is_empty().then(|| "Nothing would run.".into());
    results.chain(skipped).chain(nothing).map(|line| render::plain(&line) + "\n").collect()
}
