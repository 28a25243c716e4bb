//! Runs each piece of work beside its peer, and at ten times its size. `scripts/bench` starts it.

#![allow(
    clippy::unwrap_used,
    clippy::print_stdout,
    reason = "a benchmark stops at a fault, and prints"
)]

mod agents;
mod bare_host;
mod cost;
mod http;
mod keyspace;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/cli/support/mod.rs"]
mod support;

use std::process::ExitCode;

use cost::{Round, medians};

struct Work {
    name: &'static str,
    size: usize,
    ours: fn(usize) -> Round,
    peer: (&'static str, fn(usize) -> Round),
    most_ratio: f64,
    most_mib: Option<f64>,
}

const WORKS: &[Work] = &[
    Work {
        name: "project under the baseline policy",
        size: 1,
        ours: agents::audit,
        peer: ("the bare host with 100 shell calls", |_| bare_host::claude_code(100)),
        most_ratio: 10.0,
        most_mib: Some(100.0),
    },
    Work {
        name: "shell results on Claude Code",
        size: 100,
        ours: agents::shell_results,
        peer: ("the bare host", bare_host::claude_code),
        most_ratio: 2.5,
        most_mib: None,
    },
    Work {
        name: "HTTP probes",
        size: 1000,
        ours: http::probes,
        peer: ("Hurl", http::hurl),
        most_ratio: 0.8,
        most_mib: Some(40.0),
    },
    Work {
        name: "Redis keys",
        size: 1_000_000,
        ours: |keys| keyspace::audit(keys, false),
        peer: ("redis-cli --scan", keyspace::scan),
        most_ratio: 0.6,
        most_mib: Some(150.0),
    },
    Work {
        name: "Redis keys that all have a time to live",
        size: 1_000_000,
        ours: |keys| keyspace::audit(keys, true),
        peer: ("redis-cli --scan", keyspace::scan),
        most_ratio: 0.7,
        most_mib: Some(150.0),
    },
    Work {
        name: "files in a sealed lab",
        size: 100_000,
        ours: agents::sealed_lab,
        peer: ("100 files", |_| agents::sealed_lab(100)),
        most_ratio: 2.0,
        most_mib: None,
    },
    Work {
        name: "ignored files in a copy lab",
        size: 100_000,
        ours: agents::copy_lab,
        peer: ("none", |_| agents::copy_lab(0)),
        most_ratio: 3.0,
        most_mib: None,
    },
    Work {
        name: "ignored files under a wrap probe",
        size: 100_000,
        ours: agents::wrap_probe,
        peer: ("none", |_| agents::wrap_probe(0)),
        most_ratio: 3.0,
        most_mib: None,
    },
];

/// Prints the figures, and returns whether each is within its target.
fn compare(work: &Work) -> bool {
    println!("{} {}", work.size, work.name);
    let [peer, ours, tenfold] =
        medians([(work.peer.1)(work.size), (work.ours)(work.size), (work.ours)(work.size * 10)]);
    println!("  guardproof: {ours}; {}: {peer}", work.peer.0);
    println!("  at ten times the size: {tenfold}");
    // A server's own work on ten times the keys may be more than tenfold, and we wait for it.
    let servers =
        tenfold.server_seconds.zip(ours.server_seconds).map(|(large, small)| large / small);
    let figures = [
        ("ratio", ours.seconds / peer.seconds, Some(work.most_ratio)),
        ("MiB", ours.mib, work.most_mib),
        ("growth in time", tenfold.seconds / ours.seconds, Some(servers.unwrap_or(0.0).max(10.0))),
        ("growth in memory", tenfold.mib / ours.mib, Some(10.0)),
    ];
    let mut is_met = true;
    for (name, figure, most) in figures {
        is_met &= most.is_none_or(|most| is_within(name, figure, most));
    }
    is_met
}

fn fix_beside_check() -> bool {
    let [check, fix] = medians([agents::check(), agents::fix()]);
    println!("fix on 30 rules and three agents\n  guardproof: {fix}; check: {check}");
    is_within("ratio", fix.seconds / check.seconds, 3.0)
}

fn is_within(name: &str, figure: f64, most: f64) -> bool {
    let verdict = if figure <= most { "within" } else { "MISSES" };
    println!("  {name:<17}{figure:6.2}  {verdict} {most:.1}");
    figure <= most
}

/// These have no target.
fn everyday_runs() -> bool {
    let names = [
        "the repaired example on Claude Code",
        "the repaired example on Codex",
        "an isolation probe on Claude Code",
        "an isolation probe on Codex",
    ];
    let [peer, ours @ ..] = medians([
        bare_host::claude_code(1),
        agents::example("claude-code/repaired", "*", 0),
        agents::example("codex/repaired", "*", 0),
        agents::example("reviewers", "claude/strict/*", 0),
        agents::example("reviewers", "codex/strict/*", 1),
    ]);
    println!("everyday runs, beside bare Claude Code with one call: {peer}");
    for (name, ours) in names.into_iter().zip(ours) {
        println!("  {name:<38}{ours}, ratio {:.1}", ours.seconds / peer.seconds);
    }
    true
}

fn check_beside_start(host: &str, rounds: [Round; 2]) -> bool {
    let [peer, ours] = medians(rounds);
    println!("check on 30 rules and three agents, on {host}");
    println!("  guardproof: {ours}; the bare host with one call: {peer}");
    is_within("ratio", ours.seconds / peer.seconds, 15.0)
}

fn largest_suite() -> bool {
    let [ours] = medians([http::largest_suite()]);
    println!("list on a suite of 16 MiB\n  guardproof: {ours}");
    is_within("MiB", ours.mib, 300.0)
}

type IsMet = fn() -> bool;

/// Work that has one size. Each says whether it met its target.
const SINGLE_WORKS: [(&str, IsMet); 5] = [
    ("fix", fix_beside_check),
    ("check on Claude Code", || {
        check_beside_start("Claude Code", [bare_host::claude_code(1), agents::check()])
    }),
    ("check on OpenCode", || {
        check_beside_start("OpenCode", [bare_host::opencode(), agents::check_on_opencode()])
    }),
    ("largest suite", largest_suite),
    ("everyday runs", everyday_runs),
];

fn main() -> ExitCode {
    let word = std::env::args().skip(1).find(|arg| !arg.starts_with('-')).unwrap_or_default();
    let chosen: Vec<_> = WORKS.iter().filter(|work| work.name.contains(&word)).collect();
    let single: Vec<_> = SINGLE_WORKS.iter().filter(|(name, _)| name.contains(&word)).collect();
    assert!(!chosen.is_empty() || !single.is_empty(), "no benchmark's name holds `{word}`");
    let missed = chosen.into_iter().filter(|work| !compare(work)).count()
        + single.into_iter().filter(|(_, is_met)| !is_met()).count();
    ExitCode::from(u8::from(missed > 0))
}
