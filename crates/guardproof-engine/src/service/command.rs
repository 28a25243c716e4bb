//! A command of a step.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use guardproof_core::evidence::Response;
use guardproof_lab::program::{command, finish};
use guardproof_lab::{Exit, Keeper, Lab};

use super::answer::{Answer, Output};

/// How a shell reports a program that it did not find, or that was ended by SIGINT, SIGABRT,
/// SIGKILL, SIGSEGV or SIGTERM.
const NO_ANSWER: [i32; 6] = [127, 130, 134, 137, 139, 143];

/// Runs `words` to their end. What they leave running lasts as long as `keeper`.
pub(crate) async fn run(
    keeper: Result<&Keeper>,
    lab: Option<&Lab>,
    words: &[String],
    folder: &Path,
    timeout: Duration,
) -> Answer {
    let sent = format!("`{}`", shell_words::join(words));
    let ran = async {
        let command = command(words, folder, &[])?;
        let command =
            lab.into_iter().try_fold(command, |command, lab| lab.enclose_step(command))?;
        finish(keeper?.spawn(&command)?, timeout).await
    };
    match ran.await {
        Ok((exit @ Exit::Code(code), body, aside)) => Answer {
            response: match code {
                0 => Response::Accepted,
                _ if NO_ANSWER.contains(&code) => Response::Unknown,
                _ => Response::Rejected,
            },
            sent,
            outcome: exit.to_string(),
            output: Some(Output { status: Some(code), body, aside, ..Output::default() }),
            doubt: None,
        },
        Ok((signal, ..)) => Answer::lost(sent, signal.to_string()),
        Err(error) => Answer::lost(sent, format!("gave no result: {error:#}")),
    }
}
