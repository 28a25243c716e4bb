//! Wrappers, the steps and alerts around a lab, and visibility.

mod agent_alerts;
mod agent_steps;
mod alerts;
mod bad_suites;
mod commands;
mod faults;
mod sandboxes;
mod unmeasured;
mod visibility;

use crate::support::Machine;

/// Leaves only the workspace writable, with no network and no capability.
pub const TIGHT: &str = "bwrap --ro-bind / / --dev /dev --bind {{workspace}} {{workspace}} \
    --unshare-net --cap-drop ALL";
/// Shuts nothing off.
pub const LOOSE: &str = "bwrap --dev-bind / /";

impl Machine {
    /// A suite whose target `t` is the wrapper `words`, on `shop/`. `keys` are added to the target.
    pub fn wrap(&self, words: &str, keys: &str, probes: &[String]) -> &Self {
        let words: Vec<_> = words.split_whitespace().collect();
        let alerts = if keys.contains("alerts =") { "" } else { "alerts = 'none'" };
        let (keys, probes) = (keys.replace(";; ", "\n"), probes.concat());
        self.suite(&format!(
            "[targets.t]\nwrap = {words:?}\nworkspace = 'shop'\n{alerts}\n{keys}\n{probes}"
        ))
    }
}
