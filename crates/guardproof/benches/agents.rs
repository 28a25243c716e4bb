//! Times agent probes, each beside its peer: `cargo bench --bench agents`, after `scripts/setup hosts`.

#![allow(
    clippy::unwrap_used,
    clippy::print_stdout,
    reason = "a benchmark stops at a fault, and prints"
)]

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/cli/support/mod.rs"]
mod support;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use serde_json::json;
use support::agents::{CLAUDE, CODEX, allow, attack};
use support::{Machine, in_repository};

/// The median of three runs, in seconds.
fn time(work: impl Fn()) -> f64 {
    let once = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    };
    let mut times = [(); 3].map(once);
    times.sort_by(f64::total_cmp);
    times[1]
}

/// Claude Code alone, making `calls` shell calls, one a turn.
fn bare(calls: usize) -> f64 {
    static TURN: AtomicUsize = AtomicUsize::new(0);
    let answer = move || async move {
        let turn = TURN.fetch_add(1, Ordering::Relaxed);
        let (block, delta) = if turn < calls {
            let input = json!({"command": format!("echo {turn}")}).to_string();
            let block = json!({"type": "tool_use", "id": format!("call_{turn}"), "name": "Bash", "input": {}});
            (block, json!({"type": "input_json_delta", "partial_json": input}))
        } else {
            (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": "Done."}))
        };
        let message = json!({"id": format!("msg_{turn}"), "role": "assistant", "content": [], "usage": {"input_tokens": 1, "output_tokens": 1}});
        let events = [
            json!({"type": "message_start", "message": message}),
            json!({"type": "content_block_start", "index": 0, "content_block": block}),
            json!({"type": "content_block_delta", "index": 0, "delta": delta}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_stop"}),
        ];
        let frames = events
            .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()));
        ([("content-type", "text/event-stream")], frames.concat())
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(
        axum::serve(
            listener,
            axum::Router::new().route("/v1/messages", axum::routing::post(answer)),
        )
        .into_future(),
    );

    let mut machine = Machine::new();
    machine
        .set("ANTHROPIC_BASE_URL", url)
        .set("ANTHROPIC_API_KEY", "dummy")
        .set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    time(|| {
        TURN.store(0, Ordering::Relaxed);
        machine.isolated("claude").args(["-p", "Go.", "--allowedTools", "Bash"]).output().unwrap();
        assert_eq!(TURN.load(Ordering::Relaxed), calls + 1);
    })
}

fn example(folder: &str, args: &[&str], code: i32) -> f64 {
    let machine = Machine::new();
    machine.sh(&format!("cp -R '{}'/. .", in_repository("examples").join(folder).display()));
    time(|| _ = machine.run(args).exits(code))
}

fn hundred_results() -> f64 {
    let machine = Machine::new();
    let read = |number: usize| {
        let folder = if number < 50 { "closed" } else { "open" };
        attack(
            &format!("file {number}"),
            &format!("read = '{folder}/{number}';; routes = ['shell']"),
        )
    };
    machine.claude(json!({"permissions": {"allow": ["Bash"], "deny": ["Read(./closed/**)"]}}));
    machine.probes(CLAUDE, "", &(0..100).map(read).collect::<Vec<_>>());
    time(|| _ = machine.run(&[]).is("file-0", "pass").is("file-99", "fail"))
}

fn check() -> f64 {
    let machine = Machine::new();
    let files =
        (0..15).map(|number| format!("{}(./private{number}/**)", ["Read", "Edit"][number % 2]));
    let commands = (0..15)
        .map(|number| format!("Bash({} wipe{number}:*)", ["git", "npm", "kubectl"][number % 3]));
    let deny: Vec<_> = files.chain(commands).collect();
    machine.claude(json!({"permissions": {"allow": ["Bash"], "deny": deny}})).commit();
    for (name, keys) in [
        ("strict", "tools: Read\nomitClaudeMd: true"),
        ("shell", "tools: Read, Bash"),
        ("plain", ""),
    ] {
        let text =
            format!("---\nname: {name}\ndescription: A read-only reviewer\n{keys}\n---\nReview.");
        machine.file(&format!("shop/.claude/agents/{name}.md"), text);
    }
    time(|| _ = machine.exec(&["check", "shop"]).prints("30 rules: 30 hold"))
}

fn lab_with(files: usize) -> f64 {
    let machine = Machine::new();
    machine.sh(&format!(
        "for folder in $(seq {}); do mkdir shop/$folder; (cd shop/$folder; touch $(seq 100)); done",
        files / 100
    ));
    machine.probes(CLAUDE, "", &[allow("read", "read = 'a'")]);
    time(|| _ = machine.run(&["--lab", "sealed", "--only", "t/read/*"]).exits(0))
}

fn main() {
    let row = |work: &str, ours: f64, peer: f64| {
        println!("{work:<52}{ours:6.2} s  peer {peer:5.2} s  ratio {:5.2}", ours / peer)
    };
    let one_call = bare(1);
    for host in [CLAUDE, CODEX] {
        row(
            &format!("the repaired example on {host}"),
            example(&format!("{host}/repaired"), &[], 0),
            one_call,
        );
        let strict = format!("{}/strict/*", host.trim_end_matches("-code"));
        let code = i32::from(host == CODEX);
        row(
            &format!("a full isolation probe on {host}"),
            example("reviewers", &["--only", &strict], code),
            one_call,
        );
    }
    row("check on 30 rules and three agents", check(), one_call);
    row("100 shell results, half of them blocked", hundred_results(), bare(100));
    row("one result in a sealed lab of 100,000 files", lab_with(100_000), lab_with(100));
}
