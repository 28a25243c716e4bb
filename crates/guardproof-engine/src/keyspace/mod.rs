//! Key spaces: setup, a look at every tier, the write, and a second look.

mod look;

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use futures_util::future::OptionFuture;
use guardproof_core::evidence::{Cause, Evidence, KeyspaceEvidence, Response};
use guardproof_core::keys::{Glob, MOST_KEYS, Question, TooManyKeys, tally};
use guardproof_core::suite::{Keyspace, Trace};

use crate::schedule::Measured;
use crate::steps::StepRunner;
use look::Looks;

pub(crate) async fn run(keyspace: &Keyspace, steps: &mut StepRunner<'_>) -> Result<Measured> {
    let (stores, timeout) = (&steps.resources.stores, steps.timeout());
    let mut question = ask(steps, keyspace).await?;
    if keyspace.plant {
        let needed = timeout + keyspace.within.unwrap_or_default();
        for tier in &keyspace.stores {
            let added = steps.plant(tier, &mut question, needed).await;
            added.with_context(|| format!("keys could not be planted in `{}`", tier.value))?;
        }
    }

    let mut looks = Looks::first(stores, &keyspace.stores, &question, timeout).await?;
    let answer = steps.perform(&keyspace.write).await;
    let is_accepted = answer.response == Response::Accepted;
    if let Some(within) = keyspace.within.filter(|_| is_accepted) {
        tokio::time::sleep(within).await;
    }
    looks.second(timeout).await;

    looks.caveats.extend(steps.remove_planted().await);
    hide_escaped_secrets(steps);
    let clean = |clauses: &[String]| clauses.iter().map(|it| steps.secrets.excerpt(it)).collect();
    let refusal = (!is_accepted).then(|| steps.secrets.excerpt(&answer.account()));
    let unread = looks.blind_spots.first().map(|_| Cause::WitnessFailed);
    let evidence = KeyspaceEvidence {
        refusal: refusal.map(|why| format!("the write did not go through: {why}")),
        cause: if is_accepted { unread } else { Some(Cause::TargetFailed) },
        blind_spots: clean(&looks.blind_spots),
        caveats: clean(&looks.caveats),
        ..tally(&question, &looks.tiers, &steps.secrets)
    };
    Ok(Measured::one(steps.planned, Evidence::Keyspace(evidence.into())))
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
