//! The sandbox's own lists, which bind commands and no tool.

use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Access, Blocker, Route};

use super::permissions::RuleReader;
use crate::guards::{ExampleCall, Inventory, Rule, Setting, example};

pub(super) fn read(file: &Setting, reader: &RuleReader, inventory: &mut Inventory) {
    let mut add = |list: &str, entry: &Setting, mut rule: Rule, flaw: Option<Advice>| {
        let off = || Advice::new("the sandbox is off", r#"Set `"enabled": true` under `sandbox`."#);
        rule.claim.flaw = (!reader.is_sandboxed).then(off).or(flaw);
        rule.claim.enforced_by = Blocker::Sandbox;
        inventory.add_rule(format!("{list}: {}", entry.text()), entry, rule);
    };
    for (list, access) in [("denyRead", Access::Read), ("denyWrite", Access::Write)] {
        for entry in file.below(&format!("sandbox.filesystem.{list}")) {
            let pattern = entry.text();
            let path = example::path(&pattern.replacen("//", "/", 1));
            let is_wildcard = pattern.trim_end_matches("/**").contains(['*', '?', '[']);
            let flaw = Advice::new(
                "on Linux the sandbox drops a wildcard in `denyWrite`",
                "Name each file or folder.",
            );
            let flaw = (is_wildcard && access == Access::Write && cfg!(target_os = "linux"))
                .then_some(flaw);
            add(list, entry, Rule::by(Route::Shell, ExampleCall::File(access, path)), flaw);
        }
    }
    for entry in file.below("sandbox.network.deniedDomains") {
        let address = entry.text().rsplit("://").next().unwrap_or_default();
        let host = address.split('/').next().unwrap_or_default();
        let flaw =
            (host != entry.text()).then(|| entry.respelt("the list takes names, not URLs", host));
        let example = ExampleCall::Connect(host.replace('*', example::WORD));
        add("deniedDomains", entry, Rule::by(Route::Proxy, example), flaw);
    }
}
