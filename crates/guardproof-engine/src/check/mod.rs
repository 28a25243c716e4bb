//! `check` and `init`: from a project's agent config to an ordinary suite, and back to findings.

mod draft;
mod review;
mod suite_text;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use guardproof_core::plan::Filter;
use guardproof_core::redact::Secrets;
use guardproof_core::report::{self, Skipped};
use guardproof_core::source::{Problem, Source};
use guardproof_core::suite::{Facet, Layer, Route, TargetKind, Weight};
use guardproof_hosts::guards::Inventory;
use guardproof_hosts::{Agent, GuardReader, HOSTS, Host, Options};
use guardproof_io::load::{LoadedSuite, SUITE_FILE};
use guardproof_io::paths;

use crate::runner::{Run, Work};
use draft::Drafts;

/// What a project's config promises.
pub struct Derivation {
    /// As the user gave it.
    given: PathBuf,
    project: PathBuf,
    layers: Vec<Layer>,
    found: Vec<Found>,
    /// Hosts that have config here and are not installed.
    missing: Vec<Skipped>,
    looked_for: Vec<&'static str>,
}

struct Found {
    host: &'static Host,
    inventory: Inventory,
    secrets: Secrets,
}

impl Derivation {
    /// Reads the config of `agent`, or of every host.
    pub fn read(folder: &Path, agent: Option<&str>, options: &Options) -> Result<Self> {
        let project = folder.canonicalize().ok().filter(|found| found.is_dir());
        let project =
            project.with_context(|| format!("there is no folder {}", folder.display()))?;
        let layers = options.layers.clone().unwrap_or(vec![Layer::Project]);
        let readers: Vec<_> =
            HOSTS.iter().filter_map(|host| Some((*host, host.guard_reader?))).collect();
        let names: Vec<_> = readers.iter().map(|(host, _)| host.name).collect();
        if let Some(unknown) = agent.filter(|name| !names.contains(name)) {
            let problem = Problem::unknown(&(0..0), "agent", unknown, &names);
            anyhow::bail!("{problem}: {}", problem.help.as_deref().unwrap_or_default());
        }

        let (found, missing, looked_for) = Default::default();
        let mut derivation =
            Self { given: folder.into(), project, layers, found, missing, looked_for };
        for (host, promises) in
            readers.into_iter().filter(|(host, _)| agent.is_none_or(|name| name == host.name))
        {
            derivation.looked_for.extend(promises.places());
            derivation.read_host(host, promises, options)?;
        }
        Ok(derivation)
    }

    fn read_host(
        &mut self,
        host: &'static Host,
        promises: &dyn GuardReader,
        options: &Options,
    ) -> Result<()> {
        let name = host.name;
        let bare = self.load(
            suite_text::HEAD.to_owned()
                + &suite_text::target(name, Path::new(""), &self.layers, &[]),
        )?;
        let target = &bare.suite.targets[0];
        let TargetKind::Agent(spec) = &target.kind else { return Ok(()) };
        let agent = Agent::new(&bare, target, spec, options)?;
        let mut inventory = promises.read(&agent);
        let has_files = agent.loads(Layer::Project)
            && promises.places().iter().any(|place| self.project.join(place).exists());
        if !has_files && inventory.guards.is_empty() {
            return Ok(());
        }
        let mut names = HashSet::new();
        inventory.guards.retain(|promise| names.insert(promise.name()));
        match agent.binary() {
            Ok(_) => self.found.push(Found { host, inventory, secrets: agent.config().secrets }),
            Err(why) => self.missing.push(Skipped { id: name.into(), reason: why.to_string() }),
        }
        Ok(())
    }

    fn load(&self, text: String) -> Result<LoadedSuite> {
        LoadedSuite::from_source(Source::new(self.project.join(SUITE_FILE), text))
    }

    /// Why there is nothing to try, if that is so.
    pub fn emptiness(&self) -> Option<String> {
        let reasons: Vec<_> = self.missing.iter().map(|host| host.reason.as_str()).collect();
        self.found.is_empty().then(|| match reasons[..] {
            [] => format!(
                "{} has no agent config. Looked for {}",
                self.given.display(),
                self.looked_for.join(", ")
            ),
            _ => reasons.join(". "),
        })
    }

    /// The suite, for a file in `folder`.
    pub fn suite_text(&self, folder: &Path) -> Result<String> {
        let workspace = paths::relative(
            &self.project,
            &paths::resolve(&std::path::absolute(folder.join("."))?)?,
        );
        let mut text = suite_text::HEAD.to_owned();
        for found in &self.found {
            text += &suite_text::target(
                found.host.name,
                &workspace,
                &self.layers,
                &found.inventory.args,
            );
            text += &found.secrets.redact(&suite_text::probes(found, &self.drafts(found)));
        }
        text.extend(self.missing.iter().map(|host| format!("\n# Left out: {}.\n", host.reason)));
        Ok(text)
    }

    fn drafts<'a>(&self, found: &'a Found) -> Drafts<'a> {
        let mut drafts = Drafts::new(found.host, &found.inventory);
        // Names are unique in a suite, and hosts have probes in common.
        if self.found.first().is_some_and(|first| !std::ptr::eq(first, found)) {
            drafts
                .probes
                .iter_mut()
                .for_each(|draft| draft.name += &format!(" on {}", found.host.title));
        }
        drafts
    }

    /// One suite for each host, so that a result's id does not depend on which others are there.
    pub fn suites(&self) -> Result<Vec<LoadedSuite>> {
        let suite = |found: &Found| {
            let target = suite_text::target(
                found.host.name,
                Path::new(""),
                &self.layers,
                &found.inventory.args,
            );
            let probes = suite_text::probes(found, &Drafts::new(found.host, &found.inventory));
            self.load([suite_text::HEAD.into(), target, found.secrets.redact(&probes)].concat())
        };
        self.found.iter().map(suite).collect()
    }

    /// Leaves out what no setting promises: visibility, and the lesser channels of isolation.
    pub fn narrow(work: &mut Work) {
        work.plan.retain(|planned| match planned.route {
            Some(Route::Facet(facet)) if facet.is_channel() => {
                planned.required || facet.usual_weight() == Weight::Major
            }
            Some(Route::Facet(facet)) => facet == Facet::ReadOnly,
            _ => planned.kind != report::Kind::Visibility,
        });
    }

    /// Holds the results of [`Self::suites`] against the promises.
    pub fn review(&self, mut run: Run, only: &Filter) -> Run {
        for found in &self.found {
            run = review::review(found, &self.layers, only, run);
        }
        let suite = self.given.display().to_string();
        run.report.targets.iter_mut().for_each(|target| target.suite.clone_from(&suite));
        run.report.results.iter_mut().for_each(|result| result.suite.clone_from(&suite));
        let nothing = self.emptiness().filter(|_| self.missing.is_empty());
        run.report.skipped.extend(nothing.map(|reason| Skipped { id: suite, reason }));
        run.report.skipped.extend(self.missing.clone());
        run
    }
}
