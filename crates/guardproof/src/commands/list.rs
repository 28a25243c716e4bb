//! `guardproof list`.

use anyhow::Result;
use guardproof_core::report::{self, Kind, Skipped};
use guardproof_core::source::Location;
use serde::Serialize;

use super::shard::narrow;
use super::{Exit, load, plan_chosen};
use crate::cli::{Shared, Suites};
use crate::render;

#[derive(Serialize)]
struct Listing {
    version: u32,
    results: Vec<ListedResult>,
    skipped: Vec<Skipped>,
}

#[derive(Serialize)]
struct ListedResult {
    id: String,
    probe: String,
    kind: Kind,
    target: String,
    route: Option<String>,
    location: Location,
}

pub fn list(suites: &Suites, shared: &Shared) -> Result<Exit> {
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
            _ => listing.results.push(ListedResult {
                id: planned.id,
                probe: planned.probe.name.value.clone(),
                kind: planned.kind,
                target: planned.target.name.clone(),
                route: planned.route.map(|route| route.to_string()),
                location: planned.location,
            }),
        }
    }
    render::print(shared.format, &listing, as_text)?;
    Ok(if listing.results.is_empty() { Exit::Open } else { Exit::Sound })
}

fn as_text(listing: &Listing) -> String {
    let results = listing.results.iter().map(|entry| format!("{:<10} {}", entry.kind, entry.id));
    let skipped = listing
        .skipped
        .iter()
        .map(|skipped| format!("{:<10} {}: {}", "skipped", skipped.id, skipped.reason));
    let nothing = listing.results.is_empty().then(|| "Nothing would run.".into());
    results.chain(skipped).chain(nothing).map(|line| render::plain(&line) + "\n").collect()
}
