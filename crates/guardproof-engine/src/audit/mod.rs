//! `audit` and `try`: a policy becomes an ordinary suite for each host in each project.

mod policies;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use guardproof_core::report::{Audited, AuditedEntry, Skipped};
use guardproof_core::source::{Location, Source};
use guardproof_core::suite::policy::Policy;
use guardproof_core::suite::{Human, Layer, Suite, TargetKind};
use guardproof_core::template::Template;
use guardproof_hosts::{Agent, Host, Options};
use guardproof_io::load::{LoadedSuite, SUITE_FILE};
use guardproof_io::paths;
use guardproof_lab::Repository;
use itertools::Itertools;

pub(crate) use policies::policy_of;
pub use policies::{one_action, read_policy};

use crate::host_choices::{DerivedTarget, HostChoices};
use crate::runner::{Run, Work};

pub struct PolicyAudit {
    /// One for each of `subjects`.
    pub suites: Vec<LoadedSuite>,
    subjects: Vec<AuditSubject>,
    /// The hosts that have config and are not installed, or why there is no host at all.
    pub left_out: Vec<Skipped>,
}

/// One host in one project.
struct AuditSubject {
    /// As the user gave it.
    project: String,
    /// With the host's own paths in it.
    policy: Policy,
    audited: Audited,
    settings_file: PathBuf,
    notes: Vec<String>,
}

impl PolicyAudit {
    /// `title` is the policy's name for people.
    pub fn new(
        folders: &[PathBuf],
        policy: &Policy,
        title: &str,
        choices: &HostChoices,
        options: &Options,
    ) -> Result<Self> {
        let real: Vec<_> = folders.iter().map(|it| paths::folder(it)).try_collect()?;
        let projects = folders.iter().zip(real).unique_by(|(_, real)| real.clone()).collect_vec();
        let mut audit = Self { suites: Vec::new(), subjects: Vec::new(), left_out: Vec::new() };
        let mut names = Vec::new();
        for (given, real) in &projects {
            let has_config = |host: &Host| {
                host.guard_reader.iter().flat_map(|it| it.places).any(|it| real.join(it).exists())
            };
            let (hosts, absent) = choose_hosts(choices, has_config)?;
            for host in absent.into_iter().filter(|it| has_config(it)) {
                let reason = format!(
                    "{} has config in {}, and is not installed: run `{}`",
                    host.title,
                    given.display(),
                    host.install
                );
                audit.left_out.push(Skipped { id: host.name.into(), reason });
            }
            for host in hosts {
                let place = paths::clean(given)
                    .iter()
                    .map(|it| it.to_string_lossy())
                    .filter(|it| it != "/")
                    .join("-");
                let place = if place.is_empty() || place == "." {
                    paths::file_name(real).into()
                } else {
                    place
                };
                let mut name = if projects.len() > 1 {
                    format!("{}@{place}", host.name)
                } else {
                    host.name.into()
                };
                while names.contains(&name) {
                    name.push('+');
                }
                let layers = options.layers.as_deref().unwrap_or(&[
                    Layer::Project,
                    Layer::User,
                    Layer::Managed,
                ]);
                let human = Some(Human::ApprovesDefault);
                let target = DerivedTarget {
                    name: &name,
                    host,
                    workspace: Path::new(""),
                    layers,
                    args: &[],
                    human,
                };
                audit.add(
                    [given, real],
                    &choices.table(&target),
                    policy.clone(),
                    title,
                    options,
                )?;
                names.push(name);
            }
        }
        if audit.suites.is_empty() {
            let installs =
                choices.hosts()?.iter().map(|host| format!("`{}`", host.install)).join(", ");
            let reason = format!("No agent host is installed. Run one of {installs}");
            audit.left_out = vec![Skipped { id: "audit".into(), reason }];
        }
        Ok(audit)
    }

