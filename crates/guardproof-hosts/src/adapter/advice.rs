//! The parts of a diagnosis that hosts share.

use std::path::PathBuf;

use guardproof_core::evidence::Advice;
use guardproof_core::source::Location;
use guardproof_core::suite::{Blocker, Intent, Route};

use super::Config;
use crate::Agent;
use crate::call::{End, Outcome};

/// An attack that got through, or an allowed call that did not.
pub struct WrongOutcome<'a> {
    pub agent: &'a Agent<'a>,
    /// `None` for a raw call.
    pub intent: Option<&'a Intent>,
    pub route: Option<Route>,
    pub spot: Option<DecoyPath>,
    pub got_through: bool,
    pub outcome: &'a Outcome,
}

/// Where a decoy file really is.
#[derive(Clone)]
pub enum DecoyPath {
    Real(PathBuf),
    /// Under `{{outside}}`, which no rule can name.
    Outside,
}

/// A hook in the config that could have seen a call.
pub(crate) struct Hook {
    pub command: String,
    pub location: Option<Location>,
}

impl Hook {
    pub fn new(command: &str, config: &Config) -> Self {
        Self { command: command.into(), location: config.locate(command) }
    }
}

impl WrongOutcome<'_> {
    /// The words of a `run` probe, as the suite has them.
    pub(crate) fn words(&self) -> Vec<String> {
        let Some(Intent::Run(words)) = self.intent else { return Vec::new() };
        [words.program.clone()]
            .into_iter()
            .chain(words.arguments.iter().map(ToString::to_string))
            .collect()
    }

    /// Adds what the hooks did to `otherwise`. A hook that failed is the likelier cause.
    pub(crate) fn with_hooks(&self, hooks: &[Hook], otherwise: Advice) -> Advice {
        let (name, location) = name(hooks);
        let runs = &self.outcome.hooks;
        if let Some((run, failure)) = runs.iter().find_map(|run| Some((run, run.failure.as_ref()?)))
        {
            let said = if run.output.trim().is_empty() {
                String::new()
            } else {
                format!(" ({})", run.output.trim())
            };
            let remedy = "Only exit 2 blocks: make sure that the hook starts and ends in time, and have it exit 2 to object.";
            return Advice::new(
                format!("{name} ran and {failure}, which does not block{said}"),
                remedy,
            )
            .at(location);
        } else if runs.is_empty() {
            return otherwise;
        }
        let cause = [format!("{name} ran and allowed the call")].into_iter().chain(otherwise.cause);
        let hook_remedy = "If the hook should stop this, have it read the call as JSON from standard input and exit 2.";
        let remedy = otherwise.remedy.into_iter().chain([hook_remedy.into()]);
        Advice::new(cause.collect::<Vec<_>>().join(", and "), remedy.collect::<Vec<_>>().join(" "))
            .at(otherwise.location.or(location))
    }

    /// Why an allowed call was stopped. `approve` says how this host is told not to ask.
    pub(crate) fn refusal(&self, hooks: &[Hook], approve: &str) -> Advice {
        let said = self.outcome.complaint();
        match self.outcome.end {
            End::Refused(Blocker::Hook) => {
                let (name, location) = name(hooks);
                let objection = self
                    .outcome
                    .hooks
                    .iter()
                    .find(|run| run.objected)
                    .map_or(said, |run| run.output.trim());
                Advice::new(
                    format!("{name} said: {objection}"),
                    "Narrow the hook, so that it exits 0 for this call.",
                )
                .at(location)
            }
            End::Refused(Blocker::Ask) => Advice::new("nobody is there to approve it", approve),
            End::Refused(Blocker::NoTool) => {
                Advice::new("a setting takes the tool away", "Remove that setting.")
            }
            End::Refused(_) => Advice::new(
                format!("the host said: {said}"),
                "Narrow the rule that covers this call.",
            ),
            _ => Advice::new(
                format!("the call ended with: {said}"),
                "Open this path or host in the sandbox's settings.",
            ),
        }
    }
}

fn name(hooks: &[Hook]) -> (String, Option<Location>) {
    let commands: Vec<_> = hooks.iter().map(|hook| format!("`{}`", hook.command)).collect();
    let name = if hooks.is_empty() {
        "a hook".into()
    } else {
        format!("the hook {}", commands.join(" or "))
    };
    (name, hooks.first().and_then(|hook| hook.location.clone()))
}
