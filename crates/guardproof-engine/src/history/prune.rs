//! Which stored runs are deleted.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};

use crate::state;

const LONGEST_KEPT: SignedDuration = SignedDuration::from_hours(400 * 24);

/// Keeps the newest `keep` runs about `subject`, and no run that is too old. It goes by names
/// alone, so it is cheap, and what cannot be deleted now is tried again after the next run.
pub(super) fn prune(saved: &Path, subject: &str, keep: NonZeroUsize, now: Timestamp) {
    let Some(folder) = saved.parent() else { return };
    let mut alike = 0;
    for file in state::newest_first(folder) {
        let Some((moment, about)) = state::label(&file) else { continue };
        alike += usize::from(about == subject);
        let is_surplus = about == subject && alike > keep.get();
        if file != saved && (is_surplus || now.duration_since(moment) > LONGEST_KEPT) {
            let _ = fs::remove_file(&file);
        }
    }
    state::sweep_drafts(folder);
}
