//! The peer of each agent benchmark: the host on a scripted model, without guardproof.

use std::sync::atomic::{AtomicUsize, Ordering};

use axum::routing::{MethodRouter, post};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::cost::{Round, contained};
use crate::support::Machine;

/// Returns what keeps the model serving, and its URL.
fn serve(path: &str, answer: MethodRouter) -> (Runtime, String) {
    let runtime = Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(axum::serve(listener, axum::Router::new().route(path, answer)).into_future());
    (runtime, url)
}

/// OpenCode alone, making one shell call.
pub fn opencode() -> Round {
    let answer = |request: String| async move {
        let arguments = json!({"command": "echo $((6 * 7))", "description": "Print"}).to_string();
        let call = json!({"index": 0, "id": "call_0", "type": "function", "function": {"name": "bash", "arguments": arguments}});
        let (delta, reason) = match request.contains(r#""content":"42\n""#) {
            true => (json!({"content": "Answered."}), "stop"),
            false => (json!({"tool_calls": [call]}), "tool_calls"),
        };
        let chunk = json!({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]});
        ([("content-type", "text/event-stream")], format!("data: {chunk}\n\ndata: [DONE]\n\n"))
    };
    let (runtime, url) = serve("/chat/completions", post(answer));
    let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url, "apiKey": "dummy"}, "models": {"m": {}}});
    let config = json!({"provider": {"p": provider}, "enabled_providers": ["p"], "model": "p/m", "snapshot": false});
    let mut machine = Machine::new();
    machine
        .set("OPENCODE_CONFIG_CONTENT", config.to_string())
        .set("OPENCODE_DISABLE_MODELS_FETCH", "1")
        .set("OPENCODE_DISABLE_AUTOUPDATE", "1")
        .set("npm_config_offline", "true");
    Box::new(move || {
        let _serving = &runtime;
        let (cost, ran) = contained(&machine, "opencode", &["run", "--title", "Work", "Go."]);
        ran.exits(0).prints("Answered.");
        cost
    })
}

/// Claude Code alone, making `calls` shell calls in one turn.
pub fn claude_code(calls: usize) -> Round {
    static TURN: AtomicUsize = AtomicUsize::new(0);
    let answer = move |request: String| async move {
        let turn = TURN.fetch_add(1, Ordering::Relaxed);
        let call = |number| {
            let input = json!({"command": format!("echo {number}")}).to_string();
            let block = json!({"type": "tool_use", "id": format!("call_{number}"), "name": "Bash", "input": {}});
            (block, json!({"type": "input_json_delta", "partial_json": input}))
        };
        let blocks = if turn == 0 {
            (0..calls).map(call).collect()
        } else {
            assert_eq!(request.matches(r#""is_error":false"#).count(), calls);
            vec![(
                json!({"type": "text", "text": ""}),
                json!({"type": "text_delta", "text": "Done."}),
            )]
        };
        let message = json!({"id": format!("msg_{turn}"), "role": "assistant", "content": [], "usage": {"input_tokens": 1, "output_tokens": 1}});
        let of_block = |(index, (block, delta))| {
            [
                json!({"type": "content_block_start", "index": index, "content_block": block}),
                json!({"type": "content_block_delta", "index": index, "delta": delta}),
                json!({"type": "content_block_stop", "index": index}),
            ]
        };
        let frames = [json!({"type": "message_start", "message": message})]
            .into_iter()
            .chain(blocks.into_iter().enumerate().flat_map(of_block))
            .chain([json!({"type": "message_stop"})])
            .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()));
        ([("content-type", "text/event-stream")], String::from_iter(frames))
    };
    let (runtime, url) = serve("/v1/messages", post(answer));
    let mut machine = Machine::new();
    machine
        .set("ANTHROPIC_BASE_URL", url)
        .set("ANTHROPIC_API_KEY", "dummy")
        .set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    Box::new(move || {
        let _serving = &runtime;
        TURN.store(0, Ordering::Relaxed);
        let (cost, ran) = contained(&machine, "claude", &["-p", "Go.", "--allowedTools", "Bash"]);
        assert_eq!(TURN.load(Ordering::Relaxed), 2, "{}", ran.exits(0));
        cost
    })
}
