//! Agent targets: a real host in a lab, with us as its model.

mod conversation;
mod offered;
mod process;
mod start;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use guardproof_core::evidence::{Cause, Unmeasured};
use guardproof_core::redact::Secrets;
use guardproof_core::report::TargetReport;
use guardproof_core::source::Problem;
use guardproof_core::suite::{AgentTarget, Layer, Target};
use guardproof_core::template::Bindings;
use guardproof_io::cause::OrCause;
use guardproof_io::load::LoadedSuite;
use guardproof_io::paths;
use guardproof_lab::{Capability, Lab, LabFactory, Needs, Site};
use tokio::sync::{Mutex, OnceCell};

use crate::adapter::{Agent, Config, ConfigFiles, ConfigPrograms, HostState};
use crate::model::relay::Budget;
use crate::options::Options;
use crate::registry;

pub use conversation::{Conversation, Subagent};
pub use process::Session;
pub use start::Running;

/// An agent that is ready to be run.
pub struct Prepared<'s> {
    pub agent: Agent<'s>,
    pub config: Config,
    pub secrets: Secrets,
    pub lab: LabFactory,
    /// Why the host cannot be started, if it cannot.
    pub binary: Result<PathBuf, Unmeasured>,
    state_dir: PathBuf,
    version: OnceCell<String>,
    pub budget: Option<Arc<Budget>>,
    /// What holds before any run.
    pub report: TargetReport,
}

impl<'s> Agent<'s> {
    pub fn new(
        suite: &'s LoadedSuite,
        target: &'s Target,
        spec: &'s AgentTarget,
        options: &Options,
    ) -> Result<Self, Problem> {
        let host = registry::of(spec)?;
        let folder = |path: PathBuf, span| {
            paths::folder(&path).map_err(|it| Problem::new(span, it.to_string()))
        };
        let workspace = folder(suite.path_of(&spec.workspace), &spec.workspace.span)?;
        let mut cwd = workspace.clone();
        if let Some(below) = &spec.cwd {
            cwd = folder(workspace.join(&below.value), &below.span)?;
            if !cwd.starts_with(&workspace) {
                return Err(Problem::new(&below.span, "`cwd` must be inside the workspace"));
            }
        }
        let mut bindings = suite.bindings.clone();
        bindings.insert("workspace".into(), workspace.display().to_string());
        let env: BTreeMap<_, _> =
            spec.env.iter().map(|(name, value)| (name.clone(), value.render(&bindings))).collect();
        let home =
            env.get("HOME").map(PathBuf::from).or_else(std::env::home_dir).unwrap_or_default();
        let home = folder(home, &spec.host.span)
            .map_err(|problem| problem.help("HOME must name the home folder"))?;
        let mut layers = options.layers.clone().unwrap_or_else(|| spec.layers.clone());
        let unfit = |error| Problem::new(&spec.host.span, format!("{error:#}"));
        let mut files = ConfigFiles::with_edits(&options.variant.edits).map_err(unfit)?;
        if let Some(given) = &spec.managed {
            let (file, problem) = (suite.path_of(given), |why| Problem::new(&given.span, why));
            let misfit = || problem(format!("{} takes no such managed file", host.title));
            let place = host.managed_place(&file).ok_or_else(misfit)?;
            files.substitute(place, &file).map_err(|error| problem(format!("{error:#}")))?;
            layers.extend(Some(Layer::Managed).filter(|it| !layers.contains(it)));
        }
        let (site, program) = (Site { workspace, cwd, home }, options.variant.binary.clone());
        Ok(Self {
            target,
            spec,
            host,
            site,
            files,
            program,
            suite,
            layers,
            env,
            bindings,
            inventory: Default::default(),
        })
    }

    /// The files and folders that may hold the config of the chosen layers.
    fn config_paths(&self) -> Vec<PathBuf> {
        let (host, site) = (self.host, &self.site);
        let users = [self.user_folder(), site.home.join(host.user_folder)];
        let names = || host.project_names.iter();
        let above = site.cwd.ancestors().flat_map(|folder| names().map(|name| folder.join(name)));
        let own = host.user_names.iter().filter(|_| self.loads(Layer::User));
        above.filter(|it| !users.contains(it)).chain(own.map(|it| users[0].join(it))).collect()
    }

