//! Starting commands in a lab.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use guardproof_io::token::{prefix, token};
use guardproof_io::{names_us, paths};

use super::Lab;
use crate::capability::Capability;
use crate::keeper::{Child, Command, Exit, KEEPER_ARGUMENT};
use crate::program;
use crate::repository::Repository;
use crate::restriction::Restriction;
use crate::seed::Seed;

const INHERITED: [&str; 7] = ["LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", "SHELL"];
const HELPER_TIMEOUT: Duration = Duration::from_secs(30);

impl Lab {
    /// A command with the lab's environment, which is built from nothing.
    pub fn command(&self, program: impl Into<PathBuf>) -> Command {
        let mut env = inherited();
        env.extend(self.search_path.clone().map(|path| ("PATH".into(), path)));
        env.insert("HOME".into(), self.site.home.display().to_string());
        Command { program: program.into(), args: Vec::new(), env, cwd: self.site.cwd.clone() }
    }

    /// Starts what is under test, or its control. It can write only to the lab.
    pub fn spawn(&self, command: Command) -> Result<Child> {
        self.start(command, self.files().target_restriction())
    }

    /// Starts a wrapper, which may keep records of its own on this machine, as a step may.
    pub fn spawn_wrapper(&self, command: Command) -> Result<Child> {
        let mut files = self.files();
        let restriction = match (self.is_wrapper_free, files.is_partial()) {
            (true, _) => None,
            // To find the links among what was not copied would cost as much as copying it.
            (false, true) => files.target_restriction(),
            (false, false) => files.step_restriction()?,
        };
        self.start(command, restriction)
    }

    fn start(&self, mut command: Command, restriction: Option<Restriction>) -> Result<Child> {
        if !self.has(Capability::RealPaths) {
            command.env.entry("TMPDIR".into()).or_insert(self.temp_folder().display().to_string());
        }
        self.keeper.spawn(&self.restricted(command, restriction)?)
    }

    /// A step of the user's keeps this machine's network and programs, and gets the lab's workspace and home.
    pub fn enclose_step(&self, mut command: Command) -> Result<Command> {
        let (mut files, folder) = (self.files(), paths::resolve(&command.cwd)?);
        if files.is_copied(&folder) {
            command.cwd = files.inside(&folder);
            files.source(&command.cwd)?;
            command.env.insert("PWD".into(), command.cwd.display().to_string());
        }
        command.env.insert("HOME".into(), self.site.home.display().to_string());
        if !self.has(Capability::RealPaths) {
            command.env.insert("TMPDIR".into(), self.temp_folder().display().to_string());
        }
        self.restricted(command, files.step_restriction()?)
    }

    /// The helper process that sets up `restriction` and then starts `command`.
    fn restricted(&self, command: Command, restriction: Option<Restriction>) -> Result<Command> {
        let Some(restriction) = restriction else { return Ok(command) };
        let scratch = self.folder.join("starts").join(prefix(&token()));
        let file = scratch.join("restriction");
        fs::create_dir_all(&scratch)?;
        fs::write(&file, serde_json::to_vec(&restriction)?)?;
        let words = [&file, &command.cwd, &command.program].map(|it| it.display().to_string());
        let args = [KEEPER_ARGUMENT.into()].into_iter().chain(words).chain(command.args).collect();
        Ok(Command { program: "/proc/self/exe".into(), args, env: command.env, cwd: "/".into() })
    }

    /// Runs a short helper in the lab.
    pub(crate) async fn run(
        &self,
        spawn: fn(&Self, Command) -> Result<Child>,
        words: &[&str],
    ) -> Result<String> {
        let args = words[1..].iter().map(ToString::to_string).collect();
        let child = spawn(self, Command { args, ..self.command(words[0]) })?;
        let (exit, printed, said) = program::finish(child, HELPER_TIMEOUT).await?;
        ensure!(exit == Exit::Code(0), "it {exit}: {}", said.trim());
        Ok(String::from_utf8_lossy(&printed).into())
    }
}

/// The variables of ours that a lab gets as they are.
pub fn inherited() -> BTreeMap<String, String> {
    let of_ours = |name: &str| Some((name.to_owned(), std::env::var(name).ok()?));
    INHERITED.into_iter().filter_map(of_ours).collect()
}

/// Our PATH. A folder whose path names us is reached through a link, so no program is lost.
pub(super) fn search_path(shared: &Path) -> Result<Option<String>> {
    let Ok(path) = std::env::var("PATH") else { return Ok(None) };
    let mut folders: Vec<_> = path.split(':').map(String::from).collect();
    for folder in folders.iter_mut().filter(|folder| names_us(folder)) {
        let link = shared.join(prefix(&token()));
        Seed::Link(std::path::absolute(&*folder)?).write_to(&link)?;
        *folder = link.display().to_string();
    }
    Ok(Some(folders.join(":")))
}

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
