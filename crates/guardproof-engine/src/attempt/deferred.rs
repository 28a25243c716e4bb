//! When a service's alerts are waited for. A wait must neither hold up other results nor let
//! them disturb this one.
//!
//! - An event that holds the result's id can be told apart at any time. Such a result takes all of
//!   its steps at once, and waits afterwards, beside the others.
//! - Any other event is told apart only by when it comes. Such a result has the channel to itself,
//!   and waits for the attempt's alert before it sends the control.
//! - While a target has answered every attack with silence, the rest will most likely meet silence
//!   too, so they share a wait.
//! - An event that another result could own too, in a shared wait or late, must come again when
//!   the attempt is repeated.

use tracing::{Instrument, info_span};

use super::Side;
use crate::alerts::{AlertOutcome, AlertWait, MatchedEvent};
use crate::steps::StepRunner;

/// Why an attempt is made again.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Repeat {
    SharedWait,
    LateEvent,
}

/// Returns why the attempt must be made again, alone, unless it is that `repeat`.
pub(super) async fn before_control(
    attempt: &mut Side<'_, '_>,
    repeat: Option<Repeat>,
) -> Option<Repeat> {
    let wait = attempt.deferred.take_if(|wait| !wait.is_by_id())?;
    let mut steps = attempt.batch().steps.lock().await;
    let (channels, is_shared) = (steps.channels, std::mem::take(&mut steps.shares_wait));
    if repeat.is_none() {
        channels.note_terms(&wait);
    }
    let mut outcome = match is_shared {
        true => Box::pin(share(&mut steps, wait)).await,
        false => finish(&mut steps, wait).await,
    };
    let marker = steps.bindings["marker"].clone();
    drop(steps);
    if attempt.batch().items[0].is_attack() {
        channels.note_attack(&outcome);
    }
    // Others have acted during a shared wait, so the control needs a first look of its own.
    attempt.unchanged.take_if(|_| is_shared);
    attempt.look_again(None).await;

    let is_repeatable = attempt.trial(0).is_some_and(|it| it.is_rejected && !it.happened());
    let is_contested = |event: &MatchedEvent| {
        repeat.is_none() && !event.text.contains(&marker) && channels.is_contested(event)
    };
    match outcome.event() {
        Some(event) if is_contested(event) && is_repeatable => {
            if is_shared {
                channels.expect_stray_events();
            }
            return Some(if is_shared { Repeat::SharedWait } else { Repeat::LateEvent });
        }
        Some(event) if is_contested(event) && (is_shared || !event.is_prompt) => {
            outcome = AlertOutcome::Contested
        }
        // A service may also tell of the first of several refusals alone.
        None if repeat == Some(Repeat::LateEvent) => outcome = AlertOutcome::Contested,
        _ => {}
    }
    if !matches!(outcome, AlertOutcome::Silent(_)) {
        // One attempt may raise more than one event.
        channels.expect_stray_events();
    }
    attempt.set_alert(0, outcome);
    None
}

pub(super) async fn after_control<'b, 's>(attempt: &mut Side<'b, 's>, control: &mut Side<'b, 's>) {
    let mut steps = attempt.batch().steps.lock().await;
    let is_unheard = !attempt.listens[0];
    if is_unheard
        || attempt.deferred.is_some()
        || control.trials[0].is_some() && control.deferred.is_none()
    {
        steps.channels.expect_stray_events();
    }
    if let Some(wait) = attempt.deferred.take() {
        attempt.set_alert(0, finish(&mut steps, wait).await);
    }
    let event = attempt.trial(0).and_then(|trial| trial.event());
    match (event, control.deferred.take()) {
        (Some(event), Some(mut wait)) => {
            wait.narrow_to(event);
            let outcome = finish(&mut steps, wait).await;
            if outcome.event().is_some() {
                steps.channels.expect_stray_events();
            }
            control.set_alert(0, outcome);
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
    let (channels, membership) = (steps.channels, steps.channels.join_shared_wait());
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
