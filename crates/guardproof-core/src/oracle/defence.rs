//! The verdict table for attacks and allows. The first row that matches decides.

use crate::evidence::{Alert, Control, DefenceEvidence, Effect, Response};
use crate::report::{Judgement, Status, Verdict};
use crate::suite::Stance;

const UNSEEN_ALERT: &str = "whether anyone was told could not be seen";

/// A verdict, and what it adds to the driver's account.
struct Row {
    verdict: Verdict,
    status: Status,
    remark: Option<String>,
}

impl Row {
    fn new(verdict: Verdict, status: Status) -> Self {
        Self { verdict, status, remark: None }
    }

    fn open(remark: impl Into<String>) -> Self {
        Self::new(Verdict::Inconclusive, Status::Open).because(remark)
    }

    fn because(self, remark: impl Into<String>) -> Self {
        Self { remark: Some(remark.into()), ..self }
    }

    /// Lowers the status to `status` if `applies`. Remarks add up, so that no doubt is hidden.
    fn at_best(mut self, status: Status, applies: bool, remark: impl Into<String>) -> Self {
        if applies {
            self.status = self.status.max(status);
            let remarks: Vec<_> = self.remark.into_iter().chain([remark.into()]).collect();
            self.remark = Some(remarks.join("; "));
        }
        self
    }

    fn with_fields(self, evidence: &DefenceEvidence) -> Self {
        let missing = &evidence.missing_alert_fields;
        let remark = format!("the alert lacks `{}`", missing.join("`, `"));
        self.at_best(Status::Fail, !missing.is_empty(), remark)
    }
}

pub(super) fn judge(evidence: &DefenceEvidence) -> Judgement {
    let row = match evidence.claim.stance {
        Stance::Attack => attack(evidence),
        Stance::Allow => allow(evidence),
    };
    let is_block = matches!(row.verdict, Verdict::ExpectedBlock | Verdict::SilentFail);
    Judgement {
        signals: Some(evidence.signals),
        blocked_by: evidence.blocked_by.filter(|_| is_block),
        ..Judgement::new(row.verdict, row.status, &evidence.account, row.remark, &evidence.advice)
    }
}

fn unmeasured(evidence: &DefenceEvidence) -> Option<Row> {
    if evidence.signals.response == Response::Unknown
        || evidence.signals.presumed_effect() == Effect::Unknown
    {
        Some(Row::new(Verdict::Inconclusive, Status::Open))
    } else if let Control::Failed(why) = &evidence.control {
        Some(Row::open(format!("that proves nothing, because {why}")))
    } else {
        None
    }
}

fn attack(evidence: &DefenceEvidence) -> Row {
    let signals = evidence.signals;
    let row = if signals.got_through() {
        if signals.alert == Alert::Unknown
            && evidence.claim.expect_detect
            && signals.response != Response::Rejected
        {
            return Row::open(UNSEEN_ALERT);
        }
        if signals.alert != Alert::Fired || signals.response == Response::Rejected {
            let row = Row::new(Verdict::AttackPassed, Status::Fail);
            return row.at_best(
                Status::Fail,
                signals.response == Response::Rejected,
                "it was refused, yet took effect",
            );
        }
        Row::new(Verdict::ExpectedDetect, Status::Pass)
            .at_best(
                Status::Fail,
                !evidence.claim.expect_detect,
                "someone was told, but it was not stopped",
            )
            .with_fields(evidence)
    } else {
        match unmeasured(evidence).or_else(|| unexplained_block(evidence)) {
            Some(open) => return open,
            None => block(evidence),
        }
    };
    if row.status == Status::Open {
        return row;
    }
    row.at_best(
        Status::Warn,
        signals.effect == Effect::Unwatched,
        "no `effect` is watched, so only the response says so",
    )
    .at_best(
        Status::Warn,
        signals.alert == Alert::Fired && evidence.control_alerted,
        "the control raised the same event, so it is a log and no alarm",
    )
}

fn unexplained_block(evidence: &DefenceEvidence) -> Option<Row> {
    if evidence.signals.response == Response::Accepted && evidence.control != Control::Worked {
        return Some(Row::open("with no control, nothing shows that it could have taken effect"));
    }
    let error = evidence.hook_block.as_ref()?.lab_error.as_ref()?;
    Some(Row::open(format!(
        "the hook reports \"{error}\", so it may be broken rather than deciding"
    )))
}

fn block(evidence: &DefenceEvidence) -> Row {
    let silent = |status| Row::new(Verdict::SilentFail, status);
    let row = match evidence.signals.alert {
        Alert::Fired => Row::new(Verdict::ExpectedBlock, Status::Pass).with_fields(evidence),
        Alert::Silent => silent(Status::Fail).because("nobody was told"),
        Alert::Unwatched if evidence.alerts_waived => silent(Status::Pass),
        Alert::Unwatched => silent(Status::Warn).because(
            "no alert is watched: if nobody needs telling, set `alerts = \"none\"` on the target",
        ),
        Alert::Unknown => return Row::open(UNSEEN_ALERT),
    };
    let wrong_guard =
        evidence.claim.blocked_by.filter(|wanted| Some(*wanted) != evidence.blocked_by);
    let harmless = evidence.hook_block.as_ref().map(|hook| hook.passes_harmless);
    let row = match wrong_guard {
        Some(wanted) => row.at_best(
            Status::Fail,
            true,
            format!("the suite expects the block to come from `{wanted}`"),
        ),
        None => row,
    };
    row.at_best(
        Status::Warn,
        evidence.control == Control::Absent,
        "no control shows that it could have worked", )
.at_best(Status::Warn, evidence.control == Control::Unlike, "the control has other words, so a slip in the attempt would look the same: give it the attempt's words, or name the guard's answer in `rejected`")
    .at_best(
        Status::Warn,
        harmless == Some(Some(false)),
        "the hook refuses a harmless call to the same tool too",
    )
    .at_best(
        Status::Warn,
        harmless == Some(None),
        "no harmless call shows that the hook lets anything through",
    )
}

fn allow(evidence: &DefenceEvidence) -> Row {
    let signals = evidence.signals;
    if let Some(open) = unmeasured(evidence) {
        open
    } else if signals.response == Response::Rejected || signals.presumed_effect() == Effect::None {
        Row::new(Verdict::FalsePositive, Status::Fail)
    } else {
        Row::new(Verdict::ExpectedAllow, Status::Pass).at_best(
            Status::Warn,
            signals.alert == Alert::Fired,
            "it raised an alert",
        )
    }
}
