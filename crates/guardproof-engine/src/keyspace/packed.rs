//! The packed values that a probe has made. A cache fills a key only once, so the next run would
//! not see them being made, and would pass.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, Result};
use guardproof_core::keys::Tier;
use guardproof_io::paths::if_present;
use itertools::Itertools;

use crate::digest::digest;
use crate::state;

/// The digests of their names, for this run and earlier ones. `probe` names the suite and the result.
pub(super) fn recall(
    state_dir: &Path,
    probe: [&[u8]; 2],
    tiers: &[Tier],
) -> Result<BTreeSet<String>> {
    let (folder, packed) =
        (state_dir.join("packed"), tiers.iter().flat_map(Tier::packed).collect_vec());
    if packed.is_empty() {
        return Ok(BTreeSet::new());
    }
    let file = folder.join(digest(probe));
    let update = || {
        let earlier = if_present(fs::read_to_string(&file))?.unwrap_or_default();
        let earlier: BTreeSet<_> = earlier.lines().collect();
        let named = packed.iter().map(|(key, is_old)| (digest([key]), is_old));
        let made: BTreeSet<_> = named
            .filter(|(name, is_old)| !**is_old || earlier.contains(&**name))
            .map(|it| it.0)
            .collect();
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        state::write_whole(&file, 0o600, made.iter().join("\n").as_bytes()).map(|()| made)
    };
    update().with_context(|| format!("cannot update {}", file.display()))
}
