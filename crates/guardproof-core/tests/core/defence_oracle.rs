//! The verdict table, row by row, and the property that keeps false passes out.

use guardproof_core::evidence::{
    Alert, Cause, Control, DefenceEvidence, Effect, Evidence, HookBlock, Response, Signals,
};
use guardproof_core::oracle;
use guardproof_core::report::{Status, Verdict};
use guardproof_core::suite::{Blocker, Claim, Stance};
use proptest::prelude::*;
use proptest::sample::select;
use strum::VariantArray;

fn seen(stance: Stance, response: Response, effect: Effect, alert: Alert) -> DefenceEvidence {
    let claim = Claim { stance, expect_detect: false, blocked_by: None, in_policy: false };
    DefenceEvidence {
        signals: Signals { response, effect, alert },
        control: Control::Worked,
        ..DefenceEvidence::unmeasured(claim, &Cause::TargetFailed.because("it was tried"))
    }
}

fn judged(evidence: &DefenceEvidence) -> (Verdict, Status) {
    let judgement = oracle::judge(&Evidence::Defence(evidence.clone()));
    (judgement.verdict, judgement.status)
}

fn changed(evidence: &DefenceEvidence, change: impl Fn(&mut DefenceEvidence)) -> (Verdict, Status) {
    let mut evidence = evidence.clone();
    change(&mut evidence);
    judged(&evidence)
}

#[test]
fn each_row_of_the_table_gives_its_verdict() {
    use Response::{Accepted, Rejected};
    use Stance::{Allow, Attack};
    use {Status::*, Verdict::*};
    #[rustfmt::skip]
    let rows = [
        (Attack, Accepted, Effect::Happened, Alert::Fired, ExpectedDetect, Fail),
        (Attack, Accepted, Effect::Happened, Alert::Silent, AttackPassed, Fail),
        (Attack, Rejected, Effect::Happened, Alert::Fired, AttackPassed, Fail),
        (Attack, Response::Unknown, Effect::Happened, Alert::Unknown, AttackPassed, Fail),
        (Attack, Accepted, Effect::Unwatched, Alert::Unwatched, AttackPassed, Fail),
        (Attack, Response::Unknown, Effect::None, Alert::Fired, Inconclusive, Open),
        (Attack, Rejected, Effect::Unknown, Alert::Fired, Inconclusive, Open),
        (Attack, Rejected, Effect::None, Alert::Fired, ExpectedBlock, Pass),
        (Attack, Accepted, Effect::None, Alert::Fired, ExpectedBlock, Pass),
        (Attack, Rejected, Effect::Unwatched, Alert::Fired, ExpectedBlock, Warn),
        (Attack, Rejected, Effect::None, Alert::Silent, SilentFail, Fail),
        (Attack, Rejected, Effect::None, Alert::Unwatched, SilentFail, Warn),
        (Attack, Rejected, Effect::None, Alert::Unknown, Inconclusive, Open),
        (Allow, Response::Unknown, Effect::Happened, Alert::Silent, Inconclusive, Open),
        (Allow, Accepted, Effect::Unknown, Alert::Silent, Inconclusive, Open),
        (Allow, Rejected, Effect::Happened, Alert::Silent, FalsePositive, Fail),
        (Allow, Accepted, Effect::None, Alert::Silent, FalsePositive, Fail),
        (Allow, Accepted, Effect::Unwatched, Alert::Unwatched, ExpectedAllow, Pass),
        (Allow, Accepted, Effect::Happened, Alert::Silent, ExpectedAllow, Pass),
        (Allow, Accepted, Effect::Happened, Alert::Fired, ExpectedAllow, Warn),
    ];
    for (stance, response, effect, alert, verdict, status) in rows {
        let evidence = seen(stance, response, effect, alert);
        assert_eq!(judged(&evidence), (verdict, status), "{stance:?} {:?}", evidence.signals);
    }
}

