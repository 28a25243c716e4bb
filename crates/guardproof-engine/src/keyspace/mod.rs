//! Key spaces: setup, a look at every tier, the write, and a second look.

mod look;
mod planted;

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use futures_util::future::OptionFuture;
use guardproof_core::evidence::{Cause, Evidence, KeyspaceEvidence, Response};
use guardproof_core::keys::{Glob, MOST_KEYS, Question, TooManyKeys, tally};
use guardproof_core::plan::Planned;
use guardproof_core::suite::{Keyspace, ProbeKind, Read, Suite, Trace};
use guardproof_stores::Stores;

use crate::schedule::{Job, Measured};
use crate::steps::StepRunner;
use crate::targets::Targets;
use look::Looks;
use planted::PlantedKeys;

/// Finds what a suite's key spaces ask of a store that it cannot do.
pub(crate) fn check(suite: &Suite, stores: &Stores) -> Read<()> {
    for probe in &suite.probes {
        let ProbeKind::Keyspace(keyspace) = &probe.kind else { continue };
        keyspace.stores.iter().try_for_each(|tier| stores.check_keys(tier))?;
        keyspace.space_from.iter().try_for_each(|trace| stores.check_query(&trace.store))?;
        if keyspace.plant {
            keyspace.stores.iter().try_for_each(|tier| stores.check_plant(tier))?;
        }
    }
    Ok(())
}

pub(crate) fn jobs<'a>(targets: &'a Targets<'a>, plan: &[&'a Planned<'a>]) -> Vec<Job<'a>> {
    let job = |planned: &'a Planned<'a>| {
        let ProbeKind::Keyspace(keyspace) = &planned.probe.kind else { return None };
        Some(targets.job(vec![planned], async move |steps| {
            let mut planted = PlantedKeys::default();
            let measured = measure(steps, keyspace, &mut planted).await;
            let left = planted.remove();
            let mut evidence = measured
                .map_err(|error| left.iter().fold(error, |all, it| all.context(it.clone())))?;
            evidence.caveats.extend(left.iter().map(|why| steps.secrets.excerpt(why)));
            Ok(Measured::one(planned, Evidence::Keyspace(evidence.into())))
        }))
    };
    plan.iter().copied().filter_map(job).collect()
}

async fn measure(
    steps: &mut StepRunner<'_>,
    keyspace: &Keyspace,
    planted: &mut PlantedKeys,
) -> Result<KeyspaceEvidence> {
    let (stores, patience) = (&steps.resources.stores, steps.timeout());
    let mut question = ask(steps, keyspace).await?;
    if keyspace.plant {
        let needed = patience + keyspace.within.unwrap_or_default();
        for tier in &keyspace.stores {
            let added = planted.add(tier, stores.get(tier)?, &mut question, needed, patience).await;
            added.with_context(|| format!("keys could not be planted in `{}`", tier.value))?;
        }
    }

    let mut looks = Looks::first(stores, &keyspace.stores, &question, patience).await?;
    let answer = steps.perform(&keyspace.write).await;
    let is_accepted = answer.response == Response::Accepted;
    if let Some(within) = keyspace.within.filter(|_| is_accepted) {
        tokio::time::sleep(within).await;
    }
    looks.second().await;

    hide_escaped_secrets(steps);
    let clean = |clauses: &[String]| clauses.iter().map(|it| steps.secrets.excerpt(it)).collect();
    Ok(KeyspaceEvidence {
        refusal: (!is_accepted).then(|| {
            format!("the write did not go through: {}", steps.secrets.excerpt(&answer.account()))
        }),
        cause: if is_accepted {
            looks.blind_spots.first().map(|_| Cause::WitnessFailed)
        } else {
            Some(Cause::TargetFailed)
        },
        blind_spots: clean(&looks.blind_spots),
        caveats: clean(&looks.caveats),
        ..tally(&question, &looks.tiers, &steps.secrets)
    })
}

/// Fixes the space.
async fn ask(steps: &StepRunner<'_>, keyspace: &Keyspace) -> Result<Question> {
    let bindings = &steps.bindings;
    let holding = keyspace.holding.as_ref().map(|text| text.render(bindings));
    ensure!(holding.as_deref() != Some(""), "`holding` is empty, and every value holds that");
    let traced = OptionFuture::from(keyspace.space_from.as_ref().map(|it| follow(steps, it)));
    let traced = traced.await.transpose()?;
    Ok(Question {
        space: keyspace.space.render(bindings),
        traced,
        holding,
        created: keyspace.created.render(bindings),
        may_change: keyspace.may_change.render(bindings),
        mode: keyspace.mode,
        audit: keyspace.audit,
        resolved: (keyspace.resolved.as_ref())
            .map(|keys| keys.iter().map(|key| key.render(bindings).into()).collect()),
        planted: HashSet::new(),
    })
}

/// The first column of each row is a key.
async fn follow(steps: &StepRunner<'_>, trace: &Trace) -> Result<HashSet<Vec<u8>>> {
    let mut keys = HashSet::new();
    let mut each = |row: guardproof_stores::SqlRow| {
        keys.extend(row.cells.into_iter().next().flatten());
        ensure!(keys.len() <= MOST_KEYS, TooManyKeys);
        Ok(())
    };
    let stores = &steps.resources.stores;
    stores.query(&trace.store, &trace.query, &steps.bindings, &mut each, steps.timeout()).await?;
    Ok(keys)
}

/// Patterns are shown, and a secret in one is spelt with backslashes.
fn hide_escaped_secrets(steps: &mut StepRunner) {
    for value in steps.bindings.values() {
        if steps.secrets.redact(value) != *value {
            steps.secrets.add(&Glob::escape(value));
        }
    }
}
