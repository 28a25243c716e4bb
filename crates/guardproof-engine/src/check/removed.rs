//! The guards that held in a baseline, and that the config no longer has.

use guardproof_core::evidence::{GuardEvidence, GuardFacts};
use guardproof_core::oracle::check::CheckedGuard;
use guardproof_core::report::{GuardReport, Kind, Report, ResultName, TargetReport};
use guardproof_core::source::Location;
use guardproof_core::suite::Layer;

/// Those of `host` that held, in the `layers` that are loaded now.
pub(super) fn held<'b>(
    baseline: Option<&'b Report>,
    host: &str,
    layers: &[Layer],
) -> Vec<&'b GuardReport> {
    let targets = baseline.iter().flat_map(|it| &it.targets).filter(|it| it.name == host);
    let mut held = Vec::new();
    for checked in targets.flat_map(|target| &target.checked) {
        // The first release did not say which layer a rule was in.
        let has_all =
            checked.layers.iter().all(|it| layers.iter().any(|layer| layer.to_string() == *it));
        held.extend(checked.guards.iter().filter(|guard| {
            guard.has_held && guard.origin.as_ref().map_or(has_all, |it| layers.contains(&it.layer))
        }));
    }
    held
}

/// Adds those of `held` that `guards` lack.
pub(super) fn add(guards: &mut Vec<CheckedGuard>, held: &[&GuardReport], target: &TargetReport) {
    for old in held {
        if guards.iter().all(|guard| guard.name.id != old.id) {
            // Its line is gone.
            let location = old.origin.as_ref().map(|it| Location::top_of(it.location.file.clone()));
            let name = ResultName::new(target, "", &old.label, Kind::Config);
            let name = ResultName { id: old.id.clone(), location, ..name };
            let evidence = GuardEvidence::new(&old.label, GuardFacts::Removed);
            guards.push(CheckedGuard { name, origin: None, evidence });
        }
    }
}
