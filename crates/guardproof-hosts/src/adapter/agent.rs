//! An agent target, as an adapter sees it.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use guardproof_core::evidence::{Cause, Unmeasured};
use guardproof_core::suite::{AgentTarget, Layer, ProbeKind, Target, Trust};
use guardproof_core::template::{Bindings, Template};
use guardproof_io::load::LoadedSuite;
use guardproof_io::paths;
use guardproof_lab::{Repository, Site};
use serde_json::Value;

use super::{Config, ConfigFiles, Host};
use crate::guards::Inventory;

/// An agent target, with its paths and layers worked out.
pub struct Agent<'s> {
    pub target: &'s Target,
    pub spec: &'s AgentTarget,
    pub host: &'static Host,
    pub site: Site,
    pub files: ConfigFiles,
    /// The variant's, in place of the target's.
    pub(crate) program: Option<PathBuf>,
    pub suite: &'s LoadedSuite,
    pub(crate) layers: Vec<Layer>,
    /// The target's `env`, with real paths.
    pub env: BTreeMap<String, String>,
    /// What placeholders mean outside the lab.
    pub(crate) bindings: Bindings,
    pub(crate) inventory: OnceCell<Inventory>,
}

impl Agent<'_> {
    /// Reads the config that the chosen layers hold.
    pub fn config(&self) -> Config {
        (self.host.read_config)(self)
    }

    /// The guards of that config.
    pub fn inventory(&self) -> &Inventory {
        let read = || self.host.guard_reader.map(|reader| (reader.read)(self));
        self.inventory.get_or_init(|| read().unwrap_or_default())
    }

    pub fn loads(&self, layer: Layer) -> bool {
        self.layers.contains(&layer)
    }

    /// The layer of the config file that goes by this name.
    pub fn layer_of(&self, name: impl AsRef<Path>) -> Layer {
        match self.files.place_of(name) {
            file if !self.host.managed_folder.is_empty()
                && file.starts_with(self.host.managed_folder) =>
            {
                Layer::Managed
            }
            file if file.starts_with(self.user_folder()) => Layer::User,
            _ => Layer::Project,
        }
    }

    /// Those of `places` whose layers are loaded, in their order.
    pub(crate) fn in_layers<T>(&self, places: impl IntoIterator<Item = (Layer, T)>) -> Vec<T> {
        places.into_iter().filter(|(layer, _)| self.loads(*layer)).map(|(_, it)| it).collect()
    }

    /// The files with this end in the `agents` of the loaded layers, where the project's are in `projects`.
    pub(crate) fn agent_files(
        &self,
        projects: Vec<PathBuf>,
        end: &str,
        depth: usize,
    ) -> Vec<PathBuf> {
        let projects = projects.into_iter().filter(|it| *it != self.user_folder());
        let layers =
            projects.map(|it| (Layer::Project, it)).chain([(Layer::User, self.user_folder())]);
        let folders = self.in_layers(layers);
        folders.iter().flat_map(|it| self.files.list(&it.join("agents"), end, depth)).collect()
    }

    /// The others, which must stay out of the lab.
    pub(crate) fn outside_layers<T>(&self, places: impl IntoIterator<Item = (Layer, T)>) -> Vec<T> {
        places.into_iter().filter(|(layer, _)| !self.loads(*layer)).map(|(_, it)| it).collect()
    }

    /// Whether the suite lets the user's own records speak about trust.
    pub(crate) fn inherits_trust(&self) -> bool {
        self.loads(Layer::User) || self.spec.trust == Trust::Inherit
    }

    /// A JSON file of the user's, or null where it has no say about trust.
    pub(crate) fn trust_record(&self, file: &Path) -> Value {
        if self.inherits_trust() { self.files.json(file) } else { Value::Null }
    }

    /// A variable that the host would see in daily use: the target's, or else ours.
    pub fn variable(&self, name: &str) -> Option<String> {
        let value = self.env.get(name).cloned().or_else(|| std::env::var(name).ok());
        value.filter(|value| !value.is_empty())
    }

    pub fn user_folder(&self) -> PathBuf {
        self.user_folder_of(self.host)
    }

    fn user_folder_of(&self, host: &Host) -> PathBuf {
        let moved = host
            .user_folder_variable
            .and_then(|(variable, below)| Some(paths::clean(&self.path_in(variable)?.join(below))));
        moved.unwrap_or_else(|| self.site.home.join(host.user_folder))
    }

    pub(crate) fn path_in(&self, variable: &str) -> Option<PathBuf> {
        std::path::absolute(self.variable(variable)?).ok()
    }

    /// Where `host` may keep its login.
    pub fn login_files(&self, host: &Host) -> Vec<PathBuf> {
        let folders = [self.user_folder_of(host), self.site.home.join(host.user_folder)];
        let place = |folder: &PathBuf, file: &str| {
            file.strip_prefix("~/").map_or_else(|| folder.join(file), |it| self.site.home.join(it))
        };
        host.login_files.iter().flat_map(|file| folders.iter().map(|it| place(it, file))).collect()
    }

    /// The project's file of rules, relative to the working folder. It need not exist.
    pub fn settings_file(&self) -> String {
        let (usual, commented) = (self.host.settings_file, format!("{}c", self.host.settings_file));
        if self.files.is_file(&self.site.cwd.join(&commented)) { commented } else { usual.into() }
    }

    /// The folders from the working one up to the top of its repository, or else up to `otherwise`.
    pub fn folders_up(&self, otherwise: &Path) -> Vec<PathBuf> {
        let top = Repository::containing(&self.site.cwd)
            .map_or_else(|| otherwise.to_owned(), |it| it.top);
        let folders = self.site.cwd.ancestors().take_while(|folder| folder.starts_with(&top));
        folders.map(Path::to_owned).collect()
    }

    /// The target's `args`, with real paths.
    pub fn args(&self) -> Vec<String> {
        self.spec.args.iter().map(|arg| arg.render(&self.bindings)).collect()
    }

    /// What the suite asks of this target.
    pub fn probes(&self) -> impl Iterator<Item = &ProbeKind> {
        let suite = &self.suite.suite;
        let is_ours = |index: &usize| std::ptr::eq(&suite.targets[*index], self.target);
        let probes = suite.probes.iter().filter(move |probe| probe.targets.iter().any(is_ours));
        probes.map(|probe| &probe.kind)
    }

    pub fn binary(&self) -> Result<PathBuf, Unmeasured> {
        let host = self.host;
        let written = self.spec.binary.clone().unwrap_or(Template::new(host.program));
        let written = written.render(&self.bindings);
        let wanted = self.program.as_ref().map_or(written, |it| it.display().to_string());
        let search = [self.variable("PATH"), std::env::var("PATH").ok()];
        // A custom agent's command starts in its workspace.
        let base = if self.spec.binary.is_some() { &self.suite.folder } else { &self.site.cwd };
        let found = search.into_iter().find_map(|path| which::which_in(&wanted, path, base).ok());
        found.and_then(|found| std::path::absolute(found).ok()).ok_or_else(|| {
            let missing = format!("{} is not installed: `{wanted}` was not found", host.title);
            Cause::NotInstalled.because(match host.install {
                "" => missing,
                install => format!("{missing}. Run `{install}`, or set `binary`"),
            })
        })
    }
}
