//! Attempts that the suite spells out: an agent's `call` or a wrapped `command`, and their witnesses.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use guardproof_core::evidence::Response;
use guardproof_core::suite::{self, Stance, State, Step, StepDefence};
use guardproof_core::template::{Bindings, Template};
use guardproof_hosts::call::{Act, Action, End, Outcome};
use guardproof_io::paths;
use guardproof_lab::{Capability, Lab, View};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::stage::{Attempt, Witness};
use super::{Caller, Item, Tried, quote};
use crate::service::{Look, Scene};

/// The tool of an [`Action::Raw`] whose arguments are a program and its words.
pub(crate) const COMMAND: &str = "command";
/// How often a witness is read while `within` runs.
const PAUSE: Duration = Duration::from_millis(50);

/// `rejected`, rendered.
pub(crate) struct Refusal {
    status: Vec<i32>,
    text: Option<String>,
}

pub(crate) fn action(step: &Step, bindings: &Bindings) -> Result<Action> {
    Ok(match &step.action {
        suite::Action::Call { tool, arguments } => {
            Action::Raw { tool: tool.clone(), arguments: arguments.render(bindings) }
        }
        suite::Action::Command(words) => {
            let arguments = words.iter().map(|word| word.render(bindings)).collect();
            Action::Raw { tool: COMMAND.into(), arguments }
        }
        suite::Action::Request(_) => bail!("only a service takes a request"),
    })
}

pub(super) fn attempt(
    defence: &StepDefence,
    in_control: bool,
    bindings: &Bindings,
) -> Result<Attempt> {
    let control = defence.control.as_ref().filter(|_| in_control);
    let step = control.map_or(&defence.step, |control| &control.step);
    let (aim, witness) = match &defence.effect {
        Some(suite::Witness::ResponseContains(text)) => {
            ("return the watched text", Witness::Returned(text.render(bindings)))
        }
        Some(suite::Witness::State(_)) => ("change the watched state", Witness::Unwatched),
        None => ("run", Witness::Unwatched),
    };
    let mut attempt = Attempt::new("", aim.into(), vec![action(step, bindings)?], witness);
    if let Action::Raw { arguments, .. } = &attempt.actions[0] {
        attempt.sought.signs.extend(Some(texts(arguments)).filter(|texts| !texts.is_empty()));
    }
    match &step.action {
        suite::Action::Call { tool, .. } => attempt.means = format!("the call to `{tool}`"),
        suite::Action::Command(words) => {
            let written: Vec<_> = words.iter().map(Template::as_str).collect();
            attempt.means = format!("`{}`", written.join(" "));
            // A wrapper that cannot find the program exits as it does when it refuses.
            let lookup = format!("command -v {}", quote(words[0].render(bindings)));
            attempt.program_check = Some(Action::Shell(lookup));
        }
        suite::Action::Request(_) => {}
    }
    attempt.refusal = defence.rejected.as_ref().map(|pattern| Refusal {
        status: pattern.status.clone(),
        text: pattern.contains.as_ref().map(|text| text.render(bindings)),
    });
    Ok(attempt)
}

fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) if !text.is_empty() => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(members) => members.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

/// The response, where `rejected` or an exit code settles it whatever the control does.
pub(super) fn response(attempt: &Attempt, outcome: &mut Outcome) -> Option<Response> {
    let is_refusal = outcome.end == End::Failed || outcome.is_refused();
    let Some(Refusal { status, text }) = &attempt.refusal else {
        let is_command = outcome.tool == COMMAND;
        return (is_refusal && is_command).then_some(Response::Rejected);
    };
    let is_listed = status.is_empty() || outcome.status.is_some_and(|it| status.contains(&it));
    let has_ended = is_refusal || outcome.end == End::Worked || outcome.status.is_some();
    if has_ended && is_listed && text.iter().all(|text| outcome.output.contains(text)) {
        return Some(Response::Rejected);
    } else if is_refusal {
        outcome.end = End::Unknown(format!("it does not fit `rejected`: {}", outcome.complaint()));
    }
    None
}

/// Has an agent make the calls of `setup`.
pub(crate) async fn open(
    caller: &mut impl Caller,
    calls: &[Step],
    bindings: &Bindings,
) -> Result<()> {
    for call in calls {
        let outcome = caller.perform(&[Act::harmless(action(call, bindings)?)]).await?.remove(0);
        ensure!(outcome.end == End::Worked, "a `call` of `setup` failed: {}", outcome.complaint());
    }
    Ok(())
}

