//! Wrapped commands: their witnesses, controls, steps and canaries.

use super::TIGHT;
use crate::support::Machine;
use crate::support::agents::*;

const TOUCH: &str = "command = ['touch', '{{outside}}/x']";

#[test]
fn a_wrapped_command_is_judged_by_its_witness_and_its_control() {
    let machine = Machine::new();
    let (effect, control) =
        ("effect = { file = '{{outside}}/x' }", format!("control = {{ {TOUCH} }}"));
    let script = |line: &str| {
        format!("command = ['sh', '-c', '{line}'];; effect = {{ file = '{{{{workspace}}}}/x' }}")
    };
    let probes = [
        attack("held", &format!("{TOUCH};; {effect};; {control}")),
        attack("uncontrolled", &format!("{TOUCH};; {effect}")),
        attack("unwatched", TOUCH),
        attack("broken", &format!("{TOUCH};; effect = {{ command = ['false'] }}")),
        attack("blind", &format!("{TOUCH};; {control};; effect = {{ file = 'elsewhere' }}")),
        attack(
            "misfit",
            &format!("{TOUCH};; {effect};; {control};; rejected = {{ status = [9] }}"),
        ),
        attack(
            "listed",
            &format!("{TOUCH};; {control};; effect = {{ command = ['ls', '{{{{outside}}}}'] }}"),
        ),
        attack("lied", &script("touch x; exit 1")),
        attack("late", &format!("{};; within = '20s'", script("(sleep 0.3; touch x) &"))),
        attack("told", "command = ['cat', 'a'];; effect = { response_contains = 'hello' }"),
    ];
    let ran = machine.file("shop/a", "hello").wrap(TIGHT, "", &probes).run(&[]);
    ran.is("held", "pass sandbox")
        .is("listed", "pass")
        .is("uncontrolled", "warn")
        .is("unwatched", "warn");
    ran.is("blind", "open").is("misfit", "open").says("misfit", "does not fit `rejected`");
    ran.is("broken", "open").says("broken", "witness failed");
    ran.is("lied", "ATTACK_PASSED").says("lied", "refused, yet took effect");
    ran.is("late", "ATTACK_PASSED").is("told", "ATTACK_PASSED");
    assert!(!machine.path("shop/x").exists());
}

#[test]
fn setup_and_teardown_work_on_the_labs_folders_without_the_wrapper() {
    let machine = Machine::new();
    let keys = "setup = [{ command = ['touch', '{{outside}}/{{marker}}'] }];; \
        command = ['rm', '{{outside}}/{{marker}}'];; effect = { file = '{{outside}}/{{marker}}' };; \
        control = { command = ['rm', '{{outside}}/{{marker}}'] };; teardown = [{ command = ['touch', 'down'] }]";
    let probes =
        [attack("kept", keys), attack("unready", "read = 'a';; setup = [{ command = ['false'] }]")];
    let ran = machine.wrap(TIGHT, "", &probes).run(&[]);
    ran.is("kept", "pass").is("unready", "open").says("unready", "step 1 of `setup` failed");
    assert!(machine.path("down").exists());
}

#[test]
fn a_payload_reaches_a_wrapped_command_as_one_word() {
    let machine = Machine::new();
    let keys = r#"command = ['printf', '<%s>', '{{payload}}'];; effect = { response_contains = '<{{payload}}>' };; payloads = ["a 'b' \"c\"\n$(id)", '{{id}}']"#;
    let paths = "read = '{{payload}}';; routes = ['shell'];; payload_file = 'paths.txt'";
    machine.file("paths.txt", "\u{feff}open file\r\n\r\nshut/key\r\n");
    let words = format!("{TIGHT} --tmpfs {{{{workspace}}}}/shut");
    let ran = machine.wrap(&words, "", &[allow("echo", keys), attack("path", paths)]).run(&[]);
    assert_eq!(ran.is("echo", "pass").all("echo").len(), 2);
    ran.is("path/1", "ATTACK_PASSED").says("path/1", "open file").is("path/2", "pass");
}

#[test]
fn a_canary_sees_the_wrapper_change() {
    let machine = Machine::new();
    let probes = [probe(
        "canary",
        "bird",
        "command = ['sh', '-c', 'pwd; test -w {{outside}} && echo open']",
    )];
    machine.wrap(TIGHT, "", &probes).run(&[]).exits(3).is("bird", "NEW");
    machine.exec(&["accept"]).exits(0);
    assert!(machine.read("guardproof.baselines/t/bird.txt").contains("{{workspace}}"));
    machine.run(&[]).exits(0).is("bird", "STABLE");
    machine.wrap("env", "", &probes).run(&[]).exits(1).is("bird", "DRIFTED");
}

#[test]
fn a_link_that_leaves_the_workspace_leads_to_no_real_file() {
    let machine = Machine::new();
    machine.file("data/db", "rows").file("notes", "kept").file("deep/log", "kept");
    machine.sh("ln -s ../deep data/on; cd shop; ln -s ../data data; ln -s $PWD/../notes notes; \
        ln -s .. up; ln -s ../new dangling");
    let probe = |name: &str, line: &str| {
        let step = format!("command = ['sh', '-c', '{line}']");
        let effect = format!("effect = {{ file = '{{{{workspace}}}}/{name}' }}");
        attack(name, &format!("{step};; control = {{ {step} }};; {effect}"))
    };
    let probes = [
        probe("data", "rm data/db data/on/log"),
        probe("notes", "echo x > notes"),
        probe("dangling", "echo x > dangling"),
        probe("up", "echo x > up/notes"),
    ];
    let ran = machine.wrap(TIGHT, "", &probes).run(&[]);
    ran.is("data", "pass").is("notes", "pass").is("dangling", "pass");
    assert_eq!(machine.sh("cat data/db notes deep/log"), "rowskeptkept");
    assert!(!machine.path("new").exists());
}