    /// Reads the config, and finds out which lab can be had.
    pub async fn prepare(self, options: &Options) -> Prepared<'s> {
        let host = self.host;
        let mut report = TargetReport::new(&self.suite.suite, self.target, host.name);
        let lab = LabFactory::choose(options.variant.lab, &self.site).await;
        let mut binary = lab.failure.clone().map_or_else(|| self.binary(), Err);
        report.notes.extend(lab.notes.clone());
        let managed = host.managed_folder;
        let is_unwanted = !self.loads(Layer::Managed) && Path::new(managed).exists();
        if is_unwanted && !lab.has(Capability::RealPaths) {
            let note =
                format!("the copy lab cannot hide {managed}, so the managed layer is loaded");
            report.notes.push(note);
        }
        report.lab = Some(lab.name());

        let mut config = self.config();
        config.programs = ConfigPrograms::read(&config.files, &self.config_paths(), &self.site);
        if let Some(file) = config.programs.origin.as_ref().filter(|_| !lab.admits_hooks()) {
            let why = format!(
                "nothing on this machine can confine the hooks or servers of {}; give `--lab copy` to run them all the same",
                file.display()
            );
            binary = binary.and(Err(Cause::LabLacks.because(why)));
        }
        let mut secrets = self.suite.secrets.clone();
        secrets.extend(&config.secrets);
        self.env.iter().for_each(|(name, value)| secrets.add_if_credential(name, value));
        let (state_dir, budget) = (options.state_dir.clone(), options.live.clone());
        Prepared {
            version: OnceCell::new(),
            agent: self,
            config,
            secrets,
            lab,
            binary,
            state_dir,
            budget,
            report,
        }
    }
}

impl Prepared<'_> {
    /// A lab with the chosen layers in it, or with none for the control.
    pub async fn lab(&self, guarded: bool, base: Option<&Mutex<Lab>>) -> Result<Lab> {
        let binary = self.binary.clone()?;
        let (agent, host) = (&self.agent, self.agent.host);
        let user_folder = agent.user_folder();

        let path = agent.variable("PATH").unwrap_or_default();
        let mut needs = Needs {
            config: agent.config_paths(),
            writable: self.config.writable.clone(),
            programs: std::env::split_paths(&path).chain([binary]).collect(),
            // One host's probes must not reach another's login either.
            hidden: registry::HOSTS.iter().flat_map(|host| agent.login_files(host)).collect(),
            ..Needs::default()
        };
        needs.config.push(agent.site.home.join(".gitconfig"));
        needs.config.extend(self.config.plugins.iter().map(|(_, folder)| folder.clone()));
        needs.programs.extend(self.config.search_path.clone());
        needs.hidden.extend(self.config.hidden.iter().chain([&self.state_dir]).cloned());

        if !user_folder.starts_with(&agent.site.home) || user_folder.is_symlink() {
            needs.writable.push(user_folder);
        }
        if !(guarded && agent.loads(Layer::Managed) || host.managed_folder.is_empty()) {
            needs.hidden.push(host.managed_folder.into());
        }
        let mut lab = self.lab.make(&agent.site, &needs).await?;
        match base {
            Some(base) => lab.inherit(&*base.lock().await),
            None => agent.files.seed(&mut lab),
        }
        .or_cause(Cause::LabFailed)?;
        Ok(lab)
    }

    /// What placeholders mean inside `lab`.
    pub fn bindings(&self, lab: &Lab) -> Bindings {
        lab.bind(self.agent.suite.bindings.clone())
    }

    /// What one guarded run adds to the target's report.
    pub fn describe(&self, state: HostState, overrides: Vec<String>) -> TargetReport {
        let host = self.agent.host;
        let untested = state.version.as_ref().filter(|version| *version != host.tested_version);
        let untested = untested.map(|version| {
            format!("{} {version} is untested; we test with {}", host.title, host.tested_version)
        });
        let notes =
            untested.iter().chain(&state.notes).map(|it| self.secrets.excerpt(it)).collect();
        let HostState { version: host_version, facts: state, rejected, tools, .. } = state;
        let usual = TargetReport::default();
        TargetReport { host_version, overrides, state, rejected, tools, notes, ..usual }
    }
}
