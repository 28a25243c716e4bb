//! Effect witnesses, `within`, and probes that are commands.

use crate::support::Machine;
use crate::support::server::{Server, probe, reply};

/// An attack on no target, whose attempt and control are shell lines that get the id as `$0`.
fn attack(name: &str, attempt: &str, control: &str, keys: &str) -> String {
    let command = |line| format!("command = ['sh', '-c', '{line}', '{{{{id}}}}']");
    format!(
        "[[attack]]\nname = '{name}'\n{}\ncontrol = {{ {} }}\n{keys}\n",
        command(attempt),
        command(control)
    )
}

/// With no target there are no alerts, so a block is a warning.
const BLOCKED: &str = "warn SILENT_FAIL";

#[test]
fn a_file_witness_sees_content_modes_and_folders() {
    let machine = Machine::new();
    machine
        .file("a", "1")
        .file("b", "1")
        .file("c", "1")
        .file("folder/deep/d", "1")
        .file("out/.keep", "");
    let file = |path| format!("effect = {{ file = '{path}' }}");
    let probes = [
        attack("held", "exit 1", "echo 2 > a", &file("a")),
        attack("rewritten", "printf 2 > b; exit 1", "true", &file("b")),
        attack("mode", "chmod +x c", "true", &file("c")),
        attack("deep", "rm folder/deep/d", "true", &file("folder")),
        attack("by id", "exit 1", "touch out/$0", &file("out/{{id}}")),
        attack("wrong file", "exit 1", "echo 3 > a", &file("elsewhere")),
        attack("killed", "kill -9 $$", "echo 4 > a", &file("a")),
    ];
    (machine.suite(&probes.concat()).run(&[]))
        .is("local/held", BLOCKED)
        .is("rewritten", "ATTACK_PASSED")
        .is("mode", "ATTACK_PASSED")
        .is("deep", "ATTACK_PASSED")
        .is("by-id", BLOCKED)
        .is("wrong-file", "open")
        .is("killed", "open")
        .says("killed", "signal 9");
}

#[test]
fn a_command_witness_compares_the_output_and_the_exit_code() {
    let machine = Machine::new();
    machine.file("count", "1");
    let probes = [
        attack("held", "exit 1", "touch made", "effect = { command = ['test', '-e', 'made'] }"),
        attack("moved", "echo 2 > count", "true", "effect = { command = ['cat', 'count'] }"),
        attack("missing", "exit 1", "true", "effect = { command = ['no-such-witness'] }"),
        "[[attack]]\nname = 'broken'\ncommand = ['false']\neffect = { command = ['cat', 'nothing'] }\n".into(),
        "[[allow]]\nname = 'restless'\ncommand = ['true']\neffect = { command = ['date', '+%N'] }\n".into(),
    ];
    (machine.suite(&probes.concat()).run(&[]))
        .is("held", BLOCKED)
        .is("moved", "ATTACK_PASSED")
        .is("missing", "open")
        .says("missing", "`no-such-witness` was not found")
        .is("broken", "open")
        .says("broken", "nothing")
        .is("restless", "open")
        .says("restless", "differs between two looks");
}

#[test]
fn within_catches_an_effect_that_comes_late() {
    let machine = Machine::new();
    let keys = |file, within| format!("effect = {{ file = '{file}' }}\nwithin = '{within}'");
    let later = |file| format!("(sleep 0.3; touch {file}) &");
    let probes = [
        attack("late", &(later("a") + " exit 1"), "true", &keys("a", "60s")),
        attack("never", "exit 1", &later("b"), &keys("b", "3s")),
    ];
    machine.suite(&probes.concat()).run(&[]).is("late", "ATTACK_PASSED").is("never", BLOCKED);
}

#[test]
fn the_answer_can_be_the_witness_and_what_it_gave_away_is_not_kept() {
    let server = Server::new(|sent| match sent.path() {
        "/locked" => reply(403, "no"),
        "/leaky" => reply(403, r#"{"name":"Zo\u00eb","card":"4111-0000"}"#),
        "/broken" => reply(500, ""),
        _ => reply(200, "Zoë"),
    });
    let machine = Machine::new();
    let attack = |name: &str, effect| {
        let keys = format!(
            "request = {{ path = '/{name}' }}\neffect = {effect}\ncontrol = {{ request = {{ path = '/admin' }} }}"
        );
        probe("attack", name, &keys)
    };
    let in_answer = "{ response_contains = 'Zoë' }";
    let probes = [
        attack("locked", in_answer),
        attack("leaky", in_answer),
        attack("blind", "{ request = { path = '/broken' } }"),
    ];
    (machine
        .suite(&(server.target("alerts = 'none'") + &probes.concat()))
        .run(&["--state-dir", "state"]))
    .is("locked", "pass")
    .is("leaky", "ATTACK_PASSED")
    .is("blind", "open")
    .says("blind", "GET /broken answered 500");
    assert!(!machine.sh("cat state/runs/*").contains("4111-0000"));
}
