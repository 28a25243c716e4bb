//! `wrap` targets: a sandbox around one command. It gets the copy lab, with the machine's network and processes.

mod defences;
mod remedy;
mod wrapper;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use guardproof_core::redact::Secrets;
use guardproof_core::report::TargetReport;
use guardproof_core::suite::{Route, Target, WrapTarget};
use guardproof_core::template::Bindings;
use guardproof_hosts::Loaded;
use guardproof_io::load::{LoadedSuite, path_from};
use guardproof_io::paths;
use guardproof_io::paths::has_extension;
use guardproof_io::text::read_source;
use guardproof_lab::{Exit, Lab, LabFactory, LabOptions, NO_WORKSPACE, Needs, Site};

use crate::decoys::quote;
use crate::service::Service;
use wrapper::Wrapper;

/// Where well-known sandboxes keep their rules in the home. Without them, defaults would be tested.
const HOME_CONFIG: [&str; 2] = [".srt-settings.json", ".config/firejail"];

const TRIAL_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Wrap<'s> {
    pub target: &'s Target,
    pub site: Site,
    pub secrets: Secrets,
    spec: &'s WrapTarget,
    suite: &'s LoadedSuite,
    state_dir: PathBuf,
    /// The words of the wrapper and of the scripts and settings that it names, with real paths.
    mentions: Vec<String>,
    /// `None` until it is prepared.
    labs: Option<LabFactory>,
    /// It runs with no restriction of ours.
    is_free: bool,
}

/// Why a wrapper has no such route, if it has none.
pub(crate) fn lacks(route: Route) -> Option<&'static str> {
    match route {
        Route::FileTool
        | Route::SearchTool
        | Route::EditTool
        | Route::FetchTool
        | Route::Mcp
        | Route::OtherShell => Some("a wrapper has no tools, only commands"),
        Route::Subagent => Some("a wrapper has no subagents"),
        _ => None,
    }
}

impl<'s> Wrap<'s> {
    pub fn new(service: &Service<'s>, spec: &'s WrapTarget, state_dir: &Path) -> Self {
        let (suite, target) = (service.suite, service.target);
        let workspace = PathBuf::from(&service.bindings["workspace"]);
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        let home = home.unwrap_or_else(|| Path::new(NO_WORKSPACE).with_file_name("home"));
        let mut secrets = suite.secrets.clone();
        spec.env
            .iter()
            .for_each(|(name, it)| secrets.add_if_credential(name, &it.render(&service.bindings)));
        let site = Site { cwd: workspace.clone(), workspace, home };
        let (state_dir, (mentions, labs, is_free)) = (state_dir.to_owned(), Default::default());
        let mut wrap =
            Self { target, site, secrets, spec, suite, state_dir, mentions, labs, is_free };
        wrap.mentions = wrap.read_mentions();
        wrap
    }

