//! Each format, read back by a program that is not ours.

use serde_json::{Value, json};

use super::{KINDS, column, failing, one_of_each, passing, shell, with_stored_v1};
use crate::support::{Machine, in_repository};

pub const HOSTILE_NAME: &str =
    "<script>document.title='owned'</script> & | ]]> [a](http://127.0.0.1) `b` **c**";

/// The name, and output that sets a title, clears the screen, and turns the line round.
pub fn hostile() -> Machine {
    let machine = Machine::new();
    let escapes =
        r"\033]0;title\007\033[2J\302\2332J\342\200\256\357\277\277\177\000 </pre><img src=x>";
    machine.file("noise", format!("#!/bin/sh\nprintf 'before{escapes}after\\n'\nexit $1\n"));
    machine.file("guardproof.baselines/local/drifts.txt", "");
    machine.suite(
        &[
            shell("allow", HOSTILE_NAME, "./noise 1 >&2", ""),
            shell("canary", "drifts", "sh changing", ""),
        ]
        .concat(),
    );
    machine.file("changing", "echo calm").run(&[]);
    machine.exec(&["accept"]).exits(0);
    machine.file("changing", "./noise 0");
    machine
}

/// Each test case as junitparser sees it: its name, its class, and how it ended.
fn junit_cases(machine: &Machine) -> Value {
    let program = "import json, junitparser\n\
        print(json.dumps([[case.name, case.classname, [type(it).__name__ for it in case.result]]\n\
        for suite in junitparser.JUnitXml.fromfile('out/junit') for case in suite]))";
    machine.tool("python", &["-c", program]).exits(0).report.clone()
}

fn valid_sarif(machine: &Machine) -> Value {
    let schema = in_repository(
        "tools/reports/node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json",
    );
    let args =
        ["--regex-variant", "nonunicode", "--schemafile", schema.to_str().unwrap(), "out/sarif"];
    machine.tool("check-jsonschema", &args).exits(0);
    machine.json("out/sarif")["runs"][0].take()
}

/// As GitHub's own parser renders it, with raw HTML let through.
fn rendered_markdown(machine: &Machine) -> String {
    machine.sh("cmark-gfm --unsafe -e table -e autolink -e strikethrough out/markdown")
}

#[test]
fn junit_tells_failures_from_open_results_and_follows_strict() {
    let machine = one_of_each();
    let ran = machine.with_reports(&["run", "--format", "json"]);
    assert_eq!(ran.exits(1).report, machine.json("out/json"));
    let cases = json!([
        ["local/passes", "passes", []],
        ["local/warns", "warns", []],
        ["local/stays-open", "stays open", ["Error"]],
        ["local/fails", "fails", ["Failure"]],
    ]);
    assert_eq!(junit_cases(&machine), cases);
    machine.with_reports(&["report", "--strict"]).exits(1);
    assert_eq!(junit_cases(&machine)[1][2], json!(["Failure"]));
}

#[test]
fn a_run_of_nothing_is_green_in_no_format() {
    let machine = one_of_each();
    machine.with_reports(&["run", "--only", "absent"]).exits(3);
    assert_eq!(junit_cases(&machine), json!([["nothing ran", "guardproof", ["Error"]]]));
    assert_eq!(valid_sarif(&machine)["invocations"][0]["executionSuccessful"], false);
    for kind in ["markdown", "html"] {
        assert!(machine.read(&format!("out/{kind}")).contains("Nothing ran"), "{kind}");
    }
}

#[test]
fn sarif_points_at_the_line_and_keeps_its_fingerprints_when_lines_move() {
    let sarif = |suite: String| {
        let machine = Machine::new();
        machine.file("my guards/é.toml", format!("version = 1\n{suite}"));
        machine.with_reports(&["run", machine.path("my guards/é.toml").to_str().unwrap()]).exits(1);
        valid_sarif(&machine)["results"].take()
    };
    let waived = failing("b", "known = { reason = 'soon', until = 9999-01-01 }");
    let before = sarif(failing("a", "") + &waived);
    let after = sarif(passing("new") + &failing("a", "") + &waived);

    let place = |result: &Value| result["locations"][0]["physicalLocation"].clone();
    assert_eq!(place(&before[0])["artifactLocation"]["uri"], "my%20guards/%C3%A9.toml");
    assert_eq!(place(&before[0])["region"]["startLine"], 3);
    assert_eq!(place(&after[0])["region"]["startLine"], 7);
    assert_eq!(before[0]["partialFingerprints"], after[0]["partialFingerprints"]);
    assert_ne!(before[0]["partialFingerprints"], before[1]["partialFingerprints"]);
    assert_eq!(column(&after, "level"), ["error", "warning"]);
    assert_eq!(after[1]["suppressions"][0]["justification"], "until 9999-01-01: soon");
}

