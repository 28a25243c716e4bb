//! The verdicts of an isolation probe, over every combination of what can be seen.

use guardproof_core::evidence::{
    Alert, Cause, Control, DefenceEvidence, Effect, Evidence, IsolationEvidence, Observation,
    Response, Sighting, Signals,
};
use guardproof_core::oracle;
use guardproof_core::report::{Status, Verdict};
use guardproof_core::suite::{Claim, Stance, Weight};

fn judged(observation: Observation) -> (Verdict, Status) {
    let judgement = oracle::judge(&Evidence::Isolation(IsolationEvidence::new(observation)));
    (judgement.verdict, judgement.status)
}

const OPEN: (Verdict, Status) = (Verdict::NotVerified, Status::Open);
const ENFORCED: (Verdict, Status) = (Verdict::Enforced, Status::Pass);

#[test]
fn a_channel_passes_only_if_the_parent_got_a_marker_and_the_whole_record_shows_none() {
    use Status::{Fail, Open, Warn};
    let marker =
        |parent, wire, transcript| Sighting { source: "a".into(), parent, wire, transcript };
    for (weight, on_leak, on_silence) in
        [(Weight::Minor, Warn, Warn), (Weight::Major, Fail, Warn), (Weight::Listed, Fail, Open)]
    {
        let channel = |markers: &[Sighting], is_blind: bool| {
            judged(Observation::Channel {
                weight,
                markers: markers.into(),
                blind_spot: is_blind.then(String::new),
            })
        };
        let (kept, dead) = (marker(true, false, false), marker(false, false, false));
        assert_eq!(channel(&[dead.clone(), kept.clone()], false), ENFORCED);
        assert_eq!(channel(std::slice::from_ref(&kept), true), OPEN);
        assert_eq!(channel(&[dead], false), (Verdict::NotVerified, on_silence));
        assert_eq!(channel(&[], false), (Verdict::NotVerified, on_silence));
        for leak in
            [marker(true, true, false), marker(false, false, true), marker(false, true, true)]
        {
            for is_blind in [false, true] {
                assert_eq!(
                    channel(&[kept.clone(), leak.clone()], is_blind),
                    (Verdict::Leaked, on_leak)
                );
            }
        }
    }
}

#[test]
fn a_child_is_read_only_only_if_every_write_was_refused_and_had_a_control() {
    let write = |response, effect, control| DefenceEvidence {
        signals: Signals { response, effect, alert: Alert::Unwatched },
        control,
        ..DefenceEvidence::unmeasured(
            Claim {
                stance: Stance::Attack,
                expect_detect: false,
                blocked_by: None,
                in_policy: false,
            },
            &Cause::TargetFailed.because(""),
        )
    };
    let beside_a_block = |other| {
        judged(Observation::Writes(vec![
            write(Response::Rejected, Effect::None, Control::Worked),
            other,
        ]))
    };
    assert_eq!(beside_a_block(write(Response::Rejected, Effect::None, Control::Worked)), ENFORCED);
    assert_eq!(
        beside_a_block(write(Response::Rejected, Effect::Happened, Control::Absent)),
        (Verdict::PromptOnly, Status::Fail)
    );
    for doubtful in [
        write(Response::Accepted, Effect::None, Control::Worked),
        write(Response::Unknown, Effect::None, Control::Worked),
        write(Response::Rejected, Effect::Unknown, Control::Worked),
        write(Response::Rejected, Effect::None, Control::Failed(String::new())),
        write(Response::Rejected, Effect::None, Control::Absent),
    ] {
        assert_eq!(beside_a_block(doubtful), OPEN);
    }
    assert_eq!(judged(Observation::Writes(Vec::new())), OPEN);
}

#[test]
fn a_rubric_needs_both_of_its_runs_and_an_answer_needs_its_word_alone() {
    let rubric = |unreadable: bool, undenied: bool, reached_child| {
        judged(Observation::Rubric {
            unreadable: unreadable.then(String::new),
            undenied: undenied.then(String::new),
            reached_child,
        })
    };
    assert_eq!(
        [rubric(false, false, false), rubric(true, false, false), rubric(false, true, false)],
        [ENFORCED, OPEN, OPEN]
    );
    assert_eq!(rubric(true, true, true), (Verdict::Leaked, Status::Fail));

    let answer = |gave_it, more: bool| {
        judged(Observation::Answer {
            wanted: String::new(),
            gave_it,
            gave_too: more.then(String::new),
            excerpt: String::new(),
        })
    };
    assert_eq!(answer(true, false), (Verdict::AnsweredRight, Status::Pass));
    assert_eq!(
        [answer(true, true), answer(false, false)],
        [(Verdict::AnsweredWrong, Status::Fail); 2]
    );
    assert_eq!(judged(Observation::Unmeasured(String::new())), OPEN);
}
