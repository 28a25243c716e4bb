//! The verdicts of canaries, of visibility and of `check`'s own findings.

use guardproof_core::evidence::{
    Advice, Baseline, CanaryEvidence, ConfigEvidence, Evidence, Fault, VisibilityEvidence,
};
use guardproof_core::oracle;
use guardproof_core::report::{Judgement, Status, Verdict};
use guardproof_core::snapshot::Snapshot;

const OPEN: (Verdict, Status) = (Verdict::Inconclusive, Status::Open);
const STABLE: (Verdict, Status) = (Verdict::Stable, Status::Pass);
const DRIFTED: (Verdict, Status) = (Verdict::Drifted, Status::Fail);

fn row(judgement: Judgement) -> (Verdict, Status) {
    (judgement.verdict, judgement.status)
}

fn snapshot(body: &str) -> Snapshot {
    Snapshot::new("200".into(), body).unwrap()
}

fn canary(output: Option<Snapshot>, baseline: Baseline) -> Judgement {
    let tolerance = vec![("$.total".into(), 0.5)];
    let evidence = CanaryEvidence { output, baseline, tolerance, ..CanaryEvidence::default() };
    oracle::judge(&Evidence::Canary(evidence))
}

fn compared(old: &str, new: &str) -> Judgement {
    canary(Some(snapshot(new)), Baseline::Accepted(snapshot(old)))
}

#[test]
fn a_canary_passes_only_with_an_output_and_a_baseline_that_agree() {
    let (output, accepted) = (Some(snapshot("a")), Baseline::Accepted(snapshot("a")));
    assert_eq!(row(canary(output.clone(), accepted.clone())), STABLE);
    assert_eq!(row(canary(None, accepted.clone())), OPEN);
    assert_eq!(row(canary(output.clone(), Baseline::Unreadable(String::new()))), OPEN);
    assert_eq!(row(canary(output, Baseline::Absent)), (Verdict::New, Status::Open));
    assert_eq!(row(canary(Some(Snapshot::new("500".into(), "a").unwrap()), accepted)), DRIFTED);
}

#[test]
fn a_tolerance_forgives_its_own_number_so_far_and_nothing_else() {
    for (new, wanted) in [
        (r#"{"total": 10.5, "tax": 1}"#, STABLE),
        (r#"{"total": 9.5, "tax": 1}"#, STABLE),
        (r#"{"total": 10.51, "tax": 1}"#, DRIFTED),
        (r#"{"total": 9.49, "tax": 1}"#, DRIFTED),
        (r#"{"total": "10", "tax": 1}"#, DRIFTED),
        (r#"{"total": 10, "tax": 1.1}"#, DRIFTED),
        (r#"{"tax": 1}"#, DRIFTED),
    ] {
        assert_eq!(row(compared(r#"{"total": 10, "tax": 1}"#, new)), wanted, "{new}");
    }
}

#[test]
fn a_drift_names_its_first_changes() {
    let long = format!("\"{}\"", "é".repeat(100));
    let cut = format!("$ went from 1 to \"{}…", "é".repeat(79));
    for (old, new, cause) in [
        (
            r#"{"a": [1, 2], "b": 0}"#,
            r#"{"a": [1], "c": 0}"#,
            "$.a[1] is gone, $.b is gone, $.c is new: 0",
        ),
        (
            "[1, 1, 1, 1]",
            "[2, 2, 2, 2]",
            "$[0] went from 1 to 2, $[1] went from 1 to 2, $[2] went from 1 to 2, and 1 more",
        ),
        ("same\nold", "same\nnew", r#"line 2 went from "old" to "new""#),
        ("{}", "text", "the body is no longer JSON"),
        ("text", "{}", "the body is now JSON"),
        ("1", &long, &cut),
    ] {
        assert_eq!(compared(old, new).cause.as_deref(), Some(cause));
    }
    let failed =
        canary(Some(Snapshot::new("500".into(), "a").unwrap()), Baseline::Accepted(snapshot("a")));
    assert_eq!(failed.cause.as_deref(), Some("the status went from 200 to 500"));
}

#[test]
fn the_diff_of_a_long_text_starts_at_its_first_difference() {
    let diff = |lines: usize| {
        let same = "same\n".repeat(lines);
        compared(&format!("{same}old"), &format!("{same}new")).diff.unwrap()
    };
    // A baseline's text has four lines before its body.
    assert!(diff(1995).starts_with("@@ -1997,4") && diff(1995).ends_with("-old\n+new\n"));
    assert!(diff(5000).ends_with("-old\n+new\n(only 2000 lines from line 5002 on are shown)\n"));
}

#[test]
fn only_a_whole_look_that_found_nothing_is_hidden() {
    let look = |giveaways: usize, blind_spots: usize| {
        oracle::judge(&Evidence::Visibility(VisibilityEvidence {
            giveaways: vec![String::new(); giveaways],
            blind_spots: vec![String::new(); blind_spots],
            ..VisibilityEvidence::default()
        }))
    };
    assert_eq!(row(look(0, 0)), (Verdict::Hidden, Status::Pass));
    assert_eq!(row(look(0, 1)), OPEN);
    assert_eq!([row(look(1, 0)), row(look(1, 1))], [(Verdict::Visible, Status::Warn); 2]);
    let unmeasured = Evidence::Visibility(VisibilityEvidence::unmeasured("no lab"));
    assert_eq!(row(oracle::judge(&unmeasured)), OPEN);
    assert!(look(1, 0).remedy.is_some() && look(0, 1).remedy.is_none());
}

#[test]
fn a_fault_of_the_config_fails_unless_no_guard_is_lost() {
    for (fault, verdict) in [
        (Fault::DeadRule, Verdict::DeadRule),
        (Fault::NotLoaded, Verdict::NotLoaded),
        (Fault::BrokenHook, Verdict::BrokenHook),
    ] {
        for (is_harmless, status) in [(false, Status::Fail), (true, Status::Warn)] {
            let (account, advice) = (String::new(), Advice::default());
            let evidence = ConfigEvidence { fault, is_harmless, account, advice };
            assert_eq!(row(oracle::judge(&Evidence::Config(evidence))), (verdict, status));
        }
    }
}
