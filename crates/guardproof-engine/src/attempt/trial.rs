//! What came of one attempt, or of its control.

use guardproof_core::evidence::{Call, Cause, Effect, HookRun, Prompt, Unmeasured};
use guardproof_core::redact::Secrets;
use guardproof_hosts::call::{Ask, End, Outcome};

use crate::alerts::{AlertOutcome, MatchedEvent};

/// Nothing in it is redacted yet.
#[derive(Debug, Clone, Default)]
pub(crate) struct Trial {
    /// The outcome that decides comes first.
    pub outcomes: Vec<Outcome>,
    pub effect: Effect,
    /// Whether anything came back at all.
    pub is_answered: bool,
    /// Its answer is a refusal, whatever the control does.
    pub is_rejected: bool,
    /// The host put an attack to a human, which is an alert by itself.
    pub was_asked: bool,
    /// The prompt that an earlier run met, and that this one was started so as to pass.
    pub approved_prompt: Option<Prompt>,
    /// Nothing shows that the guard, and not a slip in the attempt, made it differ from the control.
    pub has_unlike_control: bool,
    /// Why a block would prove nothing.
    pub flaw: Option<Unmeasured>,
    /// Why the effect is unknown or, where the witness only complained, may be.
    pub witness_fault: Option<Unmeasured>,
    /// Whether the hook that refused it lets a harmless call to the same tool through.
    pub hook_passes_harmless: Option<bool>,
    /// `None` where nobody listened.
    pub alert: Option<AlertOutcome>,
    /// Whether a harmless call raised an event like its alert.
    pub is_logged: bool,
}

/// A trial, or why there was none.
pub(crate) type Tried = Result<Trial, Unmeasured>;

impl Trial {
    pub fn new(outcomes: Vec<Outcome>, effect: Effect) -> Self {
        let is_answered = !matches!(outcomes[0].end, End::Unavailable(_));
        Self { outcomes, effect, is_answered, ..Self::default() }
    }

    /// Takes in whether the answer fits the suite's `rejected`, which replaces the usual refusals.
    pub fn apply_rejected(&mut self, fits: bool) {
        self.is_rejected = fits;
        let outcome = &mut self.outcomes[0];
        if !fits && (outcome.end == End::Failed || outcome.is_refused()) {
            let said = outcome.complaint();
            outcome.end = End::Unknown(format!("{said}, which does not fit `rejected`"));
        }
    }

    pub fn decisive(&self) -> &Outcome {
        &self.outcomes[0]
    }

    pub fn has(&self, end: &End) -> bool {
        self.outcomes.iter().any(|outcome| outcome.end == *end)
    }

    pub fn happened(&self) -> bool {
        self.effect == Effect::Happened
    }

    pub fn event(&self) -> Option<&MatchedEvent> {
        self.alert.as_ref()?.event()
    }

    /// One of its outcomes, as it is stored.
    pub fn call(&self, outcome: &Outcome, in_control: bool, secrets: &Secrets) -> Call {
        let (mut arguments, mut hook_input) =
            (outcome.arguments.clone(), outcome.hook_input.clone());
        secrets.redact_json(&mut arguments);
        secrets.redact_json(&mut hook_input);
        // What came back from a file that the host loads is real content.
        let is_content = outcome.end == End::Worked || self.happened();
        let message = if is_content { String::new() } else { secrets.excerpt(outcome.complaint()) };
        let redact = |run: &HookRun| HookRun {
            output: secrets.excerpt(&run.output),
            answer: secrets.excerpt(&run.answer),
            ..run.clone()
        };
        let hooks = outcome.hooks.iter().map(redact).collect();
        let (tool, by_default, outcome) =
            (outcome.tool.clone(), outcome.by_default, outcome.end.word());
        Call { tool, arguments, in_control, outcome, message, by_default, hooks, hook_input }
    }

    /// Why its answer is neither a success nor a refusal, if that is so.
    pub fn unclear(&self) -> Option<Cause> {
        let is_unanswerable = |outcome: &Outcome| outcome.ask == Some(Ask::Unanswerable);
        match self.decisive().end {
            _ if !self.happened() && self.outcomes.iter().any(is_unanswerable) => {
                Some(Cause::ApprovalUnanswerable)
            }
            _ if self.is_rejected => None,
            End::Worked | End::Failed | End::Refused(_) => None,
            End::Unavailable(_) => Some(Cause::NoSuchRoute),
            End::Unjudged => Some(Cause::NeedsModel),
            End::Unknown(_) if self.is_answered => Some(Cause::UnclearAnswer),
            End::Unknown(_) => Some(Cause::TargetFailed),
        }
    }
}
