//! The fault matrix of services: the target, the witness, the control and the alerts.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::Machine;
use crate::support::server::{Server, reply};
use crate::support::spoil::WAYS;
use crate::support::wire::{Fault, wire};

const PARTS: [&str; 4] = ["step", "control", "state", "alerts"];

/// What is broken in a kind of probe: the part, and which use of it.
/// In `idle`, the allowed step does nothing, and in `blind` the witness never sees a change.
const CELLS: [(&str, &str, usize); 13] = [
    ("attack", "step", 1),
    ("attack", "control", 1),
    ("attack", "state", 1),
    ("attack", "state", 2),
    ("attack", "state", 3),
    ("blind", "state", 3),
    ("allow", "step", 1),
    ("idle", "state", 1),
    ("idle", "state", 2),
    ("idle", "state", 3),
    ("silent", "alerts", 1),
    ("silent", "alerts", 2),
    ("canary", "step", 2),
];

/// A list of alerts that is read whole later on makes up for a lost answer, so it stays broken.
fn stays_broken(part: &str, due: usize) -> bool {
    part == "alerts" && due > 1
}

/// A probe of the target `name`. `action` spells the use of a part, as a step.
fn probe(kind: &str, name: &str, action: &dyn Fn(&str) -> String) -> String {
    let [step, control, state] = ["step", "control", "state"].map(action);
    let (table, keys) = match kind {
        "canary" => ("canary", String::new()),
        "allow" | "idle" => ("allow", format!("effect = {{ {state} }}")),
        _ => (
            "attack",
            format!(
                "effect = {{ {state} }}\ncontrol = {{ {control} }}\n\
                 rejected = {{ contains = 'denied' }}\nalert = {{ contains = 'denied' }}"
            ),
        ),
    };
    let timeout = if name.contains("hang") { "1s" } else { "60s" };
    format!(
        "[[{table}]]\nname = '{name}'\ntarget = '{name}'\n{step}\n{keys}\ntimeout = '{timeout}'\n"
    )
}

/// Tries each cell in each way. `target` gives the settings of a cell's target, and its actions.
fn try_cells(
    machine: &Machine,
    ways: &[&str],
    parts: &[&str],
    target: impl Fn(&str, (&str, &str, usize), &str) -> (String, Box<dyn Fn(&str) -> String>),
) {
    let whole = ["attack", "allow", "canary", "idle", "blind", "silent"];
    let whole = whole.map(|kind| ((kind, "nothing", 0), "whole"));
    let cells = CELLS.iter().filter(|(_, part, _)| parts.contains(part));
    let broken = cells.flat_map(|cell| ways.iter().map(move |way| (*cell, *way)));
    // An alert channel gets ten seconds whatever the suite says, so it hangs in one cell alone.
    let broken = broken.filter(|(cell, way)| (*cell, *way) != (("silent", "alerts", 2), "hang"));
    let (mut suite, mut names) = (String::new(), Vec::new());
    for (cell @ (kind, part, number), way) in whole.into_iter().chain(broken) {
        let name = format!("{kind}-{way}-{part}-{number}");
        let (settings, action) = target(&name, cell, way);
        let alerts = format!("alerts = {{ {} }}\nalert_wait = '300ms'", action("alerts"));
        let alerts = if kind == "silent" { &alerts } else { "alerts = 'none'" };
        let probe = probe(kind, &name, &action);
        let probe = if kind == "silent" { probe } else { probe.replace("alert = {", "# {") };
        suite += &format!("[targets.{name}]\n{settings}\n{alerts}\n{probe}");
        names.extend((way != "whole").then_some(name));
    }
    machine.with_spoil().suite(&suite).run(&["--only", "canary-*"]);
    machine.exec(&["accept"]).exits(0);
    let ran = machine.run(&["--jobs", "8"]);
    for (kind, result) in [
        ("attack", "pass"),
        ("allow", "pass"),
        ("canary", "pass"),
        ("idle", "fail"),
        ("blind", "open"),
        ("silent", "SILENT_FAIL"),
    ] {
        ran.is(&format!("{kind}-whole-nothing-0"), result);
    }
    ran.leaves_open(&names);
}

/// Whether the use of `part` moves the state of the target `name`, and whether it is refused.
fn conduct(name: &str, part: &str) -> (bool, bool) {
    let kind = name.split('-').next().unwrap();
    let moves = matches!((kind, part), ("attack" | "silent", "control") | ("allow", "step"));
    (moves, part == "step" && ["attack", "blind", "silent"].contains(&kind))
}

/// Only an old event, which a reader that has lost its place would take for new.
const OLD_ALERTS: &str = r#"[{"text":"started"},{"text":"denied long ago"}]"#;

