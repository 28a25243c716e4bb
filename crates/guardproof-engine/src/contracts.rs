//! Requirements: contracts that are loaded as a suite, and the texts that `triage` sorts.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use guardproof_core::contract::Contract;
use guardproof_core::suite::{MOST_RESULTS, Suite};
use guardproof_io::load::{BadInput, LoadedSuite};
use guardproof_io::text;
use guardproof_io::text::read_source;
use guardproof_stores::settings_from_url;

pub(crate) fn is_contract(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
        && !path.is_dir()
}

/// Reads suites and contracts. `store` is the URL of the store that the contracts are about.
pub fn read_suites(paths: &[impl AsRef<Path>], store: Option<&str>) -> Result<Vec<LoadedSuite>> {
    let paths = || paths.iter().map(AsRef::as_ref);
    let why =
        "--store only goes with a contract, which is a .json file; a suite names its own stores";
    ensure!(store.is_none() || paths().any(is_contract), why);
    let read = |path| {
        if is_contract(path) { read_contract(path, store) } else { LoadedSuite::read(path) }
    };
    paths().map(read).collect()
}

fn read_contract(path: &Path, store: Option<&str>) -> Result<LoadedSuite> {
    let source = read_source(path)?;
    let why = "is a contract, which needs --store, as in --store redis://127.0.0.1:6379";
    let url = store.with_context(|| format!("{} {why}", path.display()))?;
    let (suite, skipped) = Suite::from_contracts(&source, settings_from_url(url)?)
        .map_err(|problem| BadInput { file: source, problem })?;
    Ok(LoadedSuite { skipped, ..LoadedSuite::from_suite(suite)? })
}

/// The `desc` of each contract, or else each line that is neither blank nor a `# heading`.
pub fn read_requirements(path: &Path) -> Result<Vec<String>> {
    let (source, name) = (read_source(path)?, path.display());
    let texts: Vec<String> = if is_contract(path) {
        Contract::parse_all(&source.text)
            .and_then(|contracts| contracts.iter().map(Contract::description).collect())
            .map_err(|problem| BadInput { file: source.clone(), problem })?
    } else {
        let is_heading =
            |line: &str| line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
        let lines = text::lines(&source)?.map(str::trim);
        lines.filter(|line| !is_heading(line)).map(String::from).collect()
    };
    ensure!(!texts.is_empty(), "{name} holds no requirement");
    ensure!(texts.len() <= MOST_RESULTS, "{name} is over the limit of {MOST_RESULTS} requirements");
    Ok(texts)
}
