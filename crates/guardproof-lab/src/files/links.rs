//! Where a step could write by way of the workspace or the home.

use std::fs;
use std::path::{Path, PathBuf};

use guardproof_io::paths;
use walkdir::{DirEntry, WalkDir};

use crate::repository::Repository;
use crate::site::Site;

pub(super) const KERNEL_FOLDERS: [&str; 3] = ["/proc", "/sys", "/dev"];

/// The real workspace, its repository and the home, and what their links lead to outside them.
pub(super) fn reachable_from(real: &Site) -> Vec<PathBuf> {
    let mut found = vec![real.workspace.clone(), real.home.clone()];
    found.extend(Repository::containing(&real.workspace).map(|repository| repository.common_dir));
    found.retain(|folder| folder.exists());
    let mut walks = vec![WalkDir::new(&real.workspace), WalkDir::new(&real.home).max_depth(1)];
    while let Some(walk) = walks.pop() {
        for target in walk.into_iter().flatten().filter_map(leads_to) {
            let is_known = found.iter().any(|known| target.starts_with(known));
            let is_writable = target.is_dir()
                || target.is_file()
                || !target.exists() && target.parent().is_some_and(Path::is_dir);
            if is_known || !is_writable || KERNEL_FOLDERS.iter().any(|it| target.starts_with(it)) {
                continue;
            }
            // A folder above the workspace may be the whole disk.
            if !real.workspace.starts_with(&target) {
                walks.push(WalkDir::new(&target));
            }
            found.push(target);
        }
    }
    found
}

/// Where a link leads, or the `.git` file of a worktree or a submodule.
fn leads_to(entry: DirEntry) -> Option<PathBuf> {
    if entry.file_name() == ".git" && entry.file_type().is_file() {
        return Some(Repository::containing(entry.path().parent()?)?.common_dir);
    }
    entry.path_is_symlink().then(|| paths::resolve(entry.path()).ok())?
}

/// All below `folder` but `protected`, for Landlock, which can only allow.
pub(super) fn all_but(protected: &[PathBuf], folder: &Path) -> Vec<PathBuf> {
    if folder.is_symlink() || protected.iter().any(|path| path == folder) {
        Vec::new()
    } else if protected.iter().any(|path| path.starts_with(folder)) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.flat_map(|entry| all_but(protected, &entry.path())).collect()
    } else {
        vec![folder.into()]
    }
}
