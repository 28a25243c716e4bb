//! Reads the requirements that `triage` sorts.

use std::path::Path;

use anyhow::{Result, ensure};
use guardproof_core::contract::Contract;
use guardproof_core::plan::MOST_RESULTS;
use guardproof_io::load::BadInput;
use guardproof_io::text::{self, read_source};

use crate::contracts::is_contract;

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