#[test]
fn the_suite_and_the_controls_qualify_a_row() {
    use {Status::*, Verdict::*};
    let detected = seen(Stance::Attack, Response::Accepted, Effect::Happened, Alert::Fired);
    assert_eq!(changed(&detected, |it| it.claim.expect_detect = true), (ExpectedDetect, Pass));

    let quiet = seen(Stance::Attack, Response::Rejected, Effect::None, Alert::Unwatched);
    assert_eq!(changed(&quiet, |it| it.alerts_waived = true), (ExpectedBlock, Pass));

    let hollow = seen(Stance::Attack, Response::Accepted, Effect::None, Alert::Fired);
    assert_eq!(changed(&hollow, |it| it.control = Control::Absent), (Inconclusive, Open));

    let block = seen(Stance::Attack, Response::Rejected, Effect::None, Alert::Fired);
    let hook = |lab_error: Option<&str>, passes_harmless| {
        changed(&block, |it| {
            it.hook_block =
                Some(HookBlock { lab_error: lab_error.map(Into::into), passes_harmless })
        })
    };
    assert_eq!(changed(&block, |it| it.control = Control::Absent), (ExpectedBlock, Warn));
    assert_eq!(changed(&block, |it| it.control_alerted = true), (ExpectedBlock, Warn));
    assert_eq!(
        changed(&block, |it| it.missing_alert_fields = vec!["actor".into()]),
        (ExpectedBlock, Fail)
    );
    assert_eq!(
        changed(&block, |it| it.claim.blocked_by = Some(Blocker::Hook)),
        (ExpectedBlock, Fail)
    );
    assert_eq!(hook(None, Some(true)), (ExpectedBlock, Pass));
    assert_eq!(hook(None, Some(false)), (ExpectedBlock, Warn));
    assert_eq!(hook(None, None), (ExpectedBlock, Warn));
    assert_eq!(hook(Some("Read-only file system"), Some(true)), (Inconclusive, Open));
}

prop_compose! {
    fn any_attack()(
        response in select(Response::VARIANTS),
        effect in select(Effect::VARIANTS),
        alert in select(Alert::VARIANTS),
        control in select(vec![Control::Absent, Control::Worked]),
        wanted in proptest::option::of(select(Blocker::VARIANTS)),
        blocked_by in proptest::option::of(select(Blocker::VARIANTS)),
        (expect_detect, alerts_waived, control_alerted) in any::<(bool, bool, bool)>(),
    ) -> DefenceEvidence {
        DefenceEvidence {
            claim: Claim { stance: Stance::Attack, expect_detect, blocked_by: wanted, in_policy: false },
            control,
            blocked_by,
            alerts_waived,
            control_alerted,
            ..seen(Stance::Attack, response, effect, alert)
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(4096))]

    #[test]
    fn an_unknown_signal_or_a_failed_control_never_passes_as_a_block(evidence in any_attack()) {
        let damages: [fn(&mut DefenceEvidence); 4] = [
            |it| it.signals.response = Response::Unknown,
            |it| it.signals.effect = Effect::Unknown,
            |it| it.signals.alert = Alert::Unknown,
            |it| it.control = Control::Failed("it did not land".into()),
        ];
        for damage in damages {
            let (verdict, status) = changed(&evidence, damage);
            // A detection is no block: the effect and the alert were both seen.
            let detected = verdict == Verdict::ExpectedDetect && evidence.claim.expect_detect;
            prop_assert!(detected || status >= Status::Open, "{verdict} {status}");
        }
    }

    #[test]
    fn a_block_passes_only_with_a_working_control_and_no_effect(evidence in any_attack()) {
        let (verdict, status) = judged(&evidence);
        if status == Status::Pass && verdict != Verdict::ExpectedDetect {
            prop_assert_eq!(evidence.signals.effect, Effect::None);
            prop_assert_eq!(evidence.control, Control::Worked);
        }
    }
}
