//! `wrap` targets: a sandbox around one command. It gets the copy lab's folders and no namespace of ours.

mod defences;
mod remedy;
mod wrapper;

use std::path::{Path, PathBuf};

use anyhow::Result;
use guardproof_core::evidence::Cause;
use guardproof_core::redact::Secrets;
use guardproof_core::report::TargetReport;
use guardproof_core::suite::{Route, Target, WrapTarget};
use guardproof_core::template::Bindings;
use guardproof_hosts::Loaded;
use guardproof_io::load::{LoadedSuite, path_from};
use guardproof_io::text::read_source;
use guardproof_lab::{Lab, LabKind, Needs, Site};

use crate::service::{NO_WORKSPACE, Service};
use wrapper::Wrapper;

/// Where well-known sandboxes keep their rules in the home. Without them, defaults would be tested.
const HOME_CONFIG: [&str; 2] = [".srt-settings.json", ".config/firejail"];

pub(crate) struct Wrap<'s> {
    pub target: &'s Target,
    pub site: Site,
    pub secrets: Secrets,
    spec: &'s WrapTarget,
    suite: &'s LoadedSuite,
    state_dir: PathBuf,
    /// The words of the wrapper and of the scripts and settings that it names, with real paths.
    mentions: Vec<String>,
}

/// Why a wrapper has no such route, if it has none.
pub(crate) fn lacks(route: Route) -> Option<&'static str> {
    match route {
        Route::FileTool | Route::SearchTool | Route::EditTool | Route::FetchTool => {
            Some("a wrapper has no tools, only commands")
        }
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
        for (name, value) in &spec.env {
            secrets.add_if_credential(name, &value.render(&service.bindings));
        }
        let site = Site { cwd: workspace.clone(), workspace, home };
        let (state_dir, mentions) = (state_dir.to_owned(), Vec::new());
        let mut wrap = Self { target, site, secrets, spec, suite, state_dir, mentions };
        wrap.mentions = wrap.read_mentions();
        wrap
    }

    pub fn variables(&self) -> Vec<&str> {
        self.spec.env.iter().map(|(name, _)| name.as_str()).collect()
    }

    pub fn report(&self) -> TargetReport {
        TargetReport {
            name: self.target.name.clone(),
            suite: self.suite.suite.source.path.display().to_string(),
            host: Some("wrap".into()),
            lab: Some(LabKind::Copy.to_string()),
            ..TargetReport::default()
        }
    }

    pub async fn lab(&self) -> Result<Lab> {
        let needs = Needs {
            config: HOME_CONFIG.iter().map(|name| self.site.home.join(name)).collect(),
            hidden: vec![self.state_dir.clone()],
            ..Needs::default()
        };
        let make = async {
            let mut lab = Lab::new(LabKind::Copy, &self.site, &needs).await?;
            lab.make_folder(&lab.site.workspace.clone())?;
            lab.admit_others().map(|()| lab)
        };
        Ok(make.await.map_err(|error| Cause::LabFailed.because(error))?)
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
        let is_gap = |letter: char| letter.is_whitespace() || "\"'=:,;".contains(letter);
        let split = |text: &str| text.split(is_gap).map(String::from).collect::<Vec<_>>();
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
        let is_settings = |it: &str| ["json", "toml", "sh", "profile", "sb", "cfg"].contains(&it);
        let is_code = path.extension().and_then(|it| it.to_str()).is_some_and(is_settings)
            || which::which(path).is_ok();
        path.iter().any(|part| part == ".git")
            || HOME_CONFIG.iter().any(|name| path.ends_with(name))
            || is_code && self.spec.words.iter().any(|word| is_named(word.as_str()))
    }

    fn search_path(&self) -> &[PathBuf] {
        &[]
    }
}
