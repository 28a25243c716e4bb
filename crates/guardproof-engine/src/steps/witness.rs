//! Effect witnesses: a look at some state, and whether two looks differ.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use guardproof_core::evidence::{Cause, Response};
use guardproof_core::snapshot::{Snapshot, Steadying};
use guardproof_core::suite::{State, StepAction};
use guardproof_core::template::{Bindings, Template};
use guardproof_io::paths;
use guardproof_lab::{Capability, Lab, View};
use guardproof_stores::StoreContents;
use hyper::header::LOCATION;
use itertools::Itertools;
use sha2::{Digest, Sha256};
use tracing::{Instrument, info_span};

use super::{StepRole, StepRunner};
use crate::service::Answer;

/// A lab, and its files as the running target sees them.
pub(crate) type LabView<'a> = (&'a Lab, &'a View);

/// What a witness showed at one moment.
#[derive(Default)]
pub(crate) struct Look {
    digests: Vec<[u8; 32]>,
    store: Option<StoreContents>,
    /// The witness complained, which is a state of its own or a sign that it is broken.
    pub complaint: Option<String>,
    /// The complaint does not read as "it is not there".
    pub is_failure: bool,
}

/// How programs say that the thing asked for is absent.
const ABSENCE: &[&str] = &["no such", "not found", "not exist", "n't exist", "missing"];

impl Look {
    pub async fn take(
        steps: &mut StepRunner<'_>,
        state: &State,
        lab: Option<LabView<'_>>,
    ) -> Result<Self> {
        let span = info_span!("look");

        let Some((lab, view)) = lab else {
            return Self::outside(steps, state, &steps.bindings.clone(), None)
                .instrument(span)
                .await;
        };
        let is_local = matches!(state, State::File(_))
            || matches!(state, State::Answer(step, _) if matches!(step.action, StepAction::Command(_)));
        let why = "no call in the sealed lab can reach a server or a store; use `--lab copy`";
        ensure!(is_local || !lab.has(Capability::PrivateNetwork), Cause::LabLacks.because(why));
        let (bindings, mut digests) = (lab.bind(steps.bindings.clone()), Vec::new());
        if let State::File(path) = state {
            let name = path.render(&bindings);
            let from_suite = steps.resources.suite.path_of(&Template::literal(&name));
            for path in [lab.inside(&paths::resolve(&from_suite)?), lab.site.workspace.join(&name)]
            {
                let digest = view.digest(&lab.resolve(&path)?);
                digests.extend(digest.with_context(|| format!("cannot read {name}"))?);
            }
            if lab.has(Capability::RealPaths) {
                return Ok(Self { digests, ..Self::default() });
            }
        }

        let mut look = Self::outside(steps, state, &bindings, Some(lab)).instrument(span).await?;
        look.digests.extend(digests);
        Ok(look)
    }

    async fn outside(
        steps: &mut StepRunner<'_>,
        state: &State,
        bindings: &Bindings,
        lab: Option<&Lab>,
    ) -> Result<Self> {
        let (stores, timeout) = (&steps.resources.stores, steps.timeout());
        let store = match state {
            State::Answer(step, steadying) => {
                let answer =
                    steps.send_in(steps.service, step, StepRole::Look, bindings, lab).await;
                answer.learn(step, bindings, &mut steps.secrets);
                return Self::of_answer(&step.action, &answer, steadying);
            }
            State::File(path) => {
                let name = path.render(bindings);
                let path = steps.resources.suite.path_of(&Template::literal(&name));
                let digests = digest_of(&path).with_context(|| format!("cannot read {name}"))?;
                return Ok(Self { digests, ..Self::default() });
            }
            State::Keys { store, patterns } => {
                stores.keys(store, patterns.render(bindings), timeout).await?
            }
            State::Rows { store, query } => stores.rows(store, query, bindings, timeout).await?,
        };
        Ok(Self { store: Some(store), ..Self::default() })
    }

    /// An error if the answer says nothing about the state.
    pub fn of_answer(action: &StepAction, answer: &Answer, steadying: &Steadying) -> Result<Self> {
        let Some(output) = &answer.output else { bail!(answer.account()) };
        let status = output.status.unwrap_or_default();
        let complains = match (action, status) {
            // The server is saying nothing about the state.
            (StepAction::Request(_) | StepAction::Call { .. }, 408 | 429 | 500..) => {
                bail!(answer.account())
            }
            (StepAction::Command(_) | StepAction::Call { .. }, _)
                if answer.response == Response::Unknown =>
            {
                bail!(answer.account())
            }
            (StepAction::Request(_), 404 | 410) => false,
            _ => answer.response != Response::Accepted,
        };
        let is_call = matches!(action, StepAction::Call { .. });
        let said =
            if is_call { output.complaint() } else { output.aside.trim().into() }.to_lowercase();
        // `test` and `grep -q` answer no by failing in silence.
        let is_failure =
            complains && !said.is_empty() && !ABSENCE.iter().any(|words| said.contains(words));
        let is_redirect = (300..400).contains(&status);
        let location = output
            .headers
            .get(LOCATION)
            .filter(|_| is_redirect)
            .map(|it| String::from_utf8_lossy(it.as_bytes()));
        let mut digest = Sha256::new().chain_update(status.to_be_bytes());
        if steadying.ignore.is_empty() && steadying.mask.is_empty() {
            digest = digest.chain_update(&output.body).chain_update(&*location.unwrap_or_default());
        } else {
            let mut snapshot = Snapshot::new(String::new(), &output.text())?;
            snapshot.headers.extend(location.map(|it| (LOCATION.to_string(), it.into())));
            steadying.apply(&mut snapshot);
            digest.update(snapshot.to_text());
        }
        let (digests, complaint) =
            (vec![digest.finalize().into()], complains.then(|| answer.account()));
        Ok(Self { digests, store: None, complaint, is_failure })
    }

    /// An error if either look failed, since that differs too with no change of state.
    pub fn differs_from(&self, before: &Self) -> Result<bool> {
        if let Some((after, before)) = self.store.as_ref().zip(before.store.as_ref()) {
            return after.differs_from(before);
        }
        let differs = self.digests != before.digests;
        match [before, self].into_iter().find(|look| look.is_failure && differs) {
            Some(failed) => bail!(failed.complaint.clone().unwrap_or_default()),
            None => Ok(differs),
        }
    }
}

/// The names, kinds, modes and contents of a file, or of all that is in a folder.
fn digest_of(path: &Path) -> Result<Vec<[u8; 32]>> {
    let (view, places) =
        (View::of_machine()?, [paths::resolve_parent(path)?, paths::resolve(path)?]);
    Ok(places.iter().dedup().map(|place| view.digest(place)).flatten_ok().try_collect()?)
}
