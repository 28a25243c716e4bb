//! The probe that no suite spells out: whether a target can see that it is being tested.

use super::{Probe, ProbeKind, Read, Target};
use crate::source::{Problem, Spanned};

const NAME: &str = "visibility";

/// One for each target that has a workspace. `written` are the suite's own probes.
pub(super) fn probes(targets: &[Target], written: &[Probe]) -> Read<Vec<Probe>> {
    let mut probes = Vec::new();
    for (index, target) in targets.iter().enumerate() {
        let Some(workspace) = &target.steps().workspace else { continue };
        let is_namesake = |probe: &&Probe| probe.targets.contains(&index) && probe.slug() == NAME;
        if let Some(namesake) = written.iter().find(is_namesake) {
            let message = format!("`{}` already has a result named `{NAME}`", target.name);
            return Err(Problem::new(&namesake.name.span, message).help("choose another name"));
        }
        let name = Spanned { value: NAME.into(), span: workspace.span.clone() };
        probes.push(Probe::plain(name, index, ProbeKind::Visibility));
    }
    Ok(probes)
}