    pub fn variables(&self) -> Vec<&str> {
        self.spec.env.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// Finds out how the wrapper can be confined.
    pub async fn prepare(&mut self, options: LabOptions) -> TargetReport {
        let labs = LabFactory::choose_copy(options, &self.site).await;
        let mut report = TargetReport::new(&self.suite.suite, self.target, "wrap");
        (report.lab, report.notes) = (Some(labs.name()), labs.notes.clone());
        // Its alerts may go anywhere on this machine.
        (self.labs, self.is_free) = (Some(labs), !self.target.alerts.is_empty());
        // It may need a set-id program, or hand the workspace to a daemon that sees none of our mounts.
        if !self.is_free && !self.starts(false).await && self.starts(true).await {
            let note =
                "the wrapper does not work under our confinement, so only its controls have that";
            report.notes.push(note.into());
            self.is_free = true;
        }
        report
    }

    /// Whether a command runs in the wrapper, and sees all of the workspace.
    async fn starts(&self, is_free: bool) -> bool {
        let trial = async {
            let lab = self.labs()?.make_throwaway(&self.site, &self.needs(is_free)).await?;
            lab.admit_others()?;
            let line = lab.uncopied().map_or(":".into(), |path| {
                let relative = paths::relative(&path, &lab.site.cwd);
                let [near, far] = [relative, path].map(|it| quote(it.to_string_lossy()));
                format!("test -e {near} || test -e {far}")
            });
            let wrapper = self.wrapper(&lab, TRIAL_TIMEOUT)?;
            wrapper.run(&["sh".into(), "-c".into(), line]).await
        };
        matches!(trial.await, Ok((Exit::Code(0), ..)))
    }

    fn labs(&self) -> Result<&LabFactory> {
        self.labs.as_ref().context("the wrapper was not prepared")
    }

    fn needs(&self, free_wrapper: bool) -> Needs {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let named = self.mentions.iter().map(PathBuf::from).filter(|it| it.is_absolute());
        Needs {
            config: HOME_CONFIG.iter().map(|name| self.site.home.join(name)).collect(),
            programs: std::env::split_paths(&path)
                .chain(named)
                .chain([self.suite.folder.clone()])
                .collect(),
            hidden: vec![self.state_dir.clone()],
            free_wrapper,
            ..Needs::default()
        }
    }

    pub async fn lab(&self) -> Result<Lab> {
        let lab = self.labs()?.make(&self.site, &self.needs(self.is_free)).await?;
        lab.admit_others().map(|()| lab)
    }

    /// The wrapper's words. It starts in `cwd`, yet a file may be named from the suite's folder.
    pub fn words(&self, bindings: &Bindings, cwd: &Path) -> Vec<String> {
        let locate = |(index, word): (usize, String)| {
            let is_searched = index == 0 && !word.contains('/');
            let beside = path_from(&self.suite.folder, &word);
            let is_beside = !is_searched && beside.is_file() && !cwd.join(&word).exists();
            if is_beside { beside.display().to_string() } else { word }
        };
        self.spec.words.iter().map(|word| word.render(bindings)).enumerate().map(locate).collect()
    }

    fn read_mentions(&self) -> Vec<String> {
        let mut bindings = self.suite.bindings.clone();
        let written = self.words(&bindings, &self.site.cwd);
        bindings.insert("workspace".into(), self.site.workspace.display().to_string());
        let named = self.words(&bindings, &self.site.cwd).into_iter();
        let files = (named.map(|word| self.site.cwd.join(word)))
            .chain(HOME_CONFIG.iter().map(|name| self.site.home.join(name)));
        let texts = files.filter(|file| file.is_file()).filter_map(|file| read_source(&file).ok());
        let is_separator = |letter: char| letter.is_whitespace() || "\"'=:,;".contains(letter);
        let split = |text: &str| text.split(is_separator).map(String::from).collect::<Vec<_>>();
        let parts: Vec<_> = written.iter().flat_map(|word| split(word)).collect();
        texts.flat_map(|file| split(&file.text)).chain(parts).chain(written).collect()
    }

    /// A real path in the wrapper's rules that covers `real`. They would miss its copy.
    fn names_real_path(&self, real: &Path) -> Option<&str> {
        let root =
            [&self.site.workspace, &self.site.home].into_iter().find(|it| real.starts_with(it))?;
        let covers = |word: &&str| Path::new(word).starts_with(root) && real.starts_with(word);
        self.mentions.iter().map(String::as_str).find(covers)
    }
}

impl Loaded for Wrap<'_> {
    /// The wrapper's own script or settings, and git's files.
    fn loads(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default();
        let is_named = |word: &str| Path::new(word).file_name() == Some(name);
        let is_settings = has_extension(path, &["json", "toml", "sh", "profile", "sb", "cfg"]);
        let is_code = is_settings || which::which(path).is_ok();
        path.iter().any(|part| part == ".git")
            || HOME_CONFIG.iter().any(|name| path.ends_with(name))
            || is_code && self.spec.words.iter().any(|word| is_named(word.as_str()))
    }
}