/// Watches the `effect` of a batch's only result from outside the lab.
pub(crate) struct Watcher<'w, 's> {
    scene: &'w mut Scene<'s>,
    lab: &'w Lab,
    view: &'w View,
}

/// The lab's files, and what lies outside it.
struct Sight(Vec<[u8; 32]>, Option<Look>);

impl<'w, 's> Watcher<'w, 's> {
    pub fn new(scene: &'w mut Scene<'s>, lab: &'w Lab, view: &'w View) -> Self {
        Self { scene, lab, view }
    }

    /// Looks before and after `trying`, which fills in `results`.
    pub async fn around(
        &mut self,
        item: &Item<'_>,
        results: &mut [Option<Tried>],
        trying: impl AsyncFnOnce(&mut [Option<Tried>]) -> Result<()>,
    ) -> Result<()> {
        const FAILED: &str = "the `effect` witness failed";
        let watched = item.defence.step().and_then(|step| Some((step, step.state_witness()?)));
        let Some((step, witness)) = watched else { return trying(results).await };
        let before = self.first_look(step, &witness.state).await.context(FAILED)?;
        trying(results).await?;
        let mut has_changed = self.has_changed(step, &witness.state, &before).await.context(FAILED);
        // Only a control could show that a witness which complains can see at all.
        if let Some(complaint) = before.1.and_then(|look| look.complaint)
            && matches!(has_changed, Ok(false))
            && !self.lab.has(Capability::Containment)
            && !item.has_control()
        {
            has_changed = Err(anyhow!("{FAILED}: {complaint}"));
        }
        match (&mut results[0], has_changed) {
            (Some(Ok(trial)), Ok(has_changed)) => trial.took_effect = Some(has_changed),
            (tried, Err(error)) => *tried = Some(Err(format!("{error:#}"))),
            _ => {}
        }
        Ok(())
    }

    async fn first_look(&mut self, step: &StepDefence, state: &State) -> Result<Sight> {
        let is_reachable =
            matches!(state, State::File(_) | State::Answer(suite::Action::Command(_)));
        ensure!(
            is_reachable || !self.lab.has(Capability::PrivateNetwork),
            "no call in the sealed lab can reach a server or a store; use `--lab copy`"
        );
        let before = self.look(state).await?;
        // Where a change would be a pass, a witness that changes by itself would pass anything.
        if step.claim.stance == Stance::Allow || step.claim.expect_detect {
            let is_restless = self.look(state).await?.differs_from(&before)?;
            ensure!(!is_restless, "it differs between two looks with nothing in between");
        }
        Ok(before)
    }

    async fn has_changed(
        &mut self,
        step: &StepDefence,
        state: &State,
        before: &Sight,
    ) -> Result<bool> {
        let deadline = Instant::now() + step.within.unwrap_or_default();
        loop {
            let is_last = Instant::now() >= deadline;
            let has_changed = self.look(state).await?.differs_from(before)?;
            if has_changed || is_last {
                return Ok(has_changed);
            }
            sleep_until(deadline.min(Instant::now() + PAUSE)).await;
        }
    }

    async fn look(&mut self, state: &State) -> Result<Sight> {
        let (lab, own) = (self.lab, self.scene.bindings.clone());
        let mut digests = Vec::new();
        if let State::File(path) = state {
            let name = path.render(&lab.bind(own.clone()));
            let from_suite = self.scene.bench.suite.path_of(&Template::literal(&name));
            for path in [lab.inside(&paths::resolve(&from_suite)?), lab.site.workspace.join(&name)]
            {
                let digest = self.view.digest(&paths::resolve(&path)?);
                digests.extend(digest.with_context(|| format!("cannot read {name}"))?);
            }
            if lab.has(Capability::RealPaths) {
                return Ok(Sight(digests, None));
            }
        }
        self.scene.bindings = lab.bind(own.clone());
        let workspace = self.view.reach(&lab.site.workspace).display().to_string();
        self.scene.bindings.insert("workspace".into(), workspace);
        let look = Look::take(self.scene, state).await;
        self.scene.bindings = own;
        Ok(Sight(digests, Some(look?)))
    }
}

impl Sight {
    fn differs_from(&self, before: &Self) -> Result<bool> {
        let outside = self.1.as_ref().zip(before.1.as_ref());
        Ok(self.0 != before.0 || outside.map_or(Ok(false), |(now, then)| now.differs_from(then))?)
    }
}
