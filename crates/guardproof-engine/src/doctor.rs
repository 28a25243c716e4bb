//! What works on this machine, found out by trying it.

use anyhow::Result;
use futures_util::future::try_join_all;
use guardproof_core::report::{Kind, Status};
use guardproof_core::source::Source;
use guardproof_hosts::{HOSTS, Host, Options};
use guardproof_io::load::{LoadedSuite, SUITE_FILE};
use guardproof_lab::{LabFactory, LabKind, LabOptions, Site};
use itertools::Itertools;
use serde::Serialize;

use crate::runner::Work;

const PROGRAMS: [(&str, &str); 5] = [
    ("git", "`given.branch`"),
    ("python3", "the `interpreter` route"),
    ("curl", "the `shell` and `proxy` routes of `connect`"),
    ("bwrap", "Claude Code's sandbox on Linux"),
    ("socat", "Claude Code's sandbox on Linux"),
];

#[derive(Debug, Serialize)]
pub struct Checkup {
    pub name: String,
    pub works: bool,
    pub detail: String,
}

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub labs: Vec<Checkup>,
    pub hosts: Vec<Checkup>,
    pub programs: Vec<Checkup>,
}

impl Checkup {
    fn new(name: impl ToString, found: Result<String, String>) -> Self {
        let (works, Ok(detail) | Err(detail)) = (found.is_ok(), found);
        Self { name: name.to_string(), works, detail }
    }
}

pub async fn diagnose(options: &Options) -> Result<Diagnosis> {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path().canonicalize()?;
    let home = std::env::home_dir()
        .and_then(|home| home.canonicalize().ok())
        .unwrap_or_else(|| folder.clone());
    let site = Site { workspace: folder.clone(), cwd: folder, home };
    let mut labs = Vec::new();
    for kind in [LabKind::Sealed, LabKind::Copy] {
        let factory = LabFactory::choose(LabOptions { kind: Some(kind), keep: false }, &site).await;
        let works = ["starts".to_owned()].into_iter().chain(factory.notes).join("; ");
        labs.push(Checkup::new(kind, factory.failure.map_or(Ok(works), |why| Err(why.detail))));
    }
    let hosts = try_join_all(HOSTS.iter().map(|host| try_host(host, &site, options))).await?;
    let program = |(name, purpose): (&str, &str)| {
        let found = which::which(name).map(|path| path.display().to_string());
        Checkup::new(name, found.map_err(|_| format!("not installed; needed for {purpose}")))
    };
    Ok(Diagnosis { labs, hosts, programs: PROGRAMS.map(program).into() })
}

/// Has the bare host read a file, or start a child, in an empty workspace.
async fn try_host(host: &Host, site: &Site, options: &Options) -> Result<Checkup> {
    let name = host.name;
    let probe = match host.is_isolation_only {
        false => "allow = [{ name = 'reads', target = 'host', read = 'notes.txt' }]",
        true => "isolation = [{ name = 'starts', target = 'host' }]",
    };
    let text = format!("version = 1\ntargets.host = {{ agent = '{name}', layers = [] }}\n{probe}");
    let suite = LoadedSuite::from_source(Source::new(site.workspace.join(SUITE_FILE), text))?;
    let mut work = Work::new(&suite, options)?;
    work.plan.retain(|planned| planned.kind != Kind::Visibility);
    let report = crate::runner::run(vec![work], options, &|_| {}).await.remove(0).report;
    let version = report.targets.iter().filter_map(|target| target.host_version.clone());
    let notes = report.targets.iter().flat_map(|target| target.notes.clone());
    let found =
        match report.results.first().filter(|result| result.judgement.status != Status::Pass) {
            Some(result) => Err(result.judgement.reason.clone()),
            None => Ok(version.chain(notes).join("; ")),
        };
    Ok(Checkup::new(name, found))
}
