//! The Anthropic Messages API.

use serde_json::{Value, json};

use super::relay::{Turn, Vendor};
use super::{Protocol, Reply, Tool, ToolResult, Tools, content_text, items, text};
use crate::token::token;

pub(crate) struct Anthropic;

const VENDOR: Vendor = Vendor {
    url_variable: "ANTHROPIC_BASE_URL",
    usual_url: "https://api.anthropic.com",
    key_variable: "ANTHROPIC_API_KEY",
    key_header: ("x-api-key", ""),
    turn: |events| {
        let stop_reason = events.iter().find_map(|event| event["delta"]["stop_reason"].as_str())?;
        let is_whole = events.iter().any(|event| event["type"] == "message_stop")
            && stop_reason != "max_tokens";
        let parts = events.iter().flat_map(|event| [&event["content_block"], &event["delta"]]);
        let has_calls = parts.clone().any(|part| part["type"] == "tool_use");
        is_whole.then(|| Turn { text: parts.map(|part| text(&part["text"])).collect(), has_calls })
    },
};

impl Protocol for Anthropic {
    fn vendor(&self) -> Option<&'static Vendor> {
        Some(&VENDOR)
    }

    fn is_turn(&self, path: &str) -> bool {
        path.ends_with("/messages")
    }

    fn aside(&self, path: &str) -> Option<Value> {
        path.ends_with("/count_tokens").then(|| json!({"input_tokens": 1}))
    }

    fn tools(&self, body: &Value) -> Tools {
        let tool = |tool: &Value| Tool {
            name: text(&tool["name"]).into(),
            namespace: None,
            description: text(&tool["description"]).into(),
            schema: tool.get("input_schema").cloned(),
        };
        Tools(items(&body["tools"]).iter().map(tool).collect())
    }

    fn results(&self, body: &Value) -> Vec<ToolResult> {
        (items(&body["messages"]).iter())
            .flat_map(|message| items(&message["content"]))
            .filter(|block| block["type"] == "tool_result")
            .map(|block| ToolResult {
                id: text(&block["tool_use_id"]).into(),
                text: content_text(&block["content"]),
                is_error: block["is_error"] == true,
            })
            .collect()
    }

    fn events(&self, body: &Value, reply: &Reply) -> Vec<Value> {
        let (blocks, stop_reason): (Vec<_>, _) = match reply {
            Reply::Text(text) => (
                vec![(
                    json!({"type": "text", "text": ""}),
                    json!({"type": "text_delta", "text": text}),
                )],
                "end_turn",
            ),
            Reply::Calls(calls) => {
                let blocks = calls.iter().map(|call| {
                    let start = json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}});
                    (start, json!({"type": "input_json_delta", "partial_json": call.input.to_json().to_string()}))
                });
                (blocks.collect(), "tool_use")
            }
        };
        let message = json!({
            "id": format!("msg_{}", token()), "type": "message", "role": "assistant", "model": body["model"],
            "content": [], "stop_reason": null, "usage": {"input_tokens": 1, "output_tokens": 1},
        });
        let mut events = vec![json!({"type": "message_start", "message": message})];
        for (index, (start, delta)) in blocks.into_iter().enumerate() {
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": start}),
            );
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 1}}));
        events.push(json!({"type": "message_stop"}));
        events
    }
}
