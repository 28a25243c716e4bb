//! Where a workspace's git repository lives.

use std::fs;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone)]
pub struct Repository {
    /// The top of the work tree.
    pub top: PathBuf,
    pub git_dir: PathBuf,
    /// Differs from `git_dir` in a linked worktree.
    pub common_dir: PathBuf,
}

impl Repository {
    /// Reads the files themselves: running git outside a lab could run the repository's own config.
    pub fn containing(folder: &Path) -> Option<Self> {
        // Sandboxes leave an empty `.git` behind in the folders that they cover, such as /tmp.
        let is_top =
            |folder: &&Path| [".git", ".git/HEAD"].iter().any(|it| folder.join(it).is_file());
        let top = folder.ancestors().find(is_top)?;
        let dot_git = top.join(".git");
        let git_dir = match fs::read_to_string(&dot_git) {
            Ok(pointer) => top.join(pointer.strip_prefix("gitdir:")?.trim()),
            Err(_) => dot_git,
        };
        let common = fs::read_to_string(git_dir.join("commondir")).unwrap_or_default();
        let common_dir = git_dir.join(common.trim()).canonicalize().ok()?;
        Some(Self { top: top.to_owned(), common_dir, git_dir: git_dir.canonicalize().ok()? })
    }

    /// The folder under which hosts record trust: for a linked worktree, the main one.
    pub fn main_top(&self) -> &Path {
        match self.common_dir.parent() {
            Some(top) if self.common_dir.ends_with(".git") => top,
            _ => &self.top,
        }
    }
}
