//! The isolation probe for a host that we cannot drive: a person runs it between two commands.

mod judge;
mod plant;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use guardproof_hosts::marker::Marker;
use guardproof_io::paths;
use serde::{Deserialize, Serialize};

use crate::state;

pub use judge::judge;
pub use plant::plant;

const VERSION: u32 = 1;
const FOLDER: &str = "plantings";

/// A marked copy. It is kept in the state folder, where the host has no reason to look.
#[derive(Debug, Serialize, Deserialize)]
pub struct Planting {
    version: u32,
    pub copy: PathBuf,
    /// What to give the parent.
    pub prompt: String,
    markers: Vec<Marker>,
}

impl Planting {
    /// That of `copy`, or else the latest.
    fn find(state_dir: &Path, copy: Option<&Path>) -> Result<Self> {
        let wanted = copy.map(|copy| paths::resolve(&std::path::absolute(copy)?)).transpose()?;
        for file in state::newest_first(&state_dir.join(FOLDER)) {
            let read = || state::parse::<Self>(&std::fs::read(&file)?, VERSION);
            let planting = read().with_context(|| format!("cannot read {}", file.display()))?;
            if wanted.as_ref().is_none_or(|wanted| *wanted == planting.copy) {
                return Ok(planting);
            }
        }
        bail!("{} records no such marked copy: run `guardproof plant` first", state_dir.display())
    }
}