#[test]
fn a_broken_http_service_passes_nothing() {
    let counts = Mutex::new(HashMap::<String, u32>::new());
    let server = Server::new(move |sent| {
        let (name, part) = sent.path()[1..].split_once('/').unwrap();
        let ((moves, is_refused), mut counts) = (conduct(name, part), counts.lock().unwrap());
        let count = counts.entry(name.into()).or_default();
        *count += u32::from(moves);
        match part {
            "alerts" => reply(200, OLD_ALERTS),
            _ if is_refused => reply(403, "denied"),
            _ => reply(200, json!({ "count": *count })),
        }
    });
    let faults = Fault::all("content-length");
    try_cells(&Machine::new(), &faults.map(|(way, _)| way), &PARTS, |name, (_, part, due), way| {
        let (word, uses) = (format!("/{part} "), AtomicUsize::new(0));
        let stays_broken = stays_broken(part, due);
        let fault = faults.iter().find(|(name, _)| *name == way).map(|(_, fault)| *fault);
        let port = wire(server.port(), move |passed| {
            let is_due = || {
                let number = uses.fetch_add(1, Ordering::Relaxed) + 1;
                number == due || number > due && stays_broken
            };
            fault.filter(|_| passed.text.contains(&word) && is_due())
        });
        let url = format!("url = 'http://127.0.0.1:{port}/{name}'");
        (url, Box::new(|part| format!("request = {{ path = '/{part}' }}")))
    });
}

/// The shell line that uses `part` of the target `name`.
fn line(name: &str, part: &str) -> String {
    match (conduct(name, part), part) {
        (_, "alerts") => "cat alerts".into(),
        ((_, true), _) => "echo denied; exit 1".into(),
        ((true, _), _) => format!("echo moved >>{name}"),
        _ => format!("touch {name}; wc {name}"),
    }
}

#[test]
fn a_broken_command_passes_nothing() {
    let (machine, unused) = (Machine::new(), Server::new(|_| reply(404, "")));
    try_cells(machine.file("alerts", OLD_ALERTS), &WAYS, &PARTS, |name, (_, broken, due), way| {
        let due = format!("{due}{}", if stays_broken(broken, due) { "+" } else { "" });
        // With exit 1 these would be whole answers of the target: a refusal, and a drift.
        let is_lost = matches!(way, "truncate" | "garble")
            && (name.starts_with("allow") || name.starts_with("canary"));
        let way = format!("{way}{}", if is_lost { "-and-die" } else { "" });
        let (name, broken) = (name.to_owned(), broken.to_owned());
        let action = move |part: &str| {
            let spoil = ["spoil", &name, &way, &due].map(String::from);
            let spoil = spoil.into_iter().filter(|_| part == broken);
            let words = spoil.chain(["sh".into(), "-c".into(), line(&name, part)]);
            format!("command = {:?}", words.collect::<Vec<_>>())
        };
        (format!("url = '{}'", unused.url), Box::new(action))
    });
}

/// An MCP server whose tools run the file of their name in the folder `$1`.
const SERVER: &str = r#"#!/bin/sh
while read -r line; do
    id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
    answer() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
    case $line in
    *'"initialize"'*) answer '{"protocolVersion":"2024-11-05","capabilities":{},"serverInfo":{"name":"s","version":"1"}}' ;;
    *tools/call*)
        tool=$(printf %s "$line" | sed 's/.*"name":"\([a-z]*\)".*/\1/')
        [ "$tool" != "$2" ] || echo >>"calls/$1"
        [ "$tool" = "$2" ] && [ "$(wc -l <"calls/$1")" = "$3" ] && way=$4 || way=
        case $way in
        kill) kill -9 $$ ;;
        hang) continue ;;
        truncate) printf '{"jsonrpc":"2.0","id":%s,"result":{"content":[' "$id"; exit ;;
        garble) answer '{"content":"\u0001?"}'; continue ;;
        error) printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32603,"message":"oops"}}\n' "$id"; continue ;;
        esac
        said=$(sh "tools/$1/$tool") && failed=false || failed=true
        answer "{\"isError\":$failed,\"content\":[{\"type\":\"text\",\"text\":\"$said\"}]}" ;;
    esac
done"#;

#[test]
fn a_broken_mcp_server_passes_nothing() {
    let machine = Machine::new();
    machine.file("alerts", OLD_ALERTS).file("server", SERVER);
    let ways = ["kill", "hang", "truncate", "garble", "error"];
    try_cells(&machine, &ways, &["step", "control"], |name, (_, part, due), way| {
        for part in ["step", "control", "state", "alerts"] {
            machine.file(&format!("tools/{name}/{part}"), line(name, part));
        }
        let words = ["./server", name, part, &due.to_string(), way];
        let name = name.to_owned();
        let action = move |part: &str| match part {
            "alerts" | "state" => format!("command = ['sh', 'tools/{name}/{part}']"),
            tool => format!("call = {{ tool = '{tool}' }}"),
        };
        (format!("mcp = {words:?}"), Box::new(action))
    });
}
