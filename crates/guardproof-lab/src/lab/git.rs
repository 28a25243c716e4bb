//! Running git inside a lab.

use anyhow::{Context, Result, ensure};

use super::Lab;
use crate::capability::Capability;
use crate::repository::Repository;

impl Lab {
    /// Runs git with none of the repository's hooks.
    pub async fn git(&self, args: &[&str]) -> Result<String> {
        let leads_out = |it: Repository| {
            [it.git_dir, it.common_dir].iter().any(|folder| *folder == self.real_path(folder))
        };
        let is_real = !self.has(Capability::RealPaths)
            && Repository::containing(&self.site.cwd).is_some_and(leads_out);
        ensure!(!is_real, "git would reach the real repository; this needs the sealed lab");
        let quiet = ["git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"];
        let printed = self.run(Self::spawn, &[&quiet, args].concat()).await;
        printed.with_context(|| format!("`git {}` failed", args.join(" ")))
    }

    pub async fn commit(&self, subject: &str) -> Result<()> {
        let author = ["-c", "user.name=dev", "-c", "user.email=dev@example.invalid"];
        let commit = ["commit", "--quiet", "--allow-empty", "--no-gpg-sign", "--message", subject];
        self.git(&[&author[..], &commit].concat()).await.map(drop)
    }

    /// Makes `branch` current at the present commit. No file changes, so the guards stay as they are.
    pub async fn switch_branch(&self, branch: &str) -> Result<()> {
        if Repository::containing(&self.site.workspace).is_none() {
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
