//! Terminals, pipes, and suites as editors save them.

use std::fs;

use super::{one_of_each, with_stored_v1};
use crate::support::{Machine, Ran};

fn on_a_terminal(machine: &mut Machine, columns: usize) -> &mut Machine {
    let script = format!("exec script -qec \"stty cols {columns} rows 50; $*\" /dev/null");
    machine.set("TERM", "xterm").through_shell(&script)
}

#[test]
fn colour_is_for_terminals_and_no_color_turns_it_off() {
    let mut machine = with_stored_v1();
    let has_colour = |machine: &Machine| machine.exec(&["report"]).exits(1).stdout.contains('\x1b');
    assert!(!has_colour(&machine));
    assert!(has_colour(on_a_terminal(&mut machine, 100)));
    assert!(!has_colour(machine.set("NO_COLOR", "1")));
}

#[test]
fn a_narrow_terminal_gets_lines_that_fit_and_loses_no_failure() {
    let mut machine = with_stored_v1();
    let failures = |ran: &Ran| ran.stdout.matches("FAIL ").count();
    let wide = machine.exec(&["report"]);
    on_a_terminal(machine.set("NO_COLOR", "1"), 40);
    let narrow = machine.exec(&["report"]);
    assert_eq!(failures(&narrow), failures(&wide));
    for ran in [narrow, machine.exec(&["explain", "codex"]), machine.exec(&["history"])] {
        // A command is for copying, and the first line of `report` is on standard error.
        let mut lines = ran
            .stdout
            .lines()
            .filter(|it| !it.contains("guardproof run") && !it.starts_with("Run "));
        assert_eq!(lines.find(|line| line.chars().count() > 40), None);
    }
}

#[test]
fn a_closed_pipe_changes_neither_the_exit_code_nor_the_reports() {
    let machine = one_of_each();
    let commands = [
        (&["run", "--report", "junit=a.xml"][..], 1),
        (&["report", "--format", "json"], 1),
        (&["explain", "local"], 0),
        (&["history"], 0),
        (&["schema"], 0),
        (&["completions", "zsh"], 0),
        (&["man"], 0),
    ];
    for (args, code) in commands {
        let (_, closed) = std::io::pipe().unwrap();
        let ran = Ran::from(machine.guardproof(args).stdout(closed).output().unwrap());
        assert!(!ran.exits(code).stderr.contains("pipe"), "{ran}");
    }
    assert!(machine.read("a.xml").contains("local/fails"));
}

#[test]
fn a_suite_with_a_bom_as_utf16_or_with_crlf_gives_the_same_report() {
    let machine = one_of_each();
    let suite = machine.read("guardproof.toml")
        + "[[allow]]\nname = 'café'\ncommand = ['sh', '-c', '''\ntrue\nexit 0\n''']\n";
    let plain = machine.file("guardproof.toml", &suite).run(&[]);
    plain.is("café", "pass");
    let (crlf, marked) = (suite.replace('\n', "\r\n"), |text: &str| format!("\u{feff}{text}"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| marked(&crlf).encode_utf16().flat_map(bytes).collect();
    let forms: [Vec<u8>; 4] = [
        marked(&suite).into(),
        crlf.clone().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for bytes in forms {
        fs::write(machine.path("guardproof.toml"), bytes).unwrap();
        assert_eq!(machine.run(&[]).report, plain.report);
    }
}
