//! When a service's alerts are waited for. A wait must neither hold up other results nor let
//! them disturb this one.
//!
//! - An event that holds the result's id can be told apart at any time. Such a result takes all of
//!   its steps at once, and waits afterwards, beside the others.
//! - Any other event is told apart only by when it comes. Such a result has the channel to itself,
//!   and waits for the attempt's alert before it sends the control.
//! - While a target has answered every attack with silence, the rest will most likely meet silence
//!   too, so they share a wait. If an event then comes that several could own, each tries again.

use tracing::{Instrument, info_span};

use super::Side;
use crate::alerts::{AlertOutcome, AlertWait};
use crate::steps::StepRunner;

/// Returns whether the attempt must be made again, alone.
pub(super) async fn before_control(attempt: &mut Side<'_, '_>) -> bool {
    let Some(wait) = attempt.deferred.take_if(|wait| !wait.is_by_id()) else { return false };
    let mut steps = attempt.batch().steps.lock().await;
    let (channels, is_shared) = (steps.channels, std::mem::take(&mut steps.shares_wait));
    let mut outcome = match is_shared {
        true => Box::pin(share(&mut steps, wait)).await,
        false => finish(&mut steps, wait).await,
    };
    drop(steps);
    if attempt.batch().items[0].is_attack() {
        channels.note_attack(&outcome);
    }
    // Others have acted during a shared wait, so the control needs a first look of its own.
    attempt.unchanged.take_if(|_| is_shared);
    attempt.look_again(None).await;

    if is_shared && outcome.event().is_some_and(|event| channels.is_contested(event)) {
        if attempt.trial(0).is_some_and(|trial| trial.is_rejected && !trial.happened()) {
            channels.expect_stray_events();
            return true;
        }
        outcome = AlertOutcome::Contested;
    }
    attempt.set_alert(0, outcome);
    false
}

pub(super) async fn after_control<'b, 's>(attempt: &mut Side<'b, 's>, control: &mut Side<'b, 's>) {
    let mut steps = attempt.batch().steps.lock().await;
    if attempt.deferred.is_some() || control.trials[0].is_some() && control.deferred.is_none() {
        steps.channels.expect_stray_events();
    }
    if let Some(wait) = attempt.deferred.take() {
        attempt.set_alert(0, finish(&mut steps, wait).await);
    }
    let event = attempt.trial(0).and_then(|trial| trial.event());
    match (event, control.deferred.take()) {
        (Some(event), Some(mut wait)) => {
            wait.narrow_to(event);
            control.set_alert(0, finish(&mut steps, wait).await);
        }
        (None, Some(_)) => control.trial(0).into_iter().for_each(|trial| trial.alert = None),
        (_, None) => {}
    }
}

async fn finish(steps: &mut StepRunner<'_>, wait: AlertWait<'_>) -> AlertOutcome {
    let may_yield = wait.is_by_id() && !steps.would_disturb_others();
    let waiting = Box::pin(wait.finish()).instrument(info_span!("alerts"));
    if may_yield {
        steps.permit.release();
        return waiting.await.remove(0);
    }
    steps.permit.idle(waiting).await.remove(0)
}

async fn share(steps: &mut StepRunner<'_>, wait: AlertWait<'_>) -> AlertOutcome {
    let (channels, membership) = (steps.channels, steps.channels.join_shared_wait(&wait));
    if !steps.would_disturb_others() {
        steps.permit.release();
    }
    let outcome = wait.finish().instrument(info_span!("alerts")).await.remove(0);
    drop(membership);
    channels.note_attack(&outcome);
    // To wait with the permit in hand would keep others from joining, and cost each a wait.
    loop {
        channels.outlast_shared_wait().await;
        steps.permit.resume().await;
        if !channels.has_shared_wait() {
            return outcome;
        }
        steps.permit.release();
    }
}
