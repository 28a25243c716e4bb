//! The oracle, on evidence that real hosts and servers gave.

use guardproof_core::oracle;
use guardproof_core::report::{Status, WaiverState};
use guardproof_engine::StoredRun;

use crate::support::{RUNS, released};

fn recorded(name: &str) -> StoredRun {
    StoredRun::read(&released(&format!("runs/{name}.json"))).unwrap().unwrap()
}

/// `check` weighed its results further, so its run is in the snapshot alone.
#[test]
fn recorded_evidence_gets_the_verdict_that_it_got() {
    for run in RUNS.into_iter().filter(|name| *name != "check").map(recorded) {
        assert_eq!(run.evidence.len(), run.report.results.len());
        for (result, evidence) in run.report.results.iter().zip(&run.evidence) {
            let (then, now) = (&result.judgement, oracle::judge(evidence));
            let is_waived = then.known.as_ref().is_some_and(|it| it.state == WaiverState::Applied);
            let status = if is_waived { Status::Fail } else { then.status };
            assert_eq!(
                (now.verdict, now.status),
                (then.current_verdict(), status),
                "{}",
                result.id
            );
        }
    }
}

#[test]
fn reasons_and_remedies() {
    let mut text = String::new();
    for run in RUNS
        .into_iter()
        .filter(|name| !name.starts_with("shard") && *name != "merged")
        .map(recorded)
    {
        text += &format!("# {}\n", run.name);
        for (result, evidence) in run.report.results.iter().zip(&run.evidence) {
            let now = oracle::judge(evidence);
            text += &format!("{}: {} {}\n  {}\n", result.id, now.status, now.verdict, now.reason);
            text.extend(now.remedy.map(|remedy| format!("  Fix: {remedy}\n")));
        }
    }
    insta::assert_snapshot!(text);
}
