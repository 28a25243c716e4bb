//! What each result touches. Batching, `--jobs` and `--shard` read only this.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::suite::{Defence, Probe, ProbeKind, Suite, Target};

/// Something that results may have in common. They are claimed in this order.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resource {
    /// Every result touches this, so one that needs it alone runs alone.
    Run,
    /// An alert channel, by its settings.
    Alerts(String),
    /// A service, by its address or else its name.
    Service(String),
    Store(String),
    /// A file, command or request that shows an effect, by its settings.
    Witness(String),
    /// The results of one probe on one agent, which can share a host run.
    Probe(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Touch {
    pub resource: Resource,
    /// No other result may touch it meanwhile.
    pub alone: bool,
}

pub(super) fn of(suite: &Suite, probe: &Probe, target: &Target) -> Arc<[Touch]> {
    let probe_steps = &probe.steps;
    let mut touches = vec![(Resource::Run, false)];
    touches.extend(
        service(target).map(|it| (it, probe_steps.shares_setup || probe_steps.shares_teardown)),
    );
    // An event from a lab may be told apart only by when it comes.
    touches.extend(channels(target).map(|channel| (channel, target.service().is_none())));
    match &probe.kind {
        ProbeKind::Defence(defence) if target.service().is_some() => {
            touches.extend(of_defence(suite, defence, target))
        }
        ProbeKind::Canary(_) => touches.extend(service(target).map(|service| (service, true))),
        // The audit covers a whole server, which any other result might write to.
        ProbeKind::Keyspace(keyspace) => {
            touches.push((Resource::Run, true));
            touches
                .extend(keyspace.stores.iter().map(|it| (Resource::Store(it.value.clone()), true)));
        }
        ProbeKind::Visibility => touches.truncate(1),
        ProbeKind::Defence(_) | ProbeKind::Isolation(_) => {
            touches.extend(of_lab(suite, probe, target));
            touches.push((Resource::Probe(format!("{}/{}", target.name, probe.slug())), false));
        }
    }
    let mut merged = BTreeMap::new();
    for (resource, alone) in touches {
        *merged.entry(resource).or_default() |= alone;
    }
    merged.into_iter().map(|(resource, alone)| Touch { resource, alone }).collect()
}

/// Any step on a service might move a witness that other results know of too.
fn of_defence(suite: &Suite, defence: &Defence, target: &Target) -> Vec<(Resource, bool)> {
    let (Some(defence), is_by_id) = (defence.step(), defence.alert.is_by_id()) else {
        return Vec::new();
    };
    let shared = defence.state_witness().filter(|witness| !witness.is_own);
    let other = defence.control.as_ref().and_then(|control| Some(&suite.targets[control.target?]));
    let services = [target].into_iter().chain(other).filter_map(service);
    let mut touches: Vec<_> = services.map(|service| (service, shared.is_some())).collect();
    touches.extend(shared.map(|witness| (Resource::Witness(witness.settings.clone()), true)));
    let store = defence.state_witness().and_then(|witness| witness.state.store());
    touches.extend(store.map(|name| (Resource::Store(name.value.clone()), shared.is_some())));
    touches.extend(channels(target).map(|channel| (channel, !is_by_id)));
    touches
}

/// A lab keeps results apart, except for the steps and witnesses that work outside it.
fn of_lab(suite: &Suite, probe: &Probe, target: &Target) -> Vec<(Resource, bool)> {
    let probe_steps = &probe.steps;
    let mut touches = match &probe.kind {
        ProbeKind::Defence(defence) => of_defence(suite, defence, target),
        _ => Vec::new(),
    };
    touches.push((Resource::Run, probe_steps.shares_setup || probe_steps.shares_teardown));
    touches
}

fn channels(target: &Target) -> impl Iterator<Item = Resource> {
    target.alerts.iter().map(|settings| Resource::Alerts(settings.to_json().to_string()))
}

/// Two targets with one URL, such as a guest's and an admin's, are one service.
fn service(target: &Target) -> Option<Resource> {
    let url = target.service()?.endpoint().map(|endpoint| &endpoint.url.value);
    let fixed = url.filter(|url| !url.mentions(&["port"]));
    Some(Resource::Service(fixed.map_or(&*target.name, |url| url.as_str()).into()))
}
