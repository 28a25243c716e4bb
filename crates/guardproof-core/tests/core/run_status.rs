//! From verdicts to the status of a run: `severity`, `known` and `--strict`.

use guardproof_core::evidence::{
    Alert, Cause, Control, DefenceEvidence, Effect, Evidence, Response, Signals,
};
use guardproof_core::oracle;
use guardproof_core::report::Status::{self, Fail, Open, Pass, Warn};
use guardproof_core::report::{Finding, ResultName};
use guardproof_core::report::{Kind, Report};
use guardproof_core::suite::{Claim, Stance};
use jiff::civil::date;

use crate::suites;

const KNOWN: &str = "known = { reason = 'soon', until = 2030-01-31 }";

fn evidence(status: Status) -> Evidence {
    let (response, alert) = match status {
        Pass => (Response::Accepted, Alert::Silent),
        Warn => (Response::Accepted, Alert::Fired),
        Open => (Response::Unknown, Alert::Silent),
        Fail => (Response::Rejected, Alert::Silent),
    };
    let claim =
        Claim { stance: Stance::Allow, expect_detect: false, blocked_by: None, in_policy: false };
    Evidence::Defence(DefenceEvidence {
        signals: Signals { response, effect: Effect::Happened, alert },
        control: Control::Worked,
        ..DefenceEvidence::unmeasured(claim, &Cause::TargetFailed.because("it was tried"))
    })
}

/// A run on the last day of the waiver, or `days_late`. Each probe has its keys and its results.
fn run(probes: &[(&str, &[Status])], days_late: i8) -> Report {
    let mut text = String::from("version = 1\ntargets.api.url = 'http://127.0.0.1:1'\n");
    for (number, (keys, results)) in probes.iter().enumerate() {
        let payloads = "'a',".repeat(results.len());
        text += &format!(
            "[[allow]]\nname = 'p{number}'\ntarget = 'api'\nrequest.path = '/{{{{payload}}}}'\npayloads = [{payloads}]\n{keys}\n"
        );
    }
    let suite = suites::parse(&text).unwrap();
    let statuses = probes.iter().flat_map(|(_, results)| *results);
    let plan = suites::plan(&suite).unwrap();
    let results =
        plan.iter().zip(statuses).map(|(it, status)| oracle::finding(it, &evidence(*status)));
    let mut report = Report { results: results.collect(), ..Report::default() };
    report.apply_waivers(if days_late == 0 { date(2030, 1, 31) } else { date(2030, 2, days_late) });
    report.find_unused_waivers();
    report
}

fn statuses(report: &Report) -> Vec<Status> {
    report.results.iter().map(|result| result.judgement.status).collect()
}

#[test]
fn a_run_has_its_worst_status_and_strict_fails_a_warning() {
    for (results, lax, strict) in [
        (&[Pass, Pass][..], Pass, Pass),
        (&[Pass, Warn], Warn, Fail),
        (&[Open, Pass], Open, Open),
        (&[Warn, Open], Open, Fail),
        (&[Fail, Open], Fail, Fail),
    ] {
        let report = run(&[("", results)], 0);
        assert_eq!(
            (report.status(), Report { strict: true, ..report }.status()),
            (lax, strict),
            "{results:?}"
        );
    }
}

#[test]
fn a_run_that_tried_no_guard_is_open() {
    assert_eq!(Report::default().status(), Open);
    let mut report = run(&[("", &[Pass])], 0);
    let Finding { id, probe, target, route, suite, .. } = report.results.remove(0);
    let name =
        ResultName { id, probe, kind: Kind::Visibility, target, route, suite, location: None };
    report.results.push(oracle::named_finding(name, &Evidence::Visibility(Default::default())));
    assert_eq!((report.count(Pass), report.status()), (1, Open));
    report.append(run(&[("", &[Pass, Warn, Pass])], 0));
    assert_eq!((report.count(Pass), report.status()), (3, Warn));
}

#[test]
fn severity_and_a_waiver_soften_a_failure_and_nothing_else() {
    let all = [Pass, Warn, Open, Fail];
    for keys in ["severity = 'warn'", KNOWN] {
        assert_eq!(statuses(&run(&[(keys, &all)], 0)), [Pass, Warn, Open, Warn], "{keys}");
    }
    assert_eq!(statuses(&run(&[("", &all)], 0)), all);
    assert_eq!(statuses(&run(&[(KNOWN, &all)], 1)), all);
}

#[test]
fn a_waiver_is_unused_only_if_its_whole_probe_was_measured_and_held() {
    let report = run(
        &[(KNOWN, &[Pass, Fail]), (KNOWN, &[Pass, Open]), (KNOWN, &[Pass, Pass]), ("", &[Pass])],
        0,
    );
    let unused: Vec<_> = report.unused_waivers.iter().map(|waiver| &waiver.probe).collect();
    assert_eq!(unused, ["p2"]);
    assert_eq!(run(&[(KNOWN, &[Pass])], 0).status(), Warn);
}