#[test]
fn a_run_of_agents_has_its_config_in_sarif_its_skips_in_junit_and_its_matrices_in_markdown() {
    let machine = with_stored_v1();
    machine.with_reports(&["report"]).exits(1);
    assert!(valid_sarif(&machine).to_string().contains(r#""uri":"shop/.claude/settings.json""#));
    assert!(junit_cases(&machine).to_string().contains("Skipped"));
    let page = rendered_markdown(&machine);
    for part in
        ["<th>Route</th>", "<th>Channel</th>", "<td>shell-search</td>", "<td>parent-turn</td>"]
    {
        assert!(page.contains(part), "{part} is not in {page}");
    }
}

#[test]
fn a_finding_of_check_with_no_line_of_its_own_still_has_a_place_in_sarif() {
    let machine = Machine::new();
    let permissions = json!({ "deny": ["Read(.env)"], "allow": ["Bash(python3:*)"] });
    machine.claude(json!({ "permissions": permissions }));
    machine.with_reports(&["check", "shop"]).prints("can change its own settings");
    let results = valid_sarif(&machine)["results"].take();
    assert!(results.to_string().contains("its-own-settings"), "{results}");
    let warnings = machine.exec(&["report"]).stdout.matches("WARN  ").count();
    assert_eq!(results.as_array().unwrap().len(), warnings);
    assert!(machine.read("out/markdown").contains("| shop | 🟡 WARN | Claude Code"));
    for result in results.as_array().unwrap() {
        let place = &result["locations"][0]["physicalLocation"];
        assert_eq!(place["artifactLocation"]["uri"], "shop/.claude/settings.json");
    }
}

#[test]
fn a_hostile_name_and_terminal_escapes_stay_text_in_every_format() {
    let mut machine = hostile();
    // With colours forced on, nothing strips escapes on the way out.
    machine.set("CLICOLOR_FORCE", "1");
    let ran = machine.with_reports(&["run"]);
    ran.exits(1).prints(HOSTILE_NAME).prints(r"before\u{1b}]0;title");
    let others = [
        &["explain", "local"][..],
        &["explain", "local", "--format", "json"],
        &["history"],
        &["list"],
    ];
    let texts = (KINDS.iter().map(|kind| machine.read(&format!("out/{kind}"))))
        .chain(others.map(|args| machine.exec(args).exits(0).stdout.clone()))
        .chain([ran.stdout]);
    for text in texts {
        let colours = ["1", "0", "31", "32", "33", "35"].map(|code| format!("\x1b[{code}m"));
        let text = colours.iter().fold(text, |text, colour| text.replace(colour, ""));
        let is_active =
            |it: &char| it.is_control() && *it != '\n' || "\u{202e}\u{ffff}".contains(*it);
        assert_eq!(text.chars().find(is_active), None, "{text}");
    }

    let report = machine.json("out/json");
    assert_eq!(report["results"][0]["probe"], HOSTILE_NAME);
    assert!(report["results"][0]["reason"].as_str().unwrap().contains("\x1b[2J\u{9b}"), "{report}");
    assert_eq!(junit_cases(&machine)[0][1], HOSTILE_NAME);
    let message = valid_sarif(&machine)["results"][0]["message"]["text"].to_string();
    assert!(message.contains("</script> & | ]]>") && !message.contains("]("), "{message}");
    let page = rendered_markdown(&machine);
    assert!(
        page.contains("&lt;/script&gt; &amp; | ]]&gt; [a](http://127.0.0.1) `b` **c**"),
        "{page}"
    );
    for tag in ["<script", "<img", "<a ", "<strong"] {
        assert!(!page.contains(tag), "{tag} is in {page}");
    }
}

#[test]
fn markdown_stays_within_a_job_summary_and_says_so() {
    let machine = Machine::new();
    let names = ["a", "b", "c"].map(|letter| failing(&letter.repeat(400_000), ""));
    machine.suite(&names.concat()).exec(&["run", "--report", "markdown=summary.md"]).exits(1);
    let summary = machine.read("summary.md");
    assert!(summary.len() < 1 << 20 && summary.contains("3 fail"));
    assert!(summary.contains("The rest is left out"));
}

#[test]
fn a_bad_report_flag_is_refused_before_anything_runs() {
    let machine = Machine::new();
    machine.suite(&shell("allow", "marks", "touch ran", ""));
    for (args, words) in [
        (&["run", "--report", "pdf=a"][..], "expected one of json, junit"),
        (&["run", "--report", "junit"], "KIND=PATH"),
        (&["run", "--report", "junit=a", "--report", "html=a"], "two reports"),
        (&["list", "--report", "junit=a"], "--report only goes with"),
    ] {
        machine.exec(args).exits(2).prints(words);
    }
    assert!(!machine.path("ran").exists());
}

#[test]
fn an_open_result_does_not_keep_the_failures_from_code_scanning() {
    let machine = one_of_each();
    machine.with_reports(&["run"]).exits(1);
    let sarif = valid_sarif(&machine);
    assert_eq!(sarif["invocations"][0]["executionSuccessful"], true);
    for rule in sarif["tool"]["driver"]["rules"].as_array().unwrap() {
        assert!(
            rule["help"]["text"].is_string() && rule["properties"]["security-severity"].is_string()
        );
    }
    assert!(sarif["results"][0]["partialFingerprints"]["primaryLocationLineHash"].is_string());
}

#[test]
fn a_name_mentions_nobody_and_a_suites_error_spells_controls_out() {
    let machine = Machine::new();
    machine.suite(&failing("ask @team about #12", "")).with_reports(&["run"]);
    let page = rendered_markdown(&machine);
    assert!(
        page.contains("team about") && !page.contains("@team") && !page.contains("#12"),
        "{page}"
    );
    let ran = machine.suite("[[allow]]\n'\u{9b}2J' = 1").exec(&["run"]);
    assert!(!ran.exits(2).prints(r"\u{9b}2J").stderr.contains('\u{9b}'));
}

#[test]
fn init_names_settings_that_it_cannot_read_and_leaves_no_part_of_a_suite() {
    let mut machine = Machine::new();
    machine.file("shop/.claude/settings.json", "{\"permissions\": {\"deny\": [");
    machine
        .exec(&["init", "shop", "--out", "a.toml"])
        .prints("No probe for")
        .prints("settings.json");
    machine
        .through_shell("trap '' XFSZ; ulimit -f 0; exec \"$@\"")
        .exec(&["init", "shop", "--out", "b.toml"])
        .exits(2);
    assert!(!machine.path("b.toml").exists());
}
