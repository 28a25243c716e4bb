//! Runs a suite, and then again on the variant that its remedies describe. Prints both reports.

use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, Result};
use guardproof_engine::{KEEPER_ARGUMENT, LoadedSuite, Options, Variant, Work};
use itertools::Itertools;

fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let suite = args.next().context("give a suite, and optionally a host's program")?;
    if suite == KEEPER_ARGUMENT {
        return guardproof_engine::serve_keeper();
    }
    let suite = LoadedSuite::read(Path::new(&suite))?;
    let run = |variant| {
        let state_dir = guardproof_engine::default_state_dir().context("HOME is not set")?;
        let (only, layers, live) = Default::default();
        let options = Options {
            only,
            variant,
            layers,
            live,
            lists_keys: false,
            jobs: NonZeroUsize::MIN,
            state_dir,
        };
        let work = vec![Work::new(&suite, &options)?];
        anyhow::Ok(
            guardproof_engine::block_on(guardproof_engine::run(work, &options, &|_| {}))?
                .remove(0)
                .report,
        )
    };

    let before = run(Variant::default())?;
    let edits =
        before.problems().flat_map(|result| result.judgement.edits.clone()).dedup().collect();
    let after = run(Variant { edits, binary: args.next().map(Into::into), ..Variant::default() })?;
    Ok(serde_json::to_writer_pretty(std::io::stdout(), &[before, after])?)
}
