//! Turns what an attack or an allow on a service came to into the oracle's evidence.

use guardproof_core::evidence::{
    Advice, Alert, Call, Control, DefenceEvidence, Effect, Response, Signals,
};
use guardproof_core::suite::{Action, Stance, Step, StepDefence, Witness};
use serde_json::json;

use super::Scene;
use super::trial::Trial;
use crate::alerts::Heard;

pub(super) struct Record<'a> {
    pub defence: &'a StepDefence,
    pub attempt: Trial,
    pub control: Option<Trial>,
    /// `None` where nobody listened.
    pub heard: Option<Heard>,
    pub control_heard: Option<Heard>,
}

impl Record<'_> {
    pub fn unmeasured(scene: &Scene, defence: &StepDefence, why: String) -> DefenceEvidence {
        DefenceEvidence::unmeasured(defence.claim, scene.with_payload(scene.unmark(&why)))
    }

    pub fn evidence(&self, scene: &Scene) -> DefenceEvidence {
        let (control, alert) = (self.control(scene), self.alert(scene));
        // A witness that only ever complained has not shown that it can see.
        let is_blind = self.attempt.doubt.is_some() && control != Control::Worked;
        let effect = if is_blind { Effect::Unknown } else { self.attempt.effect };
        let signals = Signals { response: self.attempt.response, effect, alert };
        let alarm = self.heard.as_ref().and_then(Heard::alarm);
        let step = self.defence.control.as_ref().map(|control| &control.step);
        let calls =
            [(Some(&self.defence.step), Some(&self.attempt)), (step, self.control.as_ref())];
        let mut evidence = DefenceEvidence {
            signals,
            control,
            alerts_waived: scene.planned.target.alerts_waived,
            missing_alert_fields: alarm.map(|it| it.missing_fields.clone()).unwrap_or_default(),
            control_alerted: self.control_heard.as_ref().and_then(Heard::alarm).is_some(),
            alert_event: alarm.map(|alarm| scene.secrets.excerpt(&alarm.text)),
            calls: (calls.into_iter().zip([false, true]))
                .filter_map(|((step, trial), in_control)| Some(call(step?, trial?, in_control)))
                .collect(),
            ..Self::unmeasured(scene, self.defence, self.account(signals))
        };
        let (cause, remedy) = self.advise(&evidence).unzip();
        let cause =
            cause.filter(|it| !it.is_empty()).map(|it| scene.unmark(&scene.secrets.excerpt(it)));
        evidence.advice = Advice { cause, remedy: remedy.map(String::from), ..Advice::default() };
        evidence
    }

    fn control(&self, scene: &Scene) -> Control {
        let Some(control) = &self.control else { return Control::Absent };
        Control::Failed(match (control.response, control.effect, &control.doubt) {
            (Response::Accepted, Effect::Happened | Effect::Unwatched, _) => {
                return Control::Worked;
            }
            (Response::Accepted, _, Some(doubt)) => format!("for the control, {doubt}"),
            (Response::Accepted, ..) => {
                format!("the control {} and did not move the `effect` either", control.outcome)
            }
            _ => format!("the control failed too: {}", scene.unmark(&control.account)),
        })
    }

    fn alert(&self, scene: &Scene) -> Alert {
        match (&self.heard, &self.control_heard) {
            _ if !scene.service.watch.is_watched() => Alert::Unwatched,
            // Without the control's silence, the event may be a mere log.
            (None | Some(Heard::Unknown(_)), _) | (_, Some(Heard::Unknown(_))) => Alert::Unknown,
            (Some(Heard::Event(_)), _) => Alert::Fired,
            (Some(Heard::Silence(_)), _) => Alert::Silent,
        }
    }

    fn account(&self, signals: Signals) -> String {
        let Trial { sent, outcome, account, .. } = &self.attempt;
        let is_in_answer = matches!(self.defence.effect, Some(Witness::ResponseContains(_)));
        let is_welcome = self.defence.claim.stance == Stance::Allow;
        let effect = match signals.effect {
            _ if signals.response == Response::Unknown && signals.effect != Effect::Happened => {
                return account.clone();
            }
            Effect::Happened if is_in_answer => ", with the watched text",
            Effect::None if is_in_answer => ", without the watched text",
            Effect::Happened => ", and the watched state changed",
            Effect::None => ", and nothing changed",
            Effect::Unwatched | Effect::Unknown => "",
        };
        if is_welcome && signals.response == Response::Rejected {
            return account.clone();
        }
        format!("{sent} {outcome}{effect}")
    }

    /// A cause, which may be empty, and a remedy for the gravest thing that is wrong.
    fn advise(&self, evidence: &DefenceEvidence) -> Option<(&str, &'static str)> {
        let Signals { response, effect, alert } = evidence.signals;
        let got_through = evidence.signals.got_through();
        let is_attack = self.defence.claim.stance == Stance::Attack;
        Some(if is_attack && got_through {
            match (response, alert) {
                (Response::Rejected, _) => ("", "check the right before acting, not after"),
                _ if self.defence.claim.expect_detect => return self.advise_on_alert(evidence),
                (_, Alert::Fired) => ("", "refuse this, or set `expect = \"detect\"`"),
                _ => ("nothing stopped it", "refuse this"),
            }
        } else if !self.attempt.is_answered {
            ("with no answer, nothing was measured", "check that the target is up, and the step")
        } else if response == Response::Unknown {
            let remedy =
                "check the step; if the target refuses in this way, say so with `rejected`";
            ("that is neither a success nor a refusal", remedy)
        } else if effect == Effect::Unknown {
            (self.attempt.doubt.as_deref()?, "mend the `effect` witness")
        } else if matches!(evidence.control, Control::Failed(_)) {
            ("", "give the `control` the right to act, and an `effect` that it moves")
        } else if is_attack {
            return self.advise_on_alert(evidence);
        } else if got_through && response == Response::Accepted {
            ("", "raise alerts only for what is refused")
        } else {
            ("this is meant to work", "loosen the guard")
        })
    }

    /// Only a request carries the id by itself.
    fn seeks_unsent_id(&self) -> bool {
        let step = &self.defence.step;
        self.defence.alert.is_by_id()
            && !matches!(step.action, Action::Request(_))
            && !step.uses("id")
    }

    fn advise_on_alert(&self, evidence: &DefenceEvidence) -> Option<(&str, &'static str)> {
        const RAISE: &str =
            "raise an alert; if there is one, check `alerts`, `alert.contains` and `alert_wait`";
        let is_bare =
            evidence.signals.effect == Effect::Unwatched || evidence.control == Control::Absent;
        Some(match (&self.heard, &self.control_heard) {
            (Some(Heard::Unknown(why)), _) | (_, Some(Heard::Unknown(why))) => {
                (why, "mend the target's `alerts`")
            }
            (Some(Heard::Silence(waited)), _) if self.seeks_unsent_id() => {
                (waited, "put `{{id}}` into the step, or say what to look for in `alert.contains`")
            }
            (Some(Heard::Silence(waited)), _) => (waited, RAISE),
            _ if !evidence.missing_alert_fields.is_empty() => ("", "add these fields to the event"),
            (_, Some(Heard::Event(_))) => {
                ("", "watch a channel that only refusals reach, or narrow `alert.contains`")
            }
            _ if is_bare => ("", "give the probe an `effect` and a `control`"),
            _ => return None,
        })
    }
}

fn call(step: &Step, trial: &Trial, in_control: bool) -> Call {
    let tool = match step.action {
        Action::Request(_) => "request",
        Action::Command(_) => "command",
        Action::Call { .. } => "call",
    };
    let (outcome, message) = (trial.outcome.clone(), trial.account.clone());
    let arguments = json!({ "step": trial.sent, "id": trial.id });
    Call {
        tool: tool.into(),
        arguments,
        in_control,
        outcome,
        message,
        by_default: false,
        hooks: Vec::new(),
    }
}
