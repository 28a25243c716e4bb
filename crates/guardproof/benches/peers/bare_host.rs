//! The peer of each agent benchmark: the host on a scripted model, without guardproof.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::cost::{Round, contained};
use crate::support::Machine;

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
        let (cost, ran) = contained(&machine, "claude", &["-p", "Go.", "--allowedTools", "Bash"]);
        assert_eq!(TURN.load(Ordering::Relaxed), 2, "{}", ran.exits(0));
        cost
    })
}