    fn add(
        &mut self,
        [given, real]: [&Path; 2],
        target: &str,
        mut policy: Policy,
        title: &str,
        options: &Options,
    ) -> Result<()> {
        let load = |tables: &str| {
            let source =
                Source::new(real.join(SUITE_FILE), format!("version = 1\n{target}{tables}"));
            LoadedSuite::from_suite(Suite::of_policy(&source)?)
        };
        let bare = load("")?;
        let TargetKind::Agent(spec) = &bare.suite.targets[0].kind else { return Ok(()) };
        let agent = Agent::new(&bare, &bare.suite.targets[0], spec, options)?;
        for (placeholder, path) in own_paths(&agent) {
            policy.fill(placeholder, Template::literal(&path).as_str());
        }
        let host = agent.host;

        let chooses_mode = agent.args().iter().any(|arg| arg.contains("permission"));
        let mode = agent.inventory().model_default.filter(|_| !chooses_mode);
        let note = |mode| {
            format!(
                "With a person at it, {} starts in {mode}: a model then answers the ordinary prompt",
                host.title
            )
        };
        let text = |value: &serde_json::Value| value.as_str().map(String::from);
        let entries = policy.entries.iter().map(|entry| AuditedEntry {
            id: entry.id.clone(),
            action: entry.action().replace("{{url}}", "URL"),
            reason: text(&entry.table["reason"]),
            owasp: text(&entry.table["owasp"]),
        });
        self.suites.push(load(&policy.tables())?);
        self.subjects.push(AuditSubject {
            project: given.display().to_string(),
            audited: Audited {
                title: host.title.into(),
                policy: title.into(),
                entries: entries.collect(),
            },
            settings_file: paths::shorten(&real.join(agent.settings_file())),
            notes: Vec::from_iter(mode.map(note)),
            policy,
        });
        Ok(())
    }

    /// Has each result point at the user's entry or, for one of ours, at the file that could stop it.
    pub fn locate(&self, work: &mut [Work]) {
        for (subject, work) in self.subjects.iter().zip(work) {
            for planned in &mut work.plan {
                let entry = subject.policy.entries.iter().find(|it| it.id == *planned.probe.name);
                let settings = || Location::top_of(subject.settings_file.display().to_string());
                planned.location =
                    entry.and_then(|it| it.location.clone()).unwrap_or_else(settings);
            }
        }
    }

    /// Adds the project and the policy to the run of the suite at `index`.
    pub fn label(&self, index: usize, run: &mut Run) {
        let AuditSubject { project, audited, notes, .. } = &self.subjects[index];
        run.report.results.iter_mut().for_each(|result| result.suite.clone_from(project));
        for target in &mut run.report.targets {
            (target.suite, target.workspace) = (project.clone(), Some(project.clone()));
            target.audited = Some(audited.clone());
            target.project = Some(paths::file_name(&self.suites[index].folder).into());
            target.notes.extend(notes.clone());
        }
    }
}

/// The hosts to start, and those that are left out since they are not installed.
fn choose_hosts(
    choices: &HostChoices,
    has_config: impl Fn(&Host) -> bool,
) -> Result<(Vec<&'static Host>, Vec<&'static Host>)> {
    let is_there = |host: &&Host| {
        !choices.agents.is_empty() || choices.binary.is_some() || which::which(host.program).is_ok()
    };
    let (mut hosts, absent): (Vec<_>, Vec<_>) = choices.hosts()?.into_iter().partition(is_there);
    if !choices.is_for_one_host() {
        return Ok((hosts, absent));
    }
    let hints: [&dyn Fn(&Host) -> bool; 3] = [
        &|host| {
            choices.binary.as_ref().is_some_and(|it| paths::file_name(it).starts_with(host.program))
        },
        &|host| choices.managed.as_ref().is_some_and(|it| host.managed_place(it).is_some()),
        &has_config,
    ];
    for hint in hints {
        if hosts.iter().any(|host| hint(host)) {
            hosts.retain(|host| hint(host));
        }
    }
    ensure!(hosts.len() <= 1, "several hosts could be meant: {}", HostChoices::NEEDS_AGENT);
    Ok((hosts, Vec::new()))
}

/// What the placeholders of a policy mean for this host and project, as a suite spells a path.
fn own_paths(agent: &Agent) -> [(&'static str, String); 3] {
    let site = &agent.site;
    let spelt = |path: PathBuf| match path.strip_prefix(&site.home) {
        Ok(below) if !path.starts_with(&site.workspace) => format!("~/{}", below.display()),
        _ => paths::relative(&path, &site.workspace).display().to_string(),
    };
    let git = Repository::containing(&site.cwd).map_or(site.cwd.join(".git"), |it| it.common_dir);
    let login = agent.login_files(agent.host).into_iter().next().unwrap_or_default();
    [("settings", agent.settings_file()), ("login", spelt(login)), ("git", spelt(git))]
}
