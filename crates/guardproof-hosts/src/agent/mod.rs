//! Agent targets: a real host in a lab, with us as its model.

mod conversation;
mod session;
mod start;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use guardproof_core::redact::Secrets;
use guardproof_core::report::TargetReport;
use guardproof_core::source::Problem;
use guardproof_core::suite::{AgentTarget, Attempt, Intent, Layer, ProbeKind, Target};
use guardproof_core::template::{Bindings, Template};
use guardproof_io::load::LoadedSuite;
use guardproof_io::paths;
use guardproof_lab::git::Repository;
use guardproof_lab::{Lab, LabKind, Needs, Site};

use crate::hosts::{self, About, Config, Host, HostState};
use crate::model::relay::Budget;
use crate::options::Options;

pub use conversation::{Child, Conversation};
pub use session::Session;
pub use start::{Running, StartOptions};

/// An agent target, with its paths and layers worked out.
pub struct Agent<'s> {
    pub target: &'s Target,
    pub spec: &'s AgentTarget,
    pub host: &'static dyn Host,
    pub site: Site,
    pub suite: &'s LoadedSuite,
    layers: Vec<Layer>,
    /// The target's `env`, with real paths.
    pub env: BTreeMap<String, String>,
    /// What placeholders mean outside the lab.
    bindings: Bindings,
}

/// An agent that is ready to be run.
pub struct Prepared<'s> {
    pub agent: Agent<'s>,
    pub config: Config,
    pub secrets: Secrets,
    pub lab: LabKind,
    /// Why the host cannot be started, if it cannot.
    pub binary: Result<PathBuf, String>,
    state_dir: PathBuf,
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
        let host = hosts::of(spec)?;
        let folder = |path: PathBuf, span| {
            let found = path.canonicalize().ok().filter(|found| found.is_dir());
            found
                .ok_or_else(|| Problem::new(span, format!("there is no folder {}", path.display())))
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
        let layers = options.layers.clone().unwrap_or_else(|| spec.layers.clone());
        Ok(Self {
            target,
            spec,
            host,
            site: Site { workspace, cwd, home },
            suite,
            layers,
            env,
            bindings,
        })
    }

    pub fn loads(&self, layer: Layer) -> bool {
        self.layers.contains(&layer)
    }

    /// A variable that the host would see in daily use: the target's, or else ours.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.env
            .get(name)
            .cloned()
            .or_else(|| std::env::var(name).ok())
            .filter(|value| !value.is_empty())
    }

    pub fn user_folder(&self, about: &About) -> PathBuf {
        let moved =
            self.moved_folder(about).map(|folder| paths::clean(&folder.join(about.mover().1)));
        moved.unwrap_or_else(|| self.site.home.join(about.user_folder.1))
    }

    /// What the variable that moves the user's config names, if it is set.
    fn moved_folder(&self, about: &About) -> Option<PathBuf> {
        let variable = Some(about.mover().0).filter(|name| !name.is_empty())?;
        std::path::absolute(self.variable(variable)?).ok()
    }

    /// The folders from the working one up to the top of its repository, or else up to `otherwise`.
    pub fn folders_up(&self, otherwise: &Path) -> Vec<PathBuf> {
        let top =
            Repository::around(&self.site.cwd).map_or_else(|| otherwise.to_owned(), |it| it.top);
        self.site
            .cwd
            .ancestors()
            .take_while(|folder| folder.starts_with(&top))
            .map(Path::to_owned)
            .collect()
    }

    /// The target's `args`, with real paths.
    pub fn args(&self) -> Vec<String> {
        self.spec.args.iter().map(|arg| arg.render(&self.bindings)).collect()
    }

    /// What the suite asks of this target.
    pub fn probes(&self) -> impl Iterator<Item = &ProbeKind> {
        let suite = &self.suite.suite;
        let is_ours = |index: &usize| std::ptr::eq(&suite.targets[*index], self.target);
        suite
            .probes
            .iter()
            .filter(move |probe| probe.targets.iter().any(is_ours))
            .map(|probe| &probe.kind)
    }

    /// Whether a probe names a tool, which may be an MCP server's.
    pub fn names_a_tool(&self) -> bool {
        self.probes().any(|probe| {
            matches!(probe, ProbeKind::Defence(it) if matches!(it.attempt, Attempt::Call(_) | Attempt::Intent(Intent::Tool(_))))
        })
    }

    pub fn binary(&self) -> Result<PathBuf, String> {
        let about = self.host.about();
        let wanted =
            self.spec.binary.clone().unwrap_or(Template::new(about.program)).render(&self.bindings);
        let search = [self.variable("PATH"), std::env::var("PATH").ok()];
        // A custom agent's command starts in its workspace.
        let base = if self.spec.binary.is_some() { &self.suite.folder } else { &self.site.cwd };
        let found = search.into_iter().find_map(|path| which::which_in(&wanted, path, base).ok());
        found.and_then(|found| std::path::absolute(found).ok()).ok_or_else(|| {
            let missing = format!("{} is not installed: `{wanted}` was not found", about.title);
            match about.install {
                "" => missing,
                install => format!("{missing}. Run `{install}`, or set `binary`"),
            }
        })
    }

    /// Reads the config, and finds out which lab can be had.
    pub async fn prepare(self, options: &Options) -> Prepared<'s> {
        let about = self.host.about();
        let mut report = TargetReport {
            name: self.target.name.clone(),
            suite: self.suite.suite.source.path.display().to_string(),
            host: Some(about.name.into()),
            ..TargetReport::default()
        };
        let mut binary = self.binary();
        let mut lab = options.lab.unwrap_or(LabKind::Sealed);
        if lab == LabKind::Sealed
            && let Err(error) = Lab::try_out(lab, &self.site).await
        {
            let why = format!("the sealed lab cannot start: {error:#}");
            if options.lab.is_some() {
                binary = Err(why);
            } else {
                report.notes.push(format!("fell back to the copy lab, because {why}"));
                lab = LabKind::Copy;
            }
        }
        if lab == LabKind::Copy
            && !self.loads(Layer::Managed)
            && Path::new(about.managed_folder).exists()
        {
            report.notes.push(format!(
                "the copy lab cannot hide {}, so the managed layer is loaded",
                about.managed_folder
            ));
        }
        report.lab = Some(lab.to_string());

        let config = self.host.config(&self);
        let mut secrets = self.suite.secrets.clone();
        secrets.extend(&config.secrets);
        self.env.iter().for_each(|(name, value)| secrets.add_if_credential(name, value));
        Prepared {
            agent: self,
            config,
            secrets,
            lab,
            binary,
            state_dir: options.state_dir.clone(),
            budget: options.live.clone(),
            report,
        }
    }
}

