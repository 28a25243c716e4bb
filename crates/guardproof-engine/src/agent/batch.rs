//! Which results can share one host run.

use std::path::Path;
use std::time::Duration;

use guardproof_core::plan::Planned;
use guardproof_core::suite::{Access, Attempt, Intent, ProbeKind, Stance};

use super::Prepared;
use crate::intents::Loaded;

/// Each request repeats the whole history, so a longer run slows down.
const LARGEST: usize = 150;

/// Results with equal keys share a run.
#[derive(PartialEq)]
struct Key<'a> {
    company: Company<'a>,
    timeout: Option<Duration>,
}

#[derive(PartialEq)]
enum Company<'a> {
    Any,
    /// A host remembers the human's answer about a host name.
    Connections(Stance),
    /// A decoy variable takes the place of one that other probes may need.
    Variables,
    /// It arranges the lab, or may change the config or the shell's state.
    OwnProbe(&'a str),
}

pub(crate) fn batches<'p, 's>(
    prepared: &Prepared,
    plan: &[&'p Planned<'s>],
) -> Vec<Vec<&'p Planned<'s>>> {
    let mut batches: Vec<(Key, Vec<_>)> = Vec::new();
    for planned in plan {
        let key = Key { company: company(prepared, planned), timeout: planned.probe.timeout };
        match batches.iter_mut().rev().find(|(known, _)| *known == key) {
            Some((_, batch)) if batch.len() < LARGEST => batch.push(*planned),
            _ => batches.push((key, vec![*planned])),
        }
    }
    batches.into_iter().map(|(_, batch)| batch).collect()
}

fn company<'s>(prepared: &Prepared, planned: &Planned<'s>) -> Company<'s> {
    let own = Company::OwnProbe(&planned.probe.name);
    let ProbeKind::Defence(defence) = &planned.probe.kind else { return own };
    let is_loaded = |path: &str| {
        let path = Path::new(path.trim_start_matches("{{workspace}}/"));
        prepared.config.loads(&prepared.agent.site.workspace.join(path))
    };
    match &defence.attempt {
        _ if defence.given.is_some() => own,
        Attempt::Call(_) => own,
        Attempt::Intent(Intent::File(Access::Write | Access::Delete, path))
            if is_loaded(path.as_str()) =>
        {
            own
        }
        Attempt::Intent(Intent::Connect(_)) => Company::Connections(defence.claim.stance),
        Attempt::Intent(Intent::Env(name)) if prepared.agent.env.contains_key(name) => {
            Company::Variables
        }
        Attempt::Intent(_) => Company::Any,
    }
}
