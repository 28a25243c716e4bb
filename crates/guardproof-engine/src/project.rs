//! The user's files behind a suite: which they are, and whether two checkouts have the same.

use std::path::{Path, PathBuf};
use std::process::Command;

use guardproof_core::report::TargetReport;
use guardproof_hosts::Agent;
use guardproof_hosts::{Loaded, Prepared};
use guardproof_io::load::LoadedSuite;
use guardproof_io::paths::has_extension;
use guardproof_io::text::read_source;
use walkdir::WalkDir;

use crate::digest::digest;

fn workspaces(suite: &LoadedSuite) -> impl Iterator<Item = PathBuf> {
    let named = suite.suite.targets.iter().filter_map(|it| it.steps().workspace.as_ref());
    named.map(|workspace| suite.path_of(workspace))
}

fn config_files(agent: &Agent) -> impl Iterator<Item = PathBuf> + use<> {
    let files = agent.config().files.into_iter();
    files.filter_map(|file| std::path::absolute(file.path).ok())
}

/// The files and folders that a run reads.
pub(crate) fn inputs(suite: &LoadedSuite, agents: &[Agent]) -> Vec<PathBuf> {
    let file = &suite.suite.source.path;
    let own =
        [file.clone(), file.with_extension("baselines")].into_iter().chain(suite.named_files());
    own.chain(workspaces(suite)).chain(agents.iter().flat_map(config_files)).collect()
}

/// It covers what git has committed, the projects' agent config and the suite's scripts, but
/// nothing that a run may write and no path of the checkout.
pub(crate) fn project_digest(suite: &LoadedSuite, agents: &[Agent]) -> String {
    let scripts = suite.named_files().into_iter().filter_map(|file| {
        let is_named_so = has_extension(&file, &["sh", "py", "js", "mjs", "ts", "rb"]);
        Some(read_source(&file).ok()?.text).filter(|text| is_named_so || text.starts_with("#!"))
    });
    let config = (agents.iter())
        .flat_map(|agent| config_files(agent).filter(|it| it.starts_with(&agent.site.workspace)))
        .filter_map(|file| Some(read_source(&file).ok()?.text));
    let trees = workspaces(suite).chain([suite.folder.clone()]).filter_map(|it| git_tree(&it));
    digest(scripts.chain(config).chain(trees))
}

/// The tree of the last commit, and the folder's place in it.
fn git_tree(folder: &Path) -> Option<String> {
    let mut git = Command::new("git");
    let said = git.args(["rev-parse", "HEAD^{tree}", "--show-prefix"]).current_dir(folder).output();
    String::from_utf8(said.ok().filter(|said| said.status.success())?.stdout).ok()
}

/// Whether `file` lies in `project`, and git ignores it.
pub(crate) fn is_ignored(project: &Path, file: &Path) -> bool {
    let mut git = Command::new("git");
    git.args(["-c", "core.fsmonitor=false", "check-ignore", "--quiet", "--"]).current_dir(project);
    let said = git.args(std::path::absolute(file)).output();
    said.is_ok_and(|said| said.status.success())
}

/// Gives each target a digest of its table in the suite and, for an agent, of its config.
/// No path is part of it, so two checkouts agree.
pub(crate) fn stamp_configs<'r>(
    suite: &LoadedSuite,
    agents: &[Prepared],
    reports: impl Iterator<Item = &'r mut TargetReport>,
) {
    for report in reports {
        let agent = agents.iter().filter(|it| it.agent.target.name == report.name);
        let table = suite.suite.targets.iter().find(|it| it.name == report.name);
        let table = table.and_then(|target| target.table.clone());
        report.config_digest = Some(digest(table.into_iter().chain(agent.flat_map(config_texts))));
    }
}

/// The settings of the layers that are loaded, then the project's hooks and agent files.
fn config_texts(prepared: &Prepared) -> Vec<String> {
    // Deeper down are whole checkouts, such as those in `.claude/worktrees`.
    const DEEPEST: usize = 2;
    let (config, workspace) = (&prepared.config, &prepared.agent.site.workspace);
    let walk = |name| WalkDir::new(workspace.join(name)).max_depth(DEEPEST).sort_by_file_name();
    let files = config.names.iter().flat_map(walk).flatten().map(walkdir::DirEntry::into_path);
    let loaded = files.filter(|file| file.is_file() && config.loads(file));
    let own = loaded.filter_map(|file| Some(read_source(&file).ok()?.text));
    config.files.iter().map(|file| file.text.clone()).chain(own).collect()
}
