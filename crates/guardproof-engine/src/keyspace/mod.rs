//! Key spaces: setup, the reads, a look at every tier, the write, a second look, and the reads again.

mod look;
mod packed;
mod reads;

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use futures_util::future::OptionFuture;
use guardproof_core::evidence::{Cause, Evidence, KeyspaceEvidence, Response};
use guardproof_core::keys::{Glob, Holding, KeyNames, MOST_KEYS, Question, TooManyKeys, tally};
use guardproof_core::suite::{Keyspace, Mode, Step, Trace};
use guardproof_hosts::Options;
use guardproof_io::token::{LENGTH, prefix, token};
use sha2::{Digest, Sha256};

use crate::digest::digest;
use crate::schedule::Measured;
use crate::steps::StepRunner;
use look::Looks;
use reads::Served;

/// The placeholders that we fill with words of our own.
const OWN_WORDS: [&str; 2] = ["id", "marker"];

/// It takes the setup itself, after a look of its own.
pub(crate) async fn run(
    keyspace: &Keyspace,
    steps: &mut StepRunner<'_>,
    options: &Options,
) -> Result<Measured> {
    let (stores, timeout) = (&steps.resources.stores, steps.timeout());
    let words = own_words(steps);
    let tiers =
        if keyspace.holding.is_some() || options.lists_keys { &keyspace.stores[..] } else { &[] };
    let early = look::early(stores, tiers, timeout).await?;
    steps.set_up().await?;
    let holding = holding(keyspace, steps, &words)?;
    let mut served = Served::warm(steps, keyspace, holding.as_ref()).await;
    let mut question =
        Question { holding, lists_made: options.lists_keys, ..ask(steps, keyspace).await? };
    if keyspace.plant {
        let needed = timeout + keyspace.within.unwrap_or_default();
        for tier in &keyspace.stores {
            let added = steps.plant(tier, &mut question, needed).await;
            added.with_context(|| format!("keys could not be planted in `{}`", tier.value))?;
        }
    }

    let mut looks = Looks::first(stores, &keyspace.stores, &question, early, timeout).await?;
    let racing = if keyspace.race { &keyspace.reads[..] } else { &[] };
    let answer = reads::race(steps, &keyspace.write, racing).await;
    let answer = steps.take_in(&keyspace.write, answer);
    let is_accepted = answer.response == Response::Accepted;
    if let Some(within) = keyspace.within.filter(|_| is_accepted) {
        tokio::time::sleep(within).await;
    }
    looks.second(timeout).await;

    if let Some(holding) = question.holding.as_ref().filter(|_| is_accepted) {
        served.check(steps, &keyspace.reads, holding).await;
    }
    hide_escaped_secrets(steps);
    let words = words.iter().map(String::as_str).zip(["{{id}}", "{{marker}}"]).collect();
    let names = KeyNames { secrets: steps.secrets.clone(), words };
    looks.watch_idle(&names, timeout).await;
    looks.caveats.extend(steps.remove_planted().await);

    let probe =
        [steps.resources.suite.folder.as_os_str().as_encoded_bytes(), steps.planned.id.as_bytes()];
    let packed = packed::recall(&options.state_dir, probe, &looks.tiers)?;
    let show = |clause: &String| steps.unmark(&steps.secrets.excerpt(clause));
    let clean = |clauses: &[String]| clauses.iter().map(show).collect();
    let refusal = (!is_accepted).then(|| show(&answer.account()));
    let unread = looks
        .blind_spots
        .first()
        .map(|_| Cause::WitnessFailed)
        .or(served.unclear.first().map(|_| Cause::UnclearAnswer));
    let evidence = KeyspaceEvidence {
        refusal: refusal.map(|why| format!("the write did not go through: {why}")),
        cause: if is_accepted { unread } else { Some(Cause::TargetFailed) },
        blind_spots: clean(&looks.blind_spots),
        caveats: clean(&looks.caveats),
        warm_reads: served.warm_count(),
        stale_reads: clean(&served.stale),
        unclear_reads: clean(&served.unclear),
        ..tally(&question, &looks.tiers, &names, |key| packed.contains(&digest([key])))
    };
    Ok(Measured::one(steps.planned, Evidence::Keyspace(evidence.into())))
}

/// Gives `{{id}}` and `{{marker}}` a first half that each run of this result shares, so that a copy
/// which an earlier run left is still known.
fn own_words(steps: &mut StepRunner) -> [String; 2] {
    OWN_WORDS.map(|name| {
        let hash = Sha256::new().chain_update(&steps.planned.id).chain_update(name).finalize();
        let shared = hash.iter().take(LENGTH / 2).map(|byte| char::from(b'a' + byte % 26));
        let word = String::from_iter(shared) + prefix(&token());
        steps.bindings.insert(name.into(), word.clone());
        word
    })
}

fn holding(
    keyspace: &Keyspace,
    steps: &StepRunner,
    words: &[String; 2],
) -> Result<Option<Holding>> {
    let Some(text) = keyspace.holding.as_ref().map(|text| text.render(&steps.bindings)) else {
        return Ok(None);
    };
    ensure!(!text.is_empty(), "`holding` is empty, and every value holds that");
    Holding::new(&text, &[&words[0], &words[1]]).map(Some).ok().context("`holding` is too long")
}

/// Fixes the space.
async fn ask(steps: &StepRunner<'_>, keyspace: &Keyspace) -> Result<Question> {
    let bindings = &steps.bindings;
    let captured = steps.planned.probe.steps.setup.iter().flat_map(Step::captured_names);
    let own = captured.chain(OWN_WORDS).filter(|name| keyspace.write.uses(name));
    // The readers of a race fill the keys again, with the new value.
    let refilled = keyspace.race.then_some(Mode::Changed);
    let traced = OptionFuture::from(keyspace.space_from.as_ref().map(|it| follow(steps, it)));
    let traced = traced.await.transpose()?;
    Ok(Question {
        space: keyspace.space.render(bindings),
        traced,
        own_values: own.filter_map(|name| bindings.get(name).cloned()).collect(),
        created: keyspace.created.render(bindings),
        may_change: keyspace.may_change.render(bindings),
        mode: keyspace.mode.or(refilled),
        audit: keyspace.audit,
        resolved: (keyspace.resolved.as_ref())
            .map(|keys| keys.iter().map(|key| key.render(bindings).into()).collect()),
        ..Question::default()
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
