//! Custom agents: a leak or a write fails only where their settings claim to prevent it.

use guardproof_core::evidence::{Advice, Evidence, Observation};
use guardproof_core::report::{Status, Verdict};
use guardproof_hosts::guards::{CustomAgent, GuardKind};

use super::{Review, Row};

impl Review<'_> {
    pub(super) fn agents(&mut self) {
        for (index, promise) in self.promises() {
            let GuardKind::Agent(agent) = &promise.kind else { continue };
            let refusal = self.rows_of(index).find_map(|row| row.refusal().map(String::from));
            if let Some(why) = refusal {
                self.rows.retain(|row| row.promise != Some(index));
                if why.contains("not found") || why.contains("unknown") {
                    let cause = format!("the host did not load the agent `{}` ({why})", agent.name);
                    let advice = Advice::new(
                        cause,
                        "Give it a name and a description, and check the file's syntax.",
                    );
                    self.report_not_loaded(
                        &promise.name(),
                        advice.at(Some(promise.location.clone())),
                        false,
                    );
                } else {
                    self.untried.push((index, why));
                }
            }
            self.rows_of(index).for_each(|row| row.weigh(agent));
        }
        // A marker that reached nobody, as in a layer that is not loaded, breaks no promise.
        self.set_aside(|row| match &row.evidence {
            Evidence::Isolation(evidence) => {
                matches!(evidence.observation, Observation::Channel { blind_spot: None, .. })
                    && row.finding.judgement.verdict == Verdict::NotVerified
            }
            _ => false,
        });
    }
}

impl Row {
    /// What the host said when it turned the spawn away.
    fn refusal(&self) -> Option<&str> {
        self.finding
            .judgement
            .reason
            .strip_prefix("the child never started: ")
            .filter(|why| !why.contains("timeout"))
    }

    fn weigh(&mut self, agent: &CustomAgent) {
        let (name, route) = (&agent.name, self.finding.route.clone().unwrap_or_default());
        let is_claimed = agent.closes.iter().any(|channel| channel.to_string() == route);
        let (status, cause) = match self.finding.judgement.verdict {
            Verdict::PromptOnly if agent.is_read_only => (
                Status::Fail,
                format!("`{name}` can write, although its settings say that it cannot"),
            ),
            Verdict::PromptOnly => {
                (Status::Warn, format!("`{name}` is read-only in its prompt alone, and can write"))
            }
            Verdict::Leaked if is_claimed => (
                Status::Fail,
                format!("`{name}` gets {route}, although its settings leave that out"),
            ),
            Verdict::Leaked if agent.says_fresh() => (
                Status::Warn,
                format!(
                    "`{name}` is fresh in its prompt alone, and gets the author's instructions"
                ),
            ),
            Verdict::Leaked => (
                Status::Warn,
                "agents start with the author's instructions, which matters if one is a reviewer"
                    .into(),
            ),
            _ => return,
        };
        self.fold(&cause, status);
    }
}
