//! What SIGINT, SIGTERM and SIGHUP do to a command.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::commands::ExitStatus;
use crate::render::notice;

/// For `teardown` and planted keys. `docker stop` and GitHub's runners kill after ten seconds.
const DEADLINE: Duration = Duration::from_secs(8);
const GRACE: Duration = Duration::from_secs(1);

/// After the cleanups, a signal drops `command`, and with it every lab and process that it holds.
pub async fn until_interrupted(
    command: impl Future<Output = Result<ExitStatus>>,
) -> Result<ExitStatus> {
    let hangup = (!ignores_hangup()).then(SignalKind::hangup);
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup);
    let mut signals = kinds.map(signal).collect::<Result<Vec<_>, _>>()?;
    let interrupted = tokio::spawn(async move {
        any_of(&mut signals).await;
        let deadline = tokio::time::timeout(DEADLINE, any_of(&mut signals));
        let left = guardproof_engine::interrupt(deadline).await;
        notice("Interrupted. There is no report of this run.");
        left.iter().for_each(|left| notice(&format!("Not cleaned up: {left}")));
        // The command may be stuck in a call that cannot be dropped. The keepers still clean up.
        std::thread::spawn(|| {
            std::thread::sleep(GRACE);
            std::process::exit(ExitStatus::Interrupted as i32)
        });
    });
    tokio::select! {
        biased;
        _ = interrupted => Ok(ExitStatus::Interrupted),
        exit = command => exit,
    }
}

async fn any_of(signals: &mut [Signal]) {
    select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
}

/// Whether we run under `nohup`.
#[expect(unsafe_code)]
fn ignores_hangup() -> bool {
    // SAFETY: no handler is installed yet, and ignoring a signal runs no code.
    unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) == libc::SIG_IGN }
}
