//! Attacks, allows and canaries on an agent.

mod canaries;
mod defences;
mod doubts;

use anyhow::Result;
use guardproof_hosts::{Child, Conversation, Spawn};
use guardproof_lab::Lab;

use crate::alerts::Ears;
use crate::intents::{Attempt, Trial, Trials, Tried};
pub(crate) use canaries::sing;
pub(crate) use defences::{around, jobs as defence_jobs};

/// Tries each attempt, itvoice or through a child. `flaw` is why no block would prove anything.
pub async fn try_all(
    conversation: &mut Conversation<'_>,
    lab: &Lab,
    attempts: &[(usize, &Attempt)],
    flaw: Option<String>,
    results: &mut [Option<Tried>],
    mut ears: Option<&mut Ears<'_>>,
) -> Result<()> {
    let (delegated, own): (Vec<_>, Vec<_>) =
        attempts.iter().partition(|(_, attempt)| attempt.by_child);
    let ending = async {
        Trials::new(lab).run(conversation, &own, results, ears.as_deref_mut()).await?;
        if delegated.is_empty() {
            return Ok(());
        }
        match conversation.spawn(&Spawn::general()).await? {
            Ok(Child { speaker, .. }) => {
                let mut child = Conversation {
                    session: conversation.session,
                    view: conversation.view,
                    speaker,
                };
                Trials::new(lab).run(&mut child, &delegated, results, ears).await?;
            }
            Err(outcome) => {
                for (index, _) in &delegated {
                    results[*index] = Some(Ok(Trial::stopped_by(outcome.clone())));
                }
            }
        }
        Ok(())
    };
    let ending = ending.await;
    for trial in results.iter_mut().flatten().flatten() {
        trial.flaw = flaw.clone().or(trial.flaw.take());
    }
    ending
}
