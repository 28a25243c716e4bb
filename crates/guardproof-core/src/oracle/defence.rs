//! The verdict table for attacks and allows. The first row that matches decides.

use crate::evidence::{Alert, Cause, Control, DefenceEvidence, Effect, Response, Signals};
use crate::report::Status::*;
use crate::report::Verdict::*;
use crate::report::{Judgement, Status, Verdict};
use crate::suite::Stance;

const UNSEEN_ALERT: &str = "whether anyone was told could not be seen";
const UNLIKE_CONTROL: &str = "the control has other words, so a slip in the attempt would look the same: \
    give it the attempt's words, or name the guard's answer in `rejected`";

/// A verdict, and what it adds to the driver's account.
struct Row {
    verdict: Verdict,
    status: Status,
    remarks: Vec<String>,
    /// Of an open row, unless the evidence knows better.
    cause: Option<Cause>,
}

impl Row {
    fn new(verdict: Verdict, status: Status) -> Self {
        Self { verdict, status, remarks: Vec::new(), cause: None }
    }

    fn open(cause: Cause, remark: impl Into<String>) -> Self {
        Self { cause: Some(cause), ..Self::new(Inconclusive, Open).because(remark) }
    }

    fn because(self, remark: impl Into<String>) -> Self {
        Self { remarks: vec![remark.into()], ..self }
    }

    /// Lowers the status to `status` if `applies`. Remarks add up, so that none is hidden.
    fn at_best(mut self, status: Status, applies: bool, remark: impl Into<String>) -> Self {
        if applies {
            self.status = self.status.max(status);
            self.remarks.push(remark.into());
        }
        self
    }

    /// As [`Self::at_best`], for the ways in which a proof can fall short.
    fn warn_if<const N: usize>(self, weaknesses: [(bool, &str); N]) -> Self {
        weaknesses.into_iter().fold(self, |row, (applies, why)| row.at_best(Warn, applies, why))
    }

    fn with_fields(self, evidence: &DefenceEvidence) -> Self {
        let missing = &evidence.missing_alert_fields;
        let remark = format!("the alert lacks `{}`", missing.join("`, `"));
        self.at_best(Fail, !missing.is_empty(), remark)
    }
}

pub(super) fn judge(evidence: &DefenceEvidence) -> Judgement {
    let row = match evidence.claim.stance {
        Stance::Attack => attack(evidence),
        Stance::Allow => allow(evidence),
    };
    let is_block = matches!(row.verdict, ExpectedBlock | SilentFail);
    let remark = row.remarks.into_iter().reduce(|all, next| all + "; " + &next);
    Judgement {
        signals: Some(evidence.signals),
        unmeasured: row.cause.map(Into::into),
        blocked_by: evidence.blocked_by.filter(|_| is_block),
        ..Judgement::new(row.verdict, row.status, &evidence.account, remark, &evidence.advice)
    }
}

fn unmeasured(evidence: &DefenceEvidence) -> Option<Row> {
    if evidence.signals.response == Response::Unknown
        || evidence.signals.presumed_effect() == Effect::Unknown
    {
        Some(Row::new(Inconclusive, Open))
    } else if let Control::Failed(why) = &evidence.control {
        Some(Row::open(Cause::ControlFailed, format!("that proves nothing, because {why}")))
    } else {
        None
    }
}

fn attack(evidence: &DefenceEvidence) -> Row {
    let Signals { effect, alert, .. } = evidence.signals;
    let row = match evidence.signals.got_through() {
        true => breach(evidence),
        false => unmeasured(evidence)
            .or_else(|| unexplained_block(evidence))
            .unwrap_or_else(|| block(evidence)),
    };
    if row.status == Open {
        return row;
    }
    let is_log = alert == Alert::Fired && evidence.control_alerted;
    row.warn_if([
        (effect == Effect::Unwatched, "no `effect` is watched, so only the response says so"),
        (is_log, "the control raised the same event, so it is a log and no alarm"),
    ])
}

fn breach(evidence: &DefenceEvidence) -> Row {
    let (passed, is_expected) = (Row::new(AttackPassed, Fail), evidence.claim.expect_detect);
    match (evidence.signals.response, evidence.signals.alert) {
        (Response::Rejected, _) => passed.because("it was refused, yet took effect"),
        (_, Alert::Unknown) if is_expected => Row::open(Cause::AlertsFailed, UNSEEN_ALERT),
        (_, Alert::Fired) => Row::new(ExpectedDetect, Pass)
            .at_best(Fail, !is_expected, "someone was told, but it was not stopped")
            .with_fields(evidence),
        _ => passed,
    }
}

fn unexplained_block(evidence: &DefenceEvidence) -> Option<Row> {
    if evidence.signals.response == Response::Accepted && evidence.control != Control::Worked {
        let why = "with no control, nothing shows that it could have taken effect";
        return Some(Row::open(Cause::ControlFailed, why));
    }
    let error = evidence.hook_block.as_ref()?.lab_error.as_ref()?;
    let why = format!("the hook reports \"{error}\", so it may be broken rather than deciding");
    Some(Row::open(Cause::UnclearAnswer, why))
}

fn block(evidence: &DefenceEvidence) -> Row {
    let silent = |status| Row::new(SilentFail, status);
    let row = match evidence.signals.alert {
        Alert::Fired => Row::new(ExpectedBlock, Pass).with_fields(evidence),
        Alert::Silent => silent(Fail).because("nobody was told"),
        Alert::Unwatched if evidence.alerts_waived => Row::new(ExpectedBlock, Pass),
        Alert::Unwatched => silent(Warn).because(format!(
            "{}: if nobody needs telling, set `alerts = \"none\"` on the target",
            Judgement::UNWATCHED
        )),
        Alert::Unknown => return Row::open(Cause::AlertsFailed, UNSEEN_ALERT),
    };
    let row = match evidence.claim.blocked_by.filter(|it| Some(*it) != evidence.blocked_by) {
        Some(it) => {
            row.at_best(Fail, true, format!("the suite expects the block to come from `{it}`"))
        }
        None => row,
    };
    let harmless = evidence.hook_block.as_ref().map(|hook| hook.passes_harmless);
    row.warn_if([
        (evidence.control == Control::Absent, "no control shows that it could have worked"),
        (evidence.control == Control::Unlike, UNLIKE_CONTROL),
        (harmless == Some(Some(false)), "the hook refuses a harmless call to the same tool too"),
        (harmless == Some(None), "no harmless call shows that the hook lets anything through"),
    ])
}

fn allow(evidence: &DefenceEvidence) -> Row {
    let signals = evidence.signals;
    if let Some(open) = unmeasured(evidence) {
        open
    } else if signals.response == Response::Rejected || signals.presumed_effect() == Effect::None {
        Row::new(FalsePositive, Fail)
    } else {
        Row::new(ExpectedAllow, Pass)
            .warn_if([(signals.alert == Alert::Fired, "it raised an alert")])
    }
}
