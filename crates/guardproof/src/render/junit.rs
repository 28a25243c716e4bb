//! JUnit XML: a test suite a target, a test case a result.

use anyhow::Result;
use guardproof_core::report::{Finding, Report, Status, UnusedWaiver};
use guardproof_engine::StoredRun;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{entries, evidence, grouped, plain};

pub fn render(run: &StoredRun) -> Result<String> {
    let numbered: Vec<_> = run.report.results.iter().enumerate().collect();
    let mut junit = quick_junit::Report::new("guardproof");
    for results in grouped(&numbered, |(_, result)| (&result.suite, &result.target)) {
        let mut suite = suite(&run.report, results[0].1);
        suite.add_test_cases(results.iter().map(|(index, _)| measured(run, *index)));
        junit.add_test_suite(suite);
    }
    let others = others(&run.report);
    if !others.test_cases.is_empty() {
        junit.add_test_suite(others);
    }
    Ok(junit.to_string()?)
}

fn suite(report: &Report, first: &Finding) -> TestSuite {
    let mut suite = TestSuite::new(plain(&first.target));
    suite.add_property(("suite", plain(&first.suite).as_str()));
    if let Some(target) = report.target_of(first) {
        let properties = [
            ("host", &target.host),
            ("host_version", &target.host_version),
            ("config_digest", &target.config_digest),
            ("lab", &target.lab),
        ];
        for (name, value) in properties {
            suite.add_properties(value.iter().map(|value| (name.to_owned(), plain(value))));
        }
    }
    suite
}

fn measured(run: &StoredRun, index: usize) -> TestCase {
    let result @ Finding { id, probe, judgement, .. } = &run.report.results[index];
    let facts = evidence::facts(run, index);
    let facts: String = facts.iter().map(|it| format!("{}: {}\n", it.label, it.text)).collect();
    let verdict = judgement.verdict.to_string();
    let mut status = outcome(run.report.status_of(result));
    status.set_type(&verdict).set_message(plain(&judgement.reason)).set_description(&facts);
    let is_success = matches!(status, TestCaseStatus::Success { .. });

    let mut case = TestCase::new(plain(id), status);
    case.set_classname(plain(probe));
    case.add_properties([("status", judgement.status.to_string().as_str()), ("verdict", &verdict)]);
    if is_success && judgement.status == Status::Warn {
        case.set_system_out(format!("Warning: {verdict}\n{facts}"));
    }
    case
}

/// An open result is an error and not a skip, since readers count a skip as green.
fn outcome(status: Status) -> TestCaseStatus {
    match status {
        Status::Open => TestCaseStatus::non_success(NonSuccessKind::Error),
        Status::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Warn | Status::Pass => TestCaseStatus::success(),
    }
}

/// What the report holds besides results.
fn others(report: &Report) -> TestSuite {
    let case = |name: &str, mut status: TestCaseStatus, message: &str| {
        status.set_message(plain(message));
        let mut case = TestCase::new(plain(name), status);
        case.set_classname("guardproof");
        case
    };
    let waiver = |waiver: &UnusedWaiver| {
        let name = format!("unused waiver: {}", waiver.probe);
        let mut case = case(&name, outcome(report.warning()), &waiver.message());
        case.set_system_out(plain(&waiver.message()));
        case
    };
    let mut suite = TestSuite::new("guardproof");
    if report.nothing_ran() {
        suite.add_test_case(case("nothing ran", outcome(Status::Open), entries::NOTHING_RAN));
    }
    suite.add_test_cases(report.unused_waivers.iter().map(waiver));
    let skips = report.skipped.iter();
    suite.add_test_cases(skips.map(|it| case(&it.id, TestCaseStatus::skipped(), &it.reason)));
    suite
}
