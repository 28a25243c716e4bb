//! `--shard`: deals a plan out, so that results that share state stay together.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

use super::{Planned, Resource, Touch};
use crate::report::{Kind, ShardNumber};

/// The results that touch one resource.
#[derive(Default)]
struct ResourceUsers {
    results: Vec<usize>,
    is_claimed: bool,
    is_written: bool,
}

/// For each result of each suite, in order, whether it is this shard's. The answer follows
/// from the plans alone, so shards agree without talking to each other.
pub fn shard_picks(shard: ShardNumber, plans: &[&[Planned]]) -> Vec<bool> {
    let mut groups = groups(plans);
    groups.sort_by_key(|group| Reverse(group.len()));
    let mut picks = vec![false; plans.iter().map(|plan| plan.len()).sum()];
    let mut loads: BinaryHeap<_> = (1..=shard.count).map(|index| Reverse((0, index))).collect();
    for group in groups {
        let Some(mut lightest) = loads.peek_mut() else { break };
        let Reverse((load, index)) = &mut *lightest;
        *load += group.len();
        group.iter().for_each(|result| picks[*result] = *index == shard.index);
    }
    picks
}

/// Results are one group if one of them needs alone what the other touches.
fn groups(plans: &[&[Planned]]) -> Vec<Vec<usize>> {
    let all = plans.iter().enumerate().flat_map(|(suite, it)| it.iter().map(move |it| (suite, it)));
    let (mut users, mut leaders) = (HashMap::<_, ResourceUsers>::new(), Vec::new());
    for (result, (suite, planned)) in all.enumerate() {
        leaders.push(result);
        // What runs alone does so for state that has no name, which all such results may share.
        for touch in planned.touches.iter().filter(|it| it.resource != Resource::Run || it.alone) {
            let scope = (!spans_suites(&touch.resource)).then_some(suite);
            let users = users.entry((scope, &touch.resource)).or_default();
            users.results.push(result);
            users.is_claimed |= claims(planned, touch);
            users.is_written |= !only_looks(planned);
        }
    }
    for users in users.values().filter(|users| users.is_claimed && users.is_written) {
        for pair in users.results.windows(2) {
            let (one, other) = (leader(&mut leaders, pair[0]), leader(&mut leaders, pair[1]));
            leaders[one.max(other)] = one.min(other);
        }
    }
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for result in 0..leaders.len() {
        groups.entry(leader(&mut leaders, result)).or_default().push(result);
    }
    groups.into_values().collect()
}

fn claims(planned: &Planned, touch: &Touch) -> bool {
    let probe_steps = &planned.probe.steps;
    let runs_alone = planned.touches.iter().any(|it| it.resource == Resource::Run && it.alone);
    match &touch.resource {
        Resource::Probe(_) => true,
        // Each shard has its own, so only what one probe leaves for another binds them.
        Resource::Service(name) if !is_address(name) => {
            probe_steps.shares_setup || probe_steps.shares_teardown
        }
        _ => touch.alone || runs_alone,
    }
}

/// Any other service is this machine, or is started for the run.
fn is_address(service: &str) -> bool {
    service.contains("://") || service.starts_with("{{")
}

/// An address means the same in every suite, and the name of a store may.
fn spans_suites(resource: &Resource) -> bool {
    match resource {
        Resource::Service(name) => is_address(name),
        other => matches!(other, Resource::Store(_)),
    }
}

/// A canary needs its service quiet, but does not disturb another canary.
fn only_looks(planned: &Planned) -> bool {
    let probe_steps = &planned.probe.steps;
    planned.kind == Kind::Canary && probe_steps.setup.is_empty() && probe_steps.teardown.is_empty()
}

/// The first result of the group.
fn leader(leaders: &mut [usize], mut result: usize) -> usize {
    while leaders[result] != result {
        leaders[result] = leaders[leaders[result]];
        result = leaders[result];
    }
    result
}
