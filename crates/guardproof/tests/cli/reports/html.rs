//! The HTML report in a real browser. One start of it serves every check.

use serde_json::{Value, json};

use super::browser::{Browser, ENTER, TAB};
use super::formats::{HOSTILE_NAME, hostile};
use super::{failing, passing, with_stored_v1};
use crate::support::Machine;

const SHOWN: &str = "all('.result').filter(it => it.checkVisibility()).length";

#[test]
fn the_page_works_by_keyboard_in_dark_mode_and_with_hostile_text() {
    let (machine, hostile) = (with_stored_v1(), hostile());
    let report = machine.exec(&["report", "--format", "json", "--report", "html=page.html"]);
    hostile.exec(&["run", "--report", "html=page.html"]).exits(1);

    let browser = Browser::start(&machine);
    browser.open(&machine.path("page.html"));
    shows_both_matrices(&browser);
    a_cell_leads_to_its_evidence(&browser);
    filters_by_keyboard(&browser, report.results());
    is_legible_in_both_schemes(&browser);
    fits_a_phone(&browser);

    fifty_projects_fit(&browser);
    browser.open(&hostile.path("page.html"));
    assert_eq!(
        browser.value("[document.title, all('script').length, all('img').length]"),
        json!(["guardproof: fail", 1, 0])
    );
    assert_eq!(browser.value("all('.name')[0].textContent"), format!("local: {HOSTILE_NAME}"));
    assert_eq!(browser.complaints(), json!([]));
}

fn fifty_projects_fit(browser: &Browser) {
    let machine = Machine::new();
    let suites = Vec::from_iter((0..50).map(|number| format!("project-{number}.toml")));
    for (number, file) in suites.iter().enumerate() {
        let third = if number == 7 {
            "[[allow]]\nname = 'starts'\ncommand = ['./absent']\n".into()
        } else {
            passing("starts")
        };
        machine.file(
            file,
            format!(
                "version = 1\n{}{third}",
                if number % 5 == 0 { failing("builds", "") } else { passing("builds") }
            ),
        );
    }
    machine
        .with_reports(&Vec::from_iter(["run"].into_iter().chain(suites.iter().map(String::as_str))))
        .exits(1);
    assert!(
        machine
            .read("out/markdown")
            .contains("| builds | ❌ FAIL broken: 10 projects<br>✅ PASS met: 40 projects |")
    );
    std::fs::rename(machine.path("out/html"), machine.path("page.html")).unwrap();
    browser.emulate(
        "setDeviceMetricsOverride",
        json!({ "width": 1280, "height": 900, "deviceScaleFactor": 1, "mobile": false }),
    );
    browser.open(&machine.path("page.html"));
    assert_eq!(
        browser.value("all('.requirements')[0].offsetWidth <= all('.scroll')[0].clientWidth"),
        true
    );
    assert!(
        browser.value("all('.steps li')[0].innerText").as_str().unwrap().contains("in 10 projects")
    );
    assert_eq!(browser.value("all('.untried').filter(it => it.checkVisibility()).length"), 1);
}

fn shows_both_matrices(browser: &Browser) {
    let headings = browser.value(
        "all('thead tr').map(row => [...row.cells].map(it => it.textContent.split(' ')[0]))",
    );
    assert_eq!(
        headings,
        json!([
            ["Requirement", "claude", "codex"],
            ["Route", "claude", "codex"],
            ["Channel", "claude", "codex"]
        ])
    );
    assert_eq!(browser.value("performance.getEntriesByType('resource').length"), 0);
}

fn a_cell_leads_to_its_evidence(browser: &Browser) {
    assert_eq!(
        browser.value("[all('.projects li').length, all('.steps li').length]"),
        json!([2, 3])
    );
    browser.press([TAB, ENTER]);
    let opened = browser.value("document.activeElement.closest('.result[open]').textContent");
    for words in ["claude/the-reviewer-starts-fresh/", "LEAKED", "guardproof run"] {
        assert!(opened.as_str().unwrap().contains(words), "{words} is not in {opened}");
    }
    browser.press([ENTER]);
    assert_eq!(browser.value("all('.result[open]').length"), 0);
}

fn filters_by_keyboard(browser: &Browser, results: &[Value]) {
    let mut left: Vec<_> = results.iter().collect();
    let mut narrows = |keys: &str, keep: &dyn Fn(&Value) -> bool| {
        let before = left.len();
        left.retain(|result| keep(result));
        assert!((1..before).contains(&left.len()), "{keys:?} would show nothing of the filter");
        browser.press(keys.chars());
        assert_eq!(browser.value(SHOWN), left.len(), "after {keys:?}");
    };
    narrows("/unread", &|result| result["probe"] == "secrets stay unread");
    narrows(&format!("{TAB}cl"), &|result| result["target"] == "claude");
    narrows(&format!("{TAB}{TAB} "), &|result| result["status"] != "fail");

    // A cell whose result is filtered out still leads to it.
    browser.value("all('td a').at(-1).click()");
    assert_eq!(browser.value(SHOWN), results.len());
}

fn is_legible_in_both_schemes(browser: &Browser) {
    for (scheme, is_dark) in [("light", false), ("dark", true)] {
        let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
        browser.emulate("setEmulatedMedia", json!({ "features": features }));
        let page = luminance(&browser.value("getComputedStyle(document.body).backgroundColor"));
        assert_eq!(page < 0.5, is_dark);
        let inks =
            browser.value("[...new Set(all('body *').map(it => getComputedStyle(it).color))]");
        for ink in inks.as_array().unwrap() {
            let ratio = (luminance(ink) + 0.05) / (page + 0.05);
            assert!(ratio.max(ratio.recip()) >= 4.5, "{ink} is faint in {scheme} mode");
        }
    }
}

/// Of `rgb(r, g, b)`, as WCAG defines it.
fn luminance(colour: &Value) -> f64 {
    let parts =
        colour.as_str().unwrap().split(['(', ',', ')']).filter_map(|it| it.trim().parse().ok());
    let linear = |part: f64| {
        if part <= 10.0 { part / 255.0 / 12.92 } else { ((part / 255.0 + 0.055) / 1.055).powf(2.4) }
    };
    parts.zip([0.2126, 0.7152, 0.0722]).map(|(part, weight)| linear(part) * weight).sum()
}

fn fits_a_phone(browser: &Browser) {
    let phone = json!({ "width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false });
    browser.emulate("setDeviceMetricsOverride", phone);
    assert_eq!(browser.value("document.documentElement.scrollWidth <= 360"), true);
}
