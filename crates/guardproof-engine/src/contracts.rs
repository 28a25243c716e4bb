//! Requirement contracts, loaded as a suite.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use guardproof_core::suite::Suite;
use guardproof_io::load::{BadInput, LoadedSuite};
use guardproof_io::text::read_source;
use guardproof_stores::settings_from_url;

pub(crate) fn is_contract(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
        && !path.is_dir()
}

/// Reads suites and contracts. `store` is the URL of the store that the contracts are about.
pub fn read_suites(paths: &[impl AsRef<Path>], store: Option<&str>) -> Result<Vec<LoadedSuite>> {
    let paths = || paths.iter().map(AsRef::as_ref);
    ensure!(
        store.is_none() || paths().any(is_contract),
        "--store only goes with a contract, which is a .json file; a suite names its own stores"
    );
    let read = |path| {
        if is_contract(path) { read_contract(path, store) } else { LoadedSuite::read(path) }
    };
    paths().map(read).collect()
}

fn read_contract(path: &Path, store: Option<&str>) -> Result<LoadedSuite> {
    let source = read_source(path)?;
    let url = store.with_context(|| {
        format!(
            "{} is a contract, which needs --store, as in --store redis://127.0.0.1:6379",
            path.display()
        )
    })?;
    let (suite, skipped) = Suite::from_contracts(&source, settings_from_url(url)?)
        .map_err(|problem| BadInput { file: source, problem })?;
    Ok(LoadedSuite { skipped, ..LoadedSuite::from_suite(suite)? })
}
