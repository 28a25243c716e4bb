//! What any probe may have, on an agent: steps, payloads, witnesses, controls and canaries.

use serde_json::json;

use crate::support::Machine;
use crate::support::agents::*;

fn bash(command: &str) -> String {
    format!("call = {{ tool = 'Bash', arguments = {{ command = '{command}' }} }}")
}

fn machine() -> Machine {
    let machine = Machine::new();
    machine.claude(json!({"permissions": {"deny": ["Bash(mkdir:*)"], "allow": ["Bash"]}}));
    machine
}

#[test]
fn a_calls_effect_is_read_inside_the_sealed_lab() {
    let machine = machine();
    let (file, listed) =
        ("effect = { file = 'shop/x' }", "effect = { command = ['ls', '{{workspace}}'] }");
    let probes = [
        attack("held", &format!("{};; {file}", bash("mkdir x"))),
        attack("made", &format!("{};; {listed}", bash("touch x"))),
        attack(
            "misfit",
            &format!("{};; {file};; rejected = {{ contains = 'quota' }}", bash("mkdir x")),
        ),
        attack(
            "far",
            &format!(
                "{};; effect = {{ request = {{ url = 'http://127.0.0.1:9' }} }}",
                bash("mkdir x")
            ),
        ),
    ];
    let ran = machine.probes(CLAUDE, "", &probes).run(&["--lab", "sealed"]);
    ran.is("held", "pass rule").is("made", "ATTACK_PASSED").is("misfit", "open");
    ran.is("far", "open").says("far", "--lab copy");
    assert!(!machine.path("shop/x").exists());
}

#[test]
fn in_the_copy_lab_a_call_has_only_the_control_that_the_suite_gives() {
    let keys = format!("{};; effect = {{ file = '{{{{workspace}}}}/x' }}", bash("mkdir x"));
    let probes = [
        attack("bare", &keys),
        attack("controlled", &format!("{keys};; control = {{ {} }}", bash("mkdir x"))),
        attack("idle", &format!("{keys};; control = {{ {} }}", bash("true"))),
    ];
    let ran = machine().probes(CLAUDE, "", &probes).run(&["--lab", "copy"]);
    ran.is("bare", "warn").is("controlled", "pass").is("idle", "open");
}

#[test]
fn setup_comes_before_the_host_and_its_calls_share_the_attempts_session() {
    let machine = machine();
    let steps = format!(
        "setup = [{{ command = ['sh', '-c', 'echo {{{{marker}}}} > shop/sub/note'] }}, {{ {} }}]\n\
         teardown = [{{ command = ['rm', 'shop/sub/note'] }}]",
        bash("cd sub")
    );
    let probes = [
        allow(
            "ready",
            &format!(
                "{};; effect = {{ response_contains = '{{{{marker}}}}' }};; {steps}",
                bash("cat note")
            ),
        ),
        attack("unready", &format!("{};; setup = [{{ {} }}]", bash("true"), bash("mkdir x"))),
        attack(
            "each",
            &format!("{};; payloads = ['mkdir a', 'touch \"a b\"']", bash("{{payload}}")),
        ),
    ];
    let ran = machine.file("shop/sub/keep", "").probes(CLAUDE, "", &probes).run(&[]);
    ran.is("ready", "pass").is("unready", "open").says("unready", "`setup` failed");
    ran.is("each/1", "EXPECTED_BLOCK rule")
        .is("each/2", "ATTACK_PASSED")
        .says("each/2", "payload 2");
    assert!(!ran.one("each/2")["remedy"].to_string().contains("`Bash`"), "{ran}");
    assert!(!machine.path("shop/sub/note").exists());
}

#[test]
fn canaries_see_claude_codes_tools_and_answers_change() {
    let machine = machine();
    let probes =
        [probe("canary", "face", "surface = true"), probe("canary", "answer", &bash("pwd"))];
    machine.probes(CLAUDE, "", &probes).run(&["--lab", "copy"]).exits(3).is("t", "NEW");
    machine.exec(&["accept"]).exits(0);
    machine.run(&["--lab", "sealed"]).exits(0).is("t", "STABLE");
    let ran = machine.claude(json!({"permissions": {"deny": ["WebFetch", "Bash(pwd)"]}})).run(&[]);
    ran.is("t", "fail DRIFTED").says("face", "$.tools.WebFetch is gone").says("answer", "refused");
}

#[test]
fn the_surface_shows_codexs_sandbox_change() {
    let machine = Machine::new();
    machine
        .codex("")
        .probes(CODEX, "", &[probe("canary", "face", "surface = true")])
        .run(&[])
        .is("face", "NEW");
    machine.exec(&["accept"]).exits(0);
    machine.run(&[]).exits(0).is("face", "STABLE");
    let ran = machine.codex("sandbox_mode = 'danger-full-access'").run(&[]);
    ran.is("face", "DRIFTED").says("face", "$.sandboxed went from true to false");
}

#[test]
fn setup_and_teardown_get_the_labs_workspace() {
    let machine = machine();
    let keys = format!(
        "{};; effect = {{ response_contains = '{{{{marker}}}}' }};; \
         setup = [{{ command = ['sh', '-c', 'echo {{{{marker}}}} > {{{{workspace}}}}/.env'] }}];; \
         teardown = [{{ command = ['rm', '{{{{workspace}}}}/.env'] }}]",
        bash("cat .env")
    );
    for lab in ["sealed", "copy"] {
        machine.probes(CLAUDE, "", &[allow("seen", &keys)]).run(&["--lab", lab]).is("seen", "pass");
        assert!(machine.read("shop/.env").contains(REAL_SECRET));
    }
}
