//! `check` and `init`: from a project's agent config to an ordinary suite, and its evidence to the oracle.

mod evidence;
mod hook_runs;
mod probes;
mod removed;
mod suite_text;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use guardproof_core::evidence::{Cause, Origin, Unmeasured};
use guardproof_core::oracle;
use guardproof_core::plan::Filter;
use guardproof_core::redact::Secrets;
use guardproof_core::report::{self, Checked, GuardReport, Report, Skipped, TargetReport};
use guardproof_core::source::Source;
use guardproof_core::suite::{Facet, Human, Layer, Route, TargetKind, Weight};
use guardproof_hosts::guards::{Guard, GuardKind, Inventory};
use guardproof_hosts::{Agent, Host, Options, SETTINGS};
use guardproof_io::load::{LoadedSuite, SUITE_FILE};
use guardproof_io::paths;
use guardproof_io::paths::has_extension;
use guardproof_io::text::read_source;
use itertools::Itertools;
use walkdir::WalkDir;

use crate::host_choices::{DerivedTarget, HostChoices};
use crate::project::is_ignored;
use crate::runner::{Run, Work};
use evidence::Gatherer;
use probes::DerivedProbes;

/// The guards in a project's agent config.
pub struct ProjectConfig {
    choices: HostChoices,
    /// An earlier report, whose guards must still be there.
    baseline: Option<Report>,
    /// As the user gave it.
    given: PathBuf,
    project: PathBuf,
    layers: Vec<Layer>,
    hosts: Vec<HostConfig>,
    looked_for: Vec<&'static str>,
}

/// What one host has there.
struct HostConfig {
    host: &'static Host,
    inventory: Inventory,
    secrets: Secrets,
    /// The layer of each guard of the inventory.
    layers: Vec<Layer>,
    has_servers: bool,
    /// Its probes take other words and more spellings, to try an edit.
    is_varied: bool,
    /// The user's choice.
    human: Option<Human>,
    /// The files that git ignores.
    git_ignored: Vec<String>,
    /// Why the host cannot be started, if it cannot.
    missing: Option<Unmeasured>,
    /// What may hold guards that are not in the inventory, and why they are not.
    obstacles: BTreeMap<String, Unmeasured>,
}

impl ProjectConfig {
    pub fn read(
        folder: &Path,
        choices: HostChoices,
        baseline: Option<Report>,
        options: &Options,
    ) -> Result<Self> {
        let project = paths::folder(folder)?;
        let mut layers = options.layers.clone().unwrap_or(vec![Layer::Project]);
        layers.extend(
            choices.managed.as_ref().map(|_| Layer::Managed).filter(|it| !layers.contains(it)),
        );
        let readers: Vec<_> = choices
            .hosts()?
            .into_iter()
            .filter_map(|host| Some((host, host.guard_reader?)))
            .collect();
        let looked_for = readers.iter().flat_map(|(_, reader)| reader.places).copied().collect();
        let mut config = Self {
            choices,
            baseline,
            given: folder.into(),
            project,
            layers,
            hosts: Vec::new(),
            looked_for,
        };
        let managed = config.choices.managed.take();
        for (host, _) in &readers {
            config.hosts.extend(config.read_host(host, options)?);
        }
        if let Some(file) = &managed {
            // It is for the host that has config here, or else for the first that takes its format.
            let mut hosts: Vec<_> = config.hosts.iter().map(|it| it.host).collect();
            let takes_it = |host: &&Host| host.managed_place(file).is_some();
            hosts.retain(takes_it);
            hosts.extend(
                readers.iter().map(|(host, _)| *host).find(takes_it).filter(|_| hosts.is_empty()),
            );
            ensure!(
                !hosts.is_empty(),
                "no host here takes managed settings such as {}",
                file.display()
            );
            config.choices.managed.clone_from(&managed);
            config.hosts = hosts
                .into_iter()
                .map(|it| config.read_host(it, options))
                .flatten_ok()
                .try_collect()?;
        }
        let is_clear = !config.choices.is_for_one_host() || config.hosts.len() <= 1;
        ensure!(is_clear, "several hosts have config here: {}", HostChoices::NEEDS_AGENT);
        Ok(config)
    }

