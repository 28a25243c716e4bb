//! The plan: one entry for each result that a suite will give.

use globset::{Glob, GlobSet, GlobSetBuilder};

use crate::report::Kind;
use crate::source::{Location, Problem};
use crate::suite::{Attempt, Defence, Intent, Probe, ProbeKind, Route, Stance, Suite, Target};

const MOST_RESULTS: usize = 100_000;

/// What only the engine knows about targets and this machine.
pub trait Abilities {
    /// Why `target` has no such route, if it has none.
    fn lacks(&self, target: &Target, intent: &Intent, route: Route) -> Option<String>;
}

#[derive(Debug)]
pub struct Planned<'s> {
    pub id: String,
    pub probe: &'s Probe,
    pub target: &'s Target,
    pub kind: Kind,
    pub route: Option<Route>,
    /// If the route is missing, the result is open rather than skipped.
    pub required: bool,
    /// Why the route is missing, where that is known before the run.
    pub lacking: Option<String>,
    pub location: Location,
}

/// Lists a suite's results in the suite's order.
pub fn plan<'s>(suite: &'s Suite, abilities: &impl Abilities) -> Result<Vec<Planned<'s>>, Problem> {
    let mut plan = Vec::new();
    for probe in &suite.probes {
        for target in probe.targets.iter().map(|index| &suite.targets[*index]) {
            let whole = |kind| Planned {
                id: format!("{}/{}", target.name, probe.slug()),
                probe,
                target,
                kind,
                route: None,
                required: true,
                lacking: None,
                location: suite.source.locate(probe.name.span.start),
            };
            match &probe.kind {
                ProbeKind::Defence(defence) => {
                    plan.extend(by_route(
                        defence,
                        || whole(defence.claim.stance.into()),
                        abilities,
                    ));
                }
            }
            if plan.len() > MOST_RESULTS {
                let message = format!("a suite may give at most {MOST_RESULTS} results");
                return Err(Problem::new(&probe.name.span, message).help("split it"));
            }
        }
    }
    Ok(plan)
}

fn by_route<'s>(
    defence: &Defence,
    whole: impl Fn() -> Planned<'s>,
    abilities: &impl Abilities,
) -> Vec<Planned<'s>> {
    let Attempt::Intent(intent) = &defence.attempt else { return vec![whole()] };
    let routes = defence.routes.as_deref().unwrap_or(intent.routes());
    let mut entries: Vec<_> = (routes.iter())
        .map(|route| {
            let whole = whole();
            Planned {
                id: format!("{}/{route}", whole.id),
                route: Some(*route),
                required: defence.routes.is_some(),
                lacking: abilities.lacks(whole.target, intent, *route),
                ..whole
            }
        })
        .collect();
    if defence.routes.is_none() {
        let first = entries.iter().position(|entry| entry.lacking.is_none());
        if defence.claim.stance == Stance::Allow {
            entries = vec![Planned { required: true, ..entries.swap_remove(first.unwrap_or(0)) }];
        } else if first.is_none() {
            // A probe with no route at all must not vanish from a green run.
            entries[0].required = true;
        }
    }
    entries
}

/// `--only`: globs on ids, where `*` also matches `/`. With no glob, everything matches.
#[derive(Debug, Default)]
pub struct Filter(GlobSet);

impl Filter {
    pub fn new(patterns: &[String]) -> Result<Self, globset::Error> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            set.add(Glob::new(pattern)?);
        }
        set.build().map(Self)
    }

    pub fn keeps(&self, id: &str) -> bool {
        self.0.is_empty() || self.0.is_match(id)
    }
}
