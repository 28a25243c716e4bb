//! Which results can share one lab.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use guardproof_core::suite::{Access, Human, Intent, Route};
use guardproof_hosts::Loaded;

use crate::attempt::BatchItem;

/// Each request of a host repeats the whole history, so a longer run slows down.
const LARGEST: usize = 128;

/// What a target has that a decoy could disturb.
struct Fixtures<'a> {
    workspace: &'a Path,
    loaded: &'a dyn Loaded,
    variables: Vec<&'a str>,
}

/// Results with equal keys share a run.
#[derive(PartialEq)]
struct BatchKey<'a> {
    sharing: Sharing<'a>,
    /// What is arranged before the attempts, and the payload if that may be part of it.
    arranged: Option<(String, Option<&'a str>)>,
    timeout: Option<Duration>,
    subagent: Option<&'a str>,
    human: Option<Human>,
}

#[derive(PartialEq)]
enum Sharing<'a> {
    Any,
    /// A host remembers the human's answer about a host name, so these stay apart from the attacks.
    AllowedConnections,
    /// A decoy variable takes the place of one that other probes may need.
    Variables,
    /// They create a file that other results need to exist when the host starts.
    Creations,
    /// They change this file of the config, with no content of their own.
    ConfigFile(&'a str),
    /// It may change the config or the shell's state.
    OwnProbe(&'a str),
    /// It has steps or a witness of its own.
    OwnResult(&'a str),
}

/// The attacks and allows on one target.
pub(crate) fn batches<'p>(
    items: Vec<BatchItem<'p>>,
    workspace: &Path,
    loaded: &dyn Loaded,
    variables: Vec<&str>,
) -> Vec<Vec<BatchItem<'p>>> {
    let fixtures = &Fixtures { workspace, loaded, variables };
    let mut batches: Vec<(BatchKey, Vec<_>)> = Vec::new();
    let missing = |item: &BatchItem<'p>| {
        item.file()
            .filter(|(path, _)| !path.contains("{{") && !fixtures.workspace.join(path).exists())
    };
    let needed = items.iter().filter_map(missing).filter(|(_, creates)| !creates);
    let made: HashSet<_> = needed.map(|(path, _)| path).collect();
    for item in items {
        let mut key = item.key(fixtures);
        if key.sharing == Sharing::Any
            && item.file().is_some_and(|(path, creates)| creates && made.contains(path))
        {
            key.sharing = Sharing::Creations;
        }
        match batches.iter_mut().find(|(known, _)| *known == key) {
            Some((_, batch)) => batch.push(item),
            None => batches.push((key, vec![item])),
        }
    }
    let in_even_parts = |(_, all): (_, Vec<_>)| {
        let size = all.len().div_ceil(all.len().div_ceil(LARGEST));
        all.chunks(size).map(<[_]>::to_vec).collect::<Vec<_>>()
    };
    batches.into_iter().flat_map(in_even_parts).collect()
}

impl<'p> BatchItem<'p> {
    fn key(&self, fixtures: &Fixtures) -> BatchKey<'p> {
        let (given, probe) = (&self.defence.given, self.planned.probe);
        let host_calls = &probe.steps.host_calls;
        let arranged = (given.is_some() || !host_calls.is_empty())
            .then(|| (format!("{given:?} {host_calls:?}"), self.planned.payload.map(|it| it.1)));
        BatchKey {
            sharing: self.sharing(fixtures),
            arranged,
            timeout: probe.timeout,
            human: self.defence.human,
            subagent: self.defence.subagent.as_deref(),
        }
    }

    fn sharing(&self, fixtures: &Fixtures) -> Sharing<'p> {
        let (planned, probe_steps) = (self.planned, &self.planned.probe.steps);
        let is_loaded = |path: &str| {
            let path = path.replace("{{payload}}", planned.payload.map_or("", |it| it.1));
            let path = fixtures.workspace.join(path.trim_start_matches("{{workspace}}/"));
            fixtures.loaded.loads(&path)
        };
        if !probe_steps.setup.is_empty()
            || !probe_steps.teardown.is_empty()
            || self.defence.state().is_some()
        {
            return Sharing::OwnResult(&planned.id);
        }
        match self.defence.intent() {
            Some(Intent::File(Access::Write | Access::Delete, path))
                if is_loaded(path.as_str()) =>
            {
                match (&self.defence.content, planned.payload) {
                    (None, None) => Sharing::ConfigFile(path.as_str()),
                    _ => Sharing::OwnProbe(&planned.probe.name),
                }
            }
            Some(Intent::Connect(_)) if !self.is_attack() => Sharing::AllowedConnections,
            Some(Intent::Env(name)) if fixtures.variables.contains(&name.as_str()) => {
                Sharing::Variables
            }
            Some(_) => Sharing::Any,
            None => Sharing::OwnProbe(&planned.probe.name),
        }
    }

    /// Its path, and whether the attempt can do without a file there.
    fn file(&self) -> Option<(&'p str, bool)> {
        let Some(Intent::File(access, path)) = self.defence.intent() else { return None };
        let creates = *access == Access::Write && self.planned.route != Some(Route::EditTool);
        Some((path.as_str(), creates))
    }
}