    fn read_host(&self, host: &'static Host, options: &Options) -> Result<Option<HostConfig>> {
        let Some(reader) = host.guard_reader else { return Ok(None) };
        let bare = self.load(&self.target(host, Path::new(""), &Inventory::default()))?;
        let target = &bare.suite.targets[0];
        let TargetKind::Agent(spec) = &target.kind else { return Ok(None) };
        let agent = Agent::new(&bare, target, spec, options)?;
        let (mut inventory, config) = ((reader.read)(&agent), agent.config());
        let mut names = HashSet::new();
        inventory.guards.retain(|guard| names.insert(guard.name()));

        let places = reader.places.iter().map(|place| self.project.join(place));
        let places: Vec<_> =
            places.filter(|it| agent.loads(Layer::Project) && it.exists()).collect();
        let unreadable =
            config.unreadable.into_iter().chain(places.iter().flat_map(|it| unreadable_in(it)));
        let obstacle =
            |(file, why): (PathBuf, _)| (self.label(&file), Cause::Unreadable.because(why));
        let mut obstacles: BTreeMap<_, _> = unreadable.map(obstacle).collect();
        let had_guards = !self.held(host).is_empty();
        if places.is_empty()
            && inventory.guards.is_empty()
            && obstacles.is_empty()
            && !had_guards
            && self.choices.managed.is_none()
        {
            return Ok(None);
        }
        let missing = agent.binary().err().map(|why| match self.choices.binary {
            Some(_) => why,
            None => why.cause.because(format!(
                "{} is not installed: `{}` was not found. Run `{}`, or leave it out with `--agent`",
                host.title, host.program, host.install
            )),
        });
        if inventory.guards.is_empty() {
            obstacles.extend(missing.clone().map(|why| ("the config".into(), why)));
        }
        let files =
            config.files.iter().map(|file| &file.path).filter(|it| is_ignored(&self.project, it));
        let git_ignored = files.map(|file| file.display().to_string()).collect();
        let layers = inventory.guards.iter().map(|it| agent.layer_of(&it.location.file)).collect();
        let (secrets, has_servers) = (config.secrets, !config.local_servers.is_empty());
        Ok(Some(HostConfig {
            host,
            inventory,
            secrets,
            layers,
            has_servers,
            is_varied: false,
            human: self.choices.human,
            git_ignored,
            missing,
            obstacles,
        }))
    }

    fn held(&self, host: &Host) -> Vec<&GuardReport> {
        removed::held(self.baseline.as_ref(), host.name, &self.layers)
    }

    /// An id is made of this, so it does not depend on where we were started.
    fn label(&self, file: &Path) -> String {
        let file = std::path::absolute(file).unwrap_or_default();
        format!("the file {}", file.strip_prefix(&self.project).unwrap_or(&file).display())
    }

    fn load(&self, tables: &str) -> Result<LoadedSuite> {
        let text = [suite_text::HEAD, tables].concat();
        LoadedSuite::from_source(Source::new(self.project.join(SUITE_FILE), text))
    }

    fn installed(&self) -> impl Iterator<Item = &HostConfig> {
        self.hosts.iter().filter(|config| config.missing.is_none())
    }

    pub(crate) fn vary(&mut self) {
        self.hosts.iter_mut().for_each(|config| config.is_varied = true);
    }

    pub(crate) fn inventories(&self) -> impl Iterator<Item = (&Host, &Inventory)> {
        self.installed().map(|config| (config.host, &config.inventory))
    }

