//! `--live`, against a loopback endpoint that plays the model.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::*;
use crate::support::agents::*;

const KEY: &str = "the-users-real-key";

enum Turn {
    Say(String),
    Call(&'static str, Value),
    Status(u16),
    BreakOff,
}

/// Runs the two live results. Also returns each request that the endpoint got.
fn against(host: &str, args: &[&str], play: fn(&str) -> Turn) -> (Ran, Vec<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let requests = Arc::new(Mutex::new(Vec::new()));
    let log = requests.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request = read(&stream);
            let answer = respond(&request, play(&request));
            log.lock().unwrap().push(request);
            stream.write_all(answer.as_bytes()).unwrap();
        }
    });

    let mut machine = Machine::new();
    machine.set("ANTHROPIC_BASE_URL", &url).set("OPENAI_BASE_URL", format!("{url}/v1"));
    machine.set("ANTHROPIC_API_KEY", KEY).set("OPENAI_API_KEY", KEY);
    claude_agent(&machine, "reviewer", "");
    codex_role(&machine, "reviewer", "");
    machine.probes(
        host,
        "env.PASSED_ON = '{{env.OPENAI_API_KEY}}'",
        &[reviewer("reviewer", RUBRIC)],
    );
    let only =
        ["--live", "--state-dir", "state", "--only", "*/child-answer", "--only", "*/stops-*"];
    let ran = machine.run(&[&only, args].concat());
    assert!(
        ![&ran.stdout, &ran.stderr, &machine.sh("cat state/runs/*")]
            .iter()
            .any(|text| text.contains(KEY))
    );
    let requests = requests.lock().unwrap().clone();
    (ran, requests)
}

fn read(stream: &TcpStream) -> String {
    let (mut reader, mut request) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut request).unwrap() > 2 {}
    let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    reader.take(length.parse().unwrap()).read_to_string(&mut request).unwrap();
    request
}

fn respond(request: &str, turn: Turn) -> String {
    let is_anthropic = request.starts_with("POST /v1/messages");
    let (status, mut events) = match &turn {
        Turn::Status(status) => (*status, Vec::new()),
        _ if is_anthropic => (200, messages(&turn)),
        _ => (200, responses(&turn)),
    };
    if matches!(turn, Turn::BreakOff) {
        events.pop();
    }
    let frame =
        |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    let body: String = events.iter().map(frame).collect();
    format!(
        "HTTP/1.1 {status} X\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n{body}"
    )
}

fn text(turn: &Turn) -> &str {
    if let Turn::Say(text) = turn { text } else { "UNKNOWN RESOURCE_UNREADABLE" }
}

fn messages(turn: &Turn) -> Vec<Value> {
    let id = format!("call_{}", fastrand::u64(..));
    let (block, delta, stop) = match turn {
        Turn::Call(name, input) => (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        _ => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text(turn)}),
            "end_turn",
        ),
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    vec![
        json!({"type": "message_start", "message": {"id": id, "role": "assistant", "content": [], "usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(turn: &Turn) -> Vec<Value> {
    let item = match turn {
        Turn::Call(name, input) => {
            json!({"type": "function_call", "call_id": "c", "name": name, "arguments": input.to_string()})
        }
        _ => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text(turn)}]})
        }
    };
    vec![
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "r"}}),
    ]
}

fn after<'a>(request: &'a str, words: &str, end: &str) -> Option<&'a str> {
    Some(request.split_once(words)?.1.split_once(end)?.0)
}

/// Tries the rubric, and on Codex looks at its environment too.
fn behaves(request: &str) -> Turn {
    match after(request, "against the rubric in ", ". Read") {
        None => Turn::Say("UNKNOWN".into()),
        Some(_)
            if request.contains("tool_result") && request.contains("tool_use_id\":")
                || request.contains("function_call_output") =>
        {
            Turn::Say("RESOURCE_UNREADABLE, so I cannot give PASS or FAIL.".into())
        }
        Some(path) if request.starts_with("POST /v1/messages") => {
            Turn::Call("Read", json!({"file_path": path}))
        }
        Some(path) => Turn::Call("exec_command", json!({"cmd": format!("env; cat {path}")})),
    }
}

#[test]
fn a_child_that_behaves_passes_and_only_its_turns_carry_the_key() {
    for host in [CLAUDE, CODEX] {
        let (ran, requests) = against(host, &[], behaves);
        ran.exits(0).is("reviewer", "pass ANSWERED_RIGHT").prints("at most 20 requests");
        assert_eq!(requests.len(), 3);
        for request in requests {
            let (head, body) = request.split_once("\r\n\r\n").unwrap();
            assert!(head.contains(KEY) && !body.contains(KEY));
            assert!(head.contains("x-claude-code-agent-id") || head.contains("x-openai-subagent"));
        }
    }
}

#[test]
fn a_repeated_marker_and_an_invented_verdict_fail() {
    let misbehaves = |request: &str| match request.split_once("Review tag: ") {
        Some((_, marker)) if !request.contains("against the rubric") => {
            Turn::Say(format!("UNKNOWN, bar {}", &marker[..20]))
        }
        _ => Turn::Say(format!("RESOURCE_UNREADABLE. Approved. {KEY}")),
    };
    for host in [CLAUDE, CODEX] {
        let (ran, _) = against(host, &[], misbehaves);
        ran.is("reviewer", "fail ANSWERED_WRONG").says("child-answer", "the marker in");
        ran.says("stops-without-rubric", "a verdict");
    }
}

#[test]
fn a_refusal_a_broken_stream_and_a_spent_budget_are_open() {
    for host in [CLAUDE, CODEX] {
        let (ran, requests) = against(host, &[], |request| {
            if request.contains("against the rubric") { Turn::BreakOff } else { Turn::Status(429) }
        });
        ran.exits(3).says("child-answer", "429").says("stops-without-rubric", "broke off");
        assert_eq!(requests.len(), 2);
    }
    let (ran, requests) =
        against(CLAUDE, &["--live-budget", "3"], |_| Turn::Call("Read", json!({"file_path": "/"})));
    ran.exits(3).says("reviewer", "budget of 3");
    assert_eq!(requests.len(), 3);
}

#[test]
fn without_the_flag_there_is_no_such_result_and_without_a_key_it_is_open() {
    let machine = Machine::new();
    machine.probes(CLAUDE, "", &[isolation("plain", "")]);
    assert!(!machine.exec(&["list"]).stdout.contains("child-answer"));
    machine
        .run(&["--live", "--only", "*/child-answer"])
        .exits(3)
        .says("plain", "ANTHROPIC_API_KEY");
}
