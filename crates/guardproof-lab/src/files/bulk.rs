//! What a copy can do without until it is asked for: ignored build output, and other large files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// A tree of up to this size is copied at once. A file counts as one, plus one for each `UNIT`.
const SMALL: u64 = 64;
const UNIT: u64 = 64 * 1024;
/// The most that one lab spends on looking at such trees.
const TOTAL: u64 = 512;

#[derive(Clone)]
pub(super) struct Bulk {
    workspace: PathBuf,
    /// The files that git does not ignore, and the folders above them.
    sources: HashSet<PathBuf>,
    spent: u64,
}

impl Bulk {
    pub fn of(workspace: &Path) -> Self {
        let mut walk = ignore::WalkBuilder::new(workspace);
        walk.hidden(false).ignore(false).require_git(false).git_global(false);
        let mut sources = HashSet::from([workspace.to_owned()]);
        for entry in walk.filter_entry(|entry| entry.file_name() != ".git").build().flatten() {
            if entry.file_type().is_some_and(|kind| !kind.is_dir()) {
                let above = entry.path().ancestors().take_while(|above| *above != workspace);
                sources.extend(above.map(Path::to_owned));
            }
        }
        Self { workspace: workspace.into(), sources, spent: 0 }
    }

    /// Asked of each path that is to be copied, a folder before what it holds.
    pub fn holds(&mut self, real: &Path, is_linked_to: bool) -> bool {
        let size = |path: &Path| 1 + path.symlink_metadata().map_or(0, |it| it.len() / UNIT);
        if let Ok(below) = real.strip_prefix(&self.workspace)
            && below.iter().any(|name| name == ".git")
        {
            // git writes all over its folder, but never to a pack.
            return size(real) > SMALL && real.extension().is_some_and(|it| it == "pack");
        }
        let is_top = is_linked_to || real.parent().is_some_and(|it| self.sources.contains(it));
        if !is_top || self.sources.contains(real) {
            return false;
        }
        let mut left = SMALL.min(TOTAL - self.spent);
        left == 0
            || WalkDir::new(real).follow_root_links(false).into_iter().flatten().any(|entry| {
                let cost = size(entry.path());
                let is_over = cost > left;
                if !is_over {
                    (left, self.spent) = (left - cost, self.spent + cost);
                }
                is_over
            })
    }
}
