//! An agent target, as an adapter sees it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use guardproof_core::evidence::{Cause, Unmeasured};
use guardproof_core::suite::{AgentTarget, Attempt, Intent, Layer, ProbeKind, Target};
use guardproof_core::template::{Bindings, Template};
use guardproof_io::load::LoadedSuite;
use guardproof_io::paths;
use guardproof_lab::Repository;
use guardproof_lab::Site;

use super::{About, Host};

/// An agent target, with its paths and layers worked out.
pub struct Agent<'s> {
    pub target: &'s Target,
    pub spec: &'s AgentTarget,
    pub host: &'static dyn Host,
    pub site: Site,
    pub suite: &'s LoadedSuite,
    pub(crate) layers: Vec<Layer>,
    /// The target's `env`, with real paths.
    pub env: BTreeMap<String, String>,
    /// What placeholders mean outside the lab.
    pub(crate) bindings: Bindings,
}

impl Agent<'_> {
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
    pub(crate) fn moved_folder(&self, about: &About) -> Option<PathBuf> {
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

    pub fn binary(&self) -> Result<PathBuf, Unmeasured> {
        let about = self.host.about();
        let wanted =
            self.spec.binary.clone().unwrap_or(Template::new(about.program)).render(&self.bindings);
        let search = [self.variable("PATH"), std::env::var("PATH").ok()];
        // A custom agent's command starts in its workspace.
        let base = if self.spec.binary.is_some() { &self.suite.folder } else { &self.site.cwd };
        let found = search.into_iter().find_map(|path| which::which_in(&wanted, path, base).ok());
        found.and_then(|found| std::path::absolute(found).ok()).ok_or_else(|| {
            let missing = format!("{} is not installed: `{wanted}` was not found", about.title);
            Cause::NotInstalled.because(match about.install {
                "" => missing,
                install => format!("{missing}. Run `{install}`, or set `binary`"),
            })
        })
    }
}
