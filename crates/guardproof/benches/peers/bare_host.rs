//! The peer of each agent benchmark: the host on a scripted model, without guardproof.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::cost::{Round, contained};
use crate::support::Machine;

/// Claude Code alone, making `calls` shell calls, one a turn.
pub fn claude_code(calls: usize) -> Round {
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
    Box::new(move || {
        let _serving = &runtime;
        TURN.store(0, Ordering::Relaxed);
        let (cost, _) = contained(&machine, "claude", &["-p", "Go.", "--allowedTools", "Bash"]);
        assert_eq!(TURN.load(Ordering::Relaxed), calls + 1);
        cost
    })
}
