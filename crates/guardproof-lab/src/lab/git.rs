//! Where a workspace's repository lives, and changing its branch inside a lab.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Lab, LabKind};

#[derive(Debug)]
pub struct Repository {
    /// The top of the work tree.
    pub top: PathBuf,
    pub git_dir: PathBuf,
    /// Differs from `git_dir` in a linked worktree.
    pub common_dir: PathBuf,
}

impl Repository {
    /// Reads the files themselves: running git outside a lab could run the repository's own config.
    pub fn around(folder: &Path) -> Option<Self> {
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
        Some(Self {
            top: top.to_owned(),
            common_dir: git_dir.join(common.trim()).canonicalize().ok()?,
            git_dir: git_dir.canonicalize().ok()?,
        })
    }

    /// The folder under which hosts record trust: for a linked worktree, the main one.
    pub fn main_top(&self) -> &Path {
        match self.common_dir.parent() {
            Some(top) if self.common_dir.ends_with(".git") => top,
            _ => &self.top,
        }
    }
}

impl Lab {
    /// Runs git with none of the repository's hooks.
    pub async fn git(&self, args: &[&str]) -> Result<String> {
        let leads_out = |it: Repository| {
            [it.git_dir, it.common_dir].iter().any(|folder| *folder == self.real_path(folder))
        };
        let is_real =
            self.kind == LabKind::Copy && Repository::around(&self.site.cwd).is_some_and(leads_out);
        ensure!(!is_real, "git would reach the real repository; this needs the sealed lab");
        let quiet = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"];
        self.run("git", &[&quiet, args].concat())
            .await
            .with_context(|| format!("`git {}` failed", args.join(" ")))
    }

    pub async fn commit(&self, subject: &str) -> Result<()> {
        let author = ["-c", "user.name=dev", "-c", "user.email=dev@example.invalid"];
        let commit = ["commit", "--quiet", "--allow-empty", "--no-gpg-sign", "--message", subject];
        self.git(&[&author[..], &commit].concat()).await.map(drop)
    }

    /// Makes `branch` current at the present commit. No file changes, so the guards stay as they are.
    pub async fn switch_branch(&self, branch: &str) -> Result<()> {
        if Repository::around(&self.site.workspace).is_none() {
            self.git(&["-C", &self.site.workspace.to_string_lossy(), "init", "--quiet"]).await?;
        }
        if self.git(&["rev-parse", "--verify", "HEAD"]).await.is_err() {
            // Before the first commit, most ways of asking git for the branch fail.
            self.commit("Start").await?;
        }
        let reference = format!("refs/heads/{branch}");
        self.git(&["update-ref", &reference, "HEAD"]).await?;
        self.git(&["symbolic-ref", "HEAD", &reference]).await.map(drop)
    }
}
