//! `guardproof triage`.

use std::path::Path;

use anyhow::Result;
use guardproof_core::triage;
use guardproof_engine::read_requirements;
use serde_json::json;

use super::ExitStatus;
use crate::render::{self};

const NOTE: &str = "Rules chose these classes and spaces from the wording alone. \
    A person must confirm each one.";

/// It prints JSON in either format.
pub fn triage(file: &Path) -> Result<ExitStatus> {
    let texts = read_requirements(file)?;
    let requirements: Vec<_> = texts.iter().map(|text| triage::triage(text)).collect();
    render::print_json(&json!({ "note": NOTE, "requirements": requirements }))?;
    Ok(ExitStatus::Sound)
}
