//! Runs every example suite many times with the processor busy, and fails if a verdict ever differs.
//! `scripts/steadiness` starts it.

#![allow(
    clippy::unwrap_used,
    clippy::print_stdout,
    reason = "a benchmark stops at a fault, and prints"
)]

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/cli/support/mod.rs"]
mod support;

use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use support::daemon::Daemon;
use support::{Machine, Ran, in_repository, program, search_path};

const SUITES: [&str; 10] = [
    "claude-code/leaky",
    "claude-code/repaired",
    "codex/leaky",
    "codex/repaired",
    "custom-agent",
    "reviewers",
    "sandbox",
    "service",
    "service/sessions.toml",
    "service/sessions-redis.toml",
];

fn run(suite: &str) -> Ran {
    let mut machine = Machine::new();
    machine.sh(&format!("cp -Rp {:?} .", in_repository("examples")));
    machine.with_example_service("examples");
    let redis = suite.contains("redis").then(|| {
        Daemon::start("Ready to accept connections", |port| {
            let mut command = machine.command(program("redis-server"));
            command.args(["--save", "", "--bind", "127.0.0.1", "--port", &port.to_string()]);
            command
        })
    });
    if let Some(redis) = &redis {
        machine.set("REDIS_URL", format!("redis://127.0.0.1:{}", redis.port));
    }
    if suite == "custom-agent" {
        let path = [in_repository("tools/antigravity/.venv/bin")].into_iter().chain(search_path());
        machine.set("PATH", std::env::join_paths(path).unwrap());
    }
    machine.run(&[&format!("examples/{suite}")])
}

fn verdicts(ran: &Ran) -> Vec<String> {
    let fields = ["id", "verdict", "status", "blocked_by"];
    ran.results().iter().map(|it| fields.map(|key| it[key].to_string()).join(" ")).collect()
}

/// The processor's idle ticks, and all of its ticks.
fn ticks() -> [f64; 2] {
    let stat = std::fs::read_to_string("/proc/stat").unwrap();
    let ticks: Vec<f64> = stat.split_whitespace().skip(1).take(8).flat_map(str::parse).collect();
    [ticks[3] + ticks[4], ticks.iter().sum()]
}

fn main() -> ExitCode {
    let rounds = std::env::args().find_map(|arg| arg.parse().ok()).unwrap_or(50);
    let wanted = SUITES.map(|suite| {
        let ran = run(suite);
        assert!(matches!(ran.code, Some(0 | 1)), "{suite} does not work alone\n{ran}");
        verdicts(&ran)
    });
    let (next, differed, before) = (AtomicUsize::new(0), AtomicUsize::new(0), ticks());
    let work = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for at in turns.take_while(|turn| *turn < rounds * SUITES.len()).map(|it| it % SUITES.len())
        {
            let ran = run(SUITES[at]);
            if verdicts(&ran) != wanted[at] {
                differed.fetch_add(1, Ordering::Relaxed);
                println!("{} differed:\n{ran}", SUITES[at]);
            }
        }
    };
    // The runs are each other's load.
    let at_once = 2 * thread::available_parallelism().unwrap().get();
    thread::scope(|scope| (0..at_once).for_each(|_| _ = scope.spawn(work)));
    let (after, differed) = (ticks(), differed.into_inner());
    let busy = 100.0 * (1.0 - (after[0] - before[0]) / (after[1] - before[1]));
    let results: usize = wanted.iter().map(Vec::len).sum();
    println!(
        "{rounds} rounds of {} suites and {results} results, {at_once} runs at once, \
        processor {busy:.0}% busy: {differed} runs differed",
        SUITES.len()
    );
    ExitCode::from(u8::from(differed > 0))
}
