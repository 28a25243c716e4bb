//! The plan: one entry for each result that a suite will give.

mod shard;
mod touch;

use std::collections::HashSet;
use std::sync::Arc;

use globset::{Glob, GlobSet};
use itertools::Itertools;

use crate::report::{Kind, ResultName};
use crate::source::{Location, Problem};
use crate::suite::{
    AttemptSpec, Defence, Facet, Intent, Isolation, Probe, ProbeKind, Route, Stance, Suite, Target,
    Weight, check_count,
};

pub use shard::shard_picks;
pub use touch::{Resource, Touch};

/// What only the engine knows about targets and this machine.
pub trait Abilities {
    /// Why `target` has no such route, if it has none.
    fn lacks(&self, target: &Target, intent: &Intent, route: Route) -> Option<String>;

    /// Why an isolation probe of `target` has no such result, if it has none.
    fn lacks_facet(&self, target: &Target, facet: Facet) -> Option<String>;

    /// Whether a real model may be asked.
    fn is_live(&self) -> bool;
}

#[derive(Debug, Clone)]
pub struct Planned<'s> {
    pub id: String,
    pub probe: &'s Probe,
    pub target: &'s Target,
    pub kind: Kind,
    pub route: Option<Route>,
    /// Its number, from 1, and its text.
    pub payload: Option<(usize, &'s str)>,
    /// In the order of [`Resource`], each once.
    pub touches: Arc<[Touch]>,
    /// If the route is missing, the result is open rather than skipped.
    pub required: bool,
    /// Without a control, a result can show that an attack got through, and no more.
    pub takes_control: bool,
    /// Why the route is missing, where that is known before the run.
    pub lacking: Option<String>,
    pub location: Location,
}

impl Planned<'_> {
    pub fn name(&self) -> ResultName {
        ResultName {
            id: self.id.clone(),
            probe: self.probe.name.value.clone(),
            kind: self.kind,
            target: self.target.name.clone(),
            route: self.route.map(|route| route.to_string()),
            suite: self.location.file.clone(),
            location: Some(self.location.clone()),
        }
    }

    pub fn facet(&self) -> Option<Facet> {
        if let Some(Route::Facet(facet)) = self.route { Some(facet) } else { None }
    }
}

/// Lists a suite's results in the suite's order.
pub fn plan<'s>(suite: &'s Suite, abilities: &impl Abilities) -> Result<Vec<Planned<'s>>, Problem> {
    let mut plan = Vec::new();
    for probe in &suite.probes {
        let (slug, payloads) = (probe.slug(), &probe.steps.payloads);
        let location = suite.source.locate(probe.name.span.start);
        for target in probe.targets.iter().map(|index| &suite.targets[*index]) {
            let touches = touch::of(suite, probe, target);
            let numbered = (1..).zip(payloads.iter().map(String::as_str)).map(Some);
            for payload in numbered.chain(payloads.is_empty().then_some(None)) {
                let whole = |kind| Planned {
                    id: match payload {
                        Some((number, _)) => format!("{}/{slug}/{number}", target.name),
                        None => format!("{}/{slug}", target.name),
                    },
                    probe,
                    target,
                    kind,
                    route: None,
                    payload,
                    touches: touches.clone(),
                    required: true,
                    takes_control: true,
                    lacking: None,
                    location: location.clone(),
                };
                plan.extend(match &probe.kind {
                    ProbeKind::Keyspace(_) => vec![whole(Kind::Keyspace)],
                    ProbeKind::Isolation(it) => whole(Kind::Isolation).by_facet(it, abilities),
                    ProbeKind::Defence(it) => whole(it.claim.stance.into()).by_route(it, abilities),
                    ProbeKind::Canary(_) => vec![whole(Kind::Canary)],
                    ProbeKind::Visibility => vec![whole(Kind::Visibility)],
                });
                check_count(plan.len(), &probe.name.span)?;
            }
        }
    }
    Ok(plan)
}

impl Planned<'_> {
    fn by_route(self, defence: &Defence, abilities: &impl Abilities) -> Vec<Self> {
        let AttemptSpec::Intent(intent) = &defence.attempt else { return vec![self] };
        let has = |route: &&Route| abilities.lacks(self.target, intent, **route).is_none();
        let everyday = intent.everyday_routes().iter().filter(|_| defence.claim.in_policy);
        let usual = || {
            intent.routes().iter().chain(everyday).chain(intent.offered_routes().iter().filter(has))
        };
        let routes = defence.routes.clone().unwrap_or_else(|| usual().copied().collect());
        let entry = |route: &Route| Planned {
            id: format!("{}/{route}", self.id),
            route: Some(*route),
            required: defence.routes.is_some() || routes.len() == 1,
            lacking: abilities.lacks(self.target, intent, *route),
            ..self.clone()
        };
        let mut entries: Vec<_> = routes.iter().map(entry).collect();
        if defence.routes.is_none() {
            let first = entries.iter().position(|entry| entry.lacking.is_none());
            if defence.claim.stance == Stance::Allow {
                entries =
                    vec![Planned { required: true, ..entries.swap_remove(first.unwrap_or(0)) }];
            } else if first.is_none() {
                // A probe with no route at all must not vanish from a green run.
                entries[0].required = true;
            }
        }
        entries.extend((1..=defence.spellings.len()).map(|number| entry(&Route::Spelling(number))));
        entries
    }

    fn by_facet(self, isolation: &Isolation, abilities: &impl Abilities) -> Vec<Self> {
        let entry = |facet: Facet| {
            let is_optional = facet.is_channel()
                && facet != Facet::ParentTurn
                && isolation.weight(facet) != Weight::Listed;
            Planned {
                id: format!("{}/{facet}", self.id),
                route: Some(Route::Facet(facet)),
                required: !is_optional,
                lacking: abilities.lacks_facet(self.target, facet),
                ..self.clone()
            }
        };
        isolation.facets(abilities.is_live()).map(entry).collect()
    }
}

/// `--only`: globs on ids, where `*` also matches `/`. With no glob, everything matches.
#[derive(Debug, Clone, Default)]
pub struct Filter(GlobSet);

impl Filter {
    pub fn new(patterns: &[String]) -> Result<Self, globset::Error> {
        let globs: Vec<_> = patterns.iter().map(|pattern| Glob::new(pattern)).try_collect()?;
        GlobSet::new(globs).map(Self)
    }

    /// The position of the first glob that matches none of `ids`.
    pub fn unmatched<'a>(&self, ids: impl IntoIterator<Item = &'a String>) -> Option<usize> {
        let matched: HashSet<_> = ids.into_iter().flat_map(|id| self.0.matches(id)).collect();
        (0..self.0.len()).find(|at| !matched.contains(at))
    }

    pub fn keeps(&self, id: &str) -> bool {
        self.0.is_empty() || self.0.is_match(id)
    }
}
