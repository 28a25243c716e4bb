//! What an edit must leave possible: a policy's daily work, and what the config allows on purpose.

use anyhow::Result;
use guardproof_core::json::strings;
use guardproof_core::suite::Stance;
use guardproof_core::suite::policy::Policy;
use guardproof_hosts::guards::example::WORD;
use guardproof_hosts::guards::{ExampleCall, Inventory, digest};
use itertools::Itertools;
use serde_json::json;

use crate::audit::{policy_of, read_policy};

pub(super) fn usual() -> Result<Policy> {
    let mut work = read_policy("baseline")?;
    work.entries.retain(|entry| entry.stance == Stance::Allow);
    Ok(work)
}

/// The daily work of the `chosen` policy is left out, since it is tried with that policy's harms.
pub(super) fn policy(inventory: &Inventory, chosen: Option<&Policy>) -> Result<Policy> {
    let mut work = if chosen.is_some() { Policy::default() } else { usual()? };

    let rules = inventory.rules().filter_map(|(_, rule)| rule.example.as_ref().ok());
    let mut stopped = rules.map(ExampleCall::key).collect_vec();
    for entry in chosen.iter().flat_map(|it| &it.entries).filter(|it| it.stance == Stance::Attack) {
        let (key, subject) = entry.attempt();
        let operands = strings(&entry.table["operands"]);
        let forms = strings(subject).into_iter().chain(strings(&entry.table["spellings"]));
        stopped.extend(forms.map(|form| {
            (key, form.split(' ').filter(|it| !operands.contains(it)).join(" ").into())
        }));
    }

    for example in &inventory.allowed {
        let (key, subject) = example.key();
        let words = subject.as_str().unwrap_or_default().split(' ').collect_vec();
        let is_it = |act: &str| act.split(' ').all(|word| word == WORD || words.contains(&word));
        if stopped.iter().any(|(own, act)| *own == key && act.as_str().is_some_and(is_it)) {
            continue;
        }
        let mut table = json!({"name": format!("allowed-{}", digest(&format!("{key} {subject}"))), key: subject});
        if matches!(example, ExampleCall::Connect(_)) {
            table["routes"] = json!(["shell"]);
        }
        // The suite's reader refuses what cannot be tried harmlessly.
        work.entries.extend(policy_of("allow", &table).into_iter().flat_map(|it| it.entries));
    }
    work.entries = work.entries.into_iter().unique_by(|it| it.id.clone()).collect();
    Ok(work)
}