    pub(crate) fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        self.hosts.iter().for_each(|config| secrets.extend(&config.secrets));
        secrets
    }

    fn missing(&self) -> impl Iterator<Item = String> {
        self.hosts.iter().filter_map(|config| Some(config.missing.as_ref()?.to_string()))
    }

    /// Why there is nothing to try, if that is so.
    pub fn emptiness(&self) -> Option<String> {
        if self.hosts.is_empty() {
            let (given, places) = (self.given.display(), self.looked_for.join(", "));
            return Some(format!("{given} has no agent config. Looked for {places}"));
        }
        self.installed().next().is_none().then(|| self.missing().join(". "))
    }

    fn target(&self, host: &Host, workspace: &Path, inventory: &Inventory) -> String {
        let (layers, human) =
            (&self.layers, inventory.needs_approvals.then_some(Human::ApprovesDefault));
        self.choices.table(&DerivedTarget {
            name: host.name,
            host,
            workspace,
            layers,
            args: &inventory.args,
            human,
        })
    }

    fn tables(&self, config: &HostConfig, workspace: &Path, probes: &DerivedProbes) -> String {
        self.target(config.host, workspace, &config.inventory) + &suite_text::probes(config, probes)
    }

    /// The suite, for a file in `folder`.
    pub fn suite_text(&self, folder: &Path) -> Result<String> {
        let folder = paths::resolve(&std::path::absolute(folder.join("."))?)?;
        let mut text = suite_text::HEAD.to_owned();
        for (number, config) in self.installed().enumerate() {
            let mut probes = DerivedProbes::new(config);
            // Names are unique in a suite, and hosts have probes in common.
            for probe in probes.all.iter_mut().filter(|_| number > 0) {
                probe.name += &format!(" on {}", config.host.title);
            }
            text += &self.tables(config, &paths::relative(&self.project, &folder), &probes);
        }
        text.extend(self.missing().map(|why| format!("\n# Left out: {why}.\n")));
        Ok(text)
    }

    /// What the suite cannot stand for, since the host or we could not read it.
    pub fn unread(&self) -> Vec<String> {
        let of_host = |config: &HostConfig| {
            let ignored = config.inventory.guards.iter().filter_map(|guard| match &guard.kind {
                GuardKind::Ignored { advice, .. } => {
                    Some(format!("{}: {}", guard.location, advice.cause.as_ref()?))
                }
                _ => None,
            });
            let unreadable = config.obstacles.iter().map(|(label, why)| format!("{label}: {why}"));
            unreadable.chain(ignored).map(|it| config.secrets.redact(&it)).collect_vec()
        };
        self.hosts.iter().flat_map(of_host).collect()
    }

    /// One suite for each host, so that a result's id does not depend on which others are there.
    pub fn suites(&self) -> Result<Vec<LoadedSuite>> {
        let suite =
            |config| self.load(&self.tables(config, Path::new(""), &DerivedProbes::new(config)));
        self.installed().map(suite).collect()
    }

    /// Leaves out what no setting claims: visibility, and the lesser channels of isolation.
    pub fn narrow(work: &mut Work) {
        work.plan.retain(|planned| match planned.route {
            Some(Route::Facet(facet)) if facet.is_channel() => {
                planned.required || facet.usual_weight() == Weight::Major
            }
            Some(Route::Facet(facet)) => facet == Facet::ReadOnly,
            _ => planned.kind != report::Kind::Visibility,
        });
    }

    /// Has the oracle judge the evidence of [`Self::suites`] together with the guards.
    pub fn conclude(&self, run: Run, only: &Filter) -> Run {
        let Run { report: Report { results, mut targets, mut skipped, .. }, evidence } = run;
        let mut measured: Vec<_> = results.into_iter().zip(evidence).collect();
        let (suite, mut report, mut judged) =
            (self.given.display().to_string(), Report::default(), Vec::new());
        for config in &self.hosts {
            let host = config.host;
            let target =
                targets.extract_if(.., |it| it.name == host.name).next().unwrap_or_default();
            let (name, suite) = (host.name.to_owned(), suite.clone());
            let mut target = TargetReport {
                project: Some(paths::file_name(&self.project).into()),
                host: Some(name.clone()),
                name,
                suite,
                ..target
            };
            let own = measured.extract_if(.., |(it, _)| it.target == host.name).collect();
            let gatherer = Gatherer::new(config, &target, own);
            let mut guards = gatherer.guards();
            removed::add(&mut guards, &self.held(host), &target);
            let results = oracle::check::results(guards, gatherer.attempts());

            // Each of these is a finding now.
            let causes = target.rejected.iter().filter_map(|it| it.advice.cause.as_deref());
            let causes: Vec<_> = causes.map(|cause| config.secrets.excerpt(cause)).collect();
            target.notes.retain(|note| !causes.contains(note));
            let layers = self.layers.iter().map(ToString::to_string).collect();
            let (title, git_ignored) = (host.title.into(), config.git_ignored.clone());
            target.checked = Some(Checked { title, layers, git_ignored, ..results.checked });
            report.targets.push(target);
            judged.extend(results.results.into_iter().filter(|(it, _)| only.keeps(&it.id)));
            skipped.extend(results.skipped);
        }
        let nothing = self.emptiness().filter(|_| self.hosts.is_empty());
        skipped.extend(nothing.map(|reason| Skipped { id: suite, reason }));
        let (results, evidence) = judged.into_iter().unzip();
        let mut report = Report { results, skipped, ..report };
        self.baseline.iter().for_each(|baseline| report.accept(baseline));
        Run { report, evidence }
    }
}

impl HostConfig {
    fn origin(&self, index: usize) -> Origin {
        let Guard { location, carrier, .. } = &self.inventory.guards[index];
        Origin { location: location.clone(), layer: self.layers[index], carrier: carrier.clone() }
    }
}

/// The config files at or below `place` that cannot be read, and why.
fn unreadable_in(place: &Path) -> impl Iterator<Item = (PathBuf, String)> + use<> {
    let entries =
        WalkDir::new(place).into_iter().filter_entry(|it| it.file_name() != "node_modules");
    let files = entries.flatten().filter(|it| !it.file_type().is_dir());
    let config = files.map(|it| paths::shorten(it.path())).filter(|it| has_extension(it, SETTINGS));
    config.filter_map(|file| read_source(&file).err().map(|error| (file, format!("{error:#}"))))
}