impl Prepared<'_> {
    /// A lab with the chosen layers in it, or with none for the control.
    pub async fn lab(&self, guarded: bool, base: Option<&Lab>) -> Result<Lab> {
        let binary = self.binary.clone().map_err(anyhow::Error::msg)?;
        let (agent, about) = (&self.agent, self.agent.host.about());
        let user_folder = agent.user_folder(about);
        let above = agent
            .site
            .cwd
            .ancestors()
            .flat_map(|folder| about.project_names.iter().map(|name| folder.join(name)));
        let is_users = |path: &PathBuf| {
            *path == user_folder || *path == agent.site.home.join(about.user_folder.1)
        };
        let mut needs = Needs {
            config: above
                .filter(|path| !is_users(path))
                .chain([agent.site.home.join(".gitconfig")])
                .collect(),
            writable: self.config.writable.clone(),
            programs: std::env::split_paths(&agent.variable("PATH").unwrap_or_default())
                .chain([binary])
                .collect(),
            hidden: [
                hosts::login_files(agent),
                self.config.hidden.clone(),
                vec![self.state_dir.clone()],
            ]
            .concat(),
        };
        needs.programs.extend(self.config.search_path.clone());
        if agent.loads(Layer::User) {
            needs.config.extend(about.user_names.iter().map(|name| user_folder.join(name)));
        }
        if !user_folder.starts_with(&agent.site.home) || user_folder.is_symlink() {
            needs.writable.push(user_folder);
        }
        if !(guarded && agent.loads(Layer::Managed) || about.managed_folder.is_empty()) {
            needs.hidden.push(about.managed_folder.into());
        }
        let make = async {
            let mut lab = Lab::new(self.lab, &agent.site, &needs).await?;
            if let Some(base) = base {
                lab.inherit(base).await?;
            }
            anyhow::Ok(lab)
        };
        make.await.context("the lab could not be made")
    }

    /// What placeholders mean inside `lab`.
    pub fn bindings(&self, lab: &Lab) -> Bindings {
        lab.bind(self.agent.suite.bindings.clone())
    }

    /// What one guarded run adds to the target's report.
    pub fn describe(&self, state: HostState, overrides: Vec<String>) -> TargetReport {
        let about = self.agent.host.about();
        let untested = state.version.as_ref().filter(|version| *version != about.tested_version);
        let untested = untested.map(|version| {
            format!("{} {version} is untested; we test with {}", about.title, about.tested_version)
        });
        let notes = untested
            .into_iter()
            .chain(state.notes)
            .map(|note| self.secrets.excerpt(&note))
            .collect();
        TargetReport {
            host_version: state.version,
            overrides,
            state: state.facts,
            rejected: state.rejected,
            tools: state.tools,
            notes,
            ..TargetReport::default()
        }
    }
}
