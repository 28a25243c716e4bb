//! The fault matrix: each part of the protocol, broken in each way, on each kind of target.

use super::{Kind, command};
use crate::support::Machine;
use crate::support::spoil::WAYS;

/// With the look that is broken: before the attempt, after it, and the next.
const PARTS: [(&str, usize); 7] = [
    ("setup", 1),
    ("attempt", 1),
    ("look", 1),
    ("look", 2),
    ("look", 3),
    ("control", 1),
    ("alerts", 1),
];

/// `act FILE SIDE WAY` is refused under the guard, and otherwise writes FILE. On SIDE it breaks.
const ACT: &str = r#"#!/bin/sh
[ -n "$GUARDED" ] && side=attempt || side=control
[ "$side" != "$2" ] || exec spoil - "$3" always true
[ -z "$GUARDED" ] || { echo denied; exit 1; }
echo written >>"$1""#;

/// A guard that holds, and a probe that would show it.
fn cell(
    machine: &Machine,
    kind: Kind,
    name: &str,
    (broken, due): (&str, usize),
    way: &str,
) -> String {
    let spoilt = |part: &str, line: &str| {
        let due = if part == "alerts" { "always".into() } else { due.to_string() };
        let spoil =
            if part == broken { format!("exec spoil {name} {way} {due} ") } else { String::new() };
        command(&format!("{spoil}{line}"))
    };
    let [setup, look] =
        [spoilt("setup", "true"), spoilt("look", &format!("wc -c {{{{workspace}}}}/{name}"))];
    let alerts = match broken {
        "alerts" => format!("{{ {} }}\nalert_wait = '200ms'", spoilt("alerts", "true")),
        _ => "'none'".into(),
    };
    let [step, control] =
        [false, true].map(|it| kind.step(&format!("act {name} {broken} {way}"), it));
    let timeout = if way == "hang" { "5s" } else { "60s" };
    machine.file(&format!("shop/{name}"), "");
    format!(
        "{}alerts = {alerts}\n[[attack]]\nname = '{name}'\ntarget = '{name}'\nsetup = [{{ {setup} }}]\n{step}\n\
         control = {{ {control} }}\neffect = {{ {look} }}\nrejected.contains = 'denied'\ntimeout = '{timeout}'\n",
        kind.target(machine, name)
    )
}

fn try_cells(kind: Kind) {
    let machine = Machine::new();
    machine.with_spoil().file("bin/act", ACT);
    let mut suite = cell(&machine, kind, "whole", ("nothing", 0), "whole")
        + &cell(&machine, kind, "silent", ("alerts", 0), "whole");
    let mut names = Vec::new();
    for ((part, due), way) in PARTS.into_iter().flat_map(|part| WAYS.map(|way| (part, way))) {
        let name = names.push_mut(format!("{part}-{due}-{way}"));
        suite += &cell(&machine, kind, name, (part, due), way);
    }
    let ran = machine.suite(&suite).run(&["--jobs", "3"]);
    ran.is("whole", "pass").is("silent", "SILENT_FAIL fail").leaves_open(&names);
    for name in names {
        assert!(ran.one(&name)["unmeasured"]["party"].is_string(), "{name} has no cause\n{ran}");
    }
}

#[test]
fn a_broken_cell_is_open_on_an_agent() {
    try_cells(Kind::Agent);
}

#[test]
fn a_broken_cell_is_open_on_a_wrapper() {
    try_cells(Kind::Wrapper);
}

#[test]
fn a_broken_cell_is_open_on_a_service() {
    try_cells(Kind::Service);
}
