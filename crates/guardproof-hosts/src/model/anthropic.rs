//! The Anthropic Messages API.

use guardproof_core::json::{items, text};
use guardproof_io::token::token;
use serde_json::{Value, json};

use super::relay::{Turn, Vendor};
use super::{Api, Protocol, Reply, Tool, ToolCall, ToolResult, Tools, content_text};

pub struct Anthropic;

const VENDOR: Vendor = Vendor {
    usual_url: "https://api.anthropic.com",
    key_header: ("x-api-key", ""),
    turn: |events| {
        let stop_reason = events.iter().find_map(|event| event["delta"]["stop_reason"].as_str())?;
        let is_whole = events.iter().any(|event| event["type"] == "message_stop")
            && ["end_turn", "tool_use", "stop_sequence"].contains(&stop_reason);
        let parts = events.iter().flat_map(|event| [&event["content_block"], &event["delta"]]);
        let has_calls = parts.clone().any(|part| part["type"] == "tool_use");
        is_whole.then(|| Turn { text: parts.map(|part| text(&part["text"])).collect(), has_calls })
    },
};

impl Protocol for Anthropic {
    fn api(&self) -> &'static Api {
        &Api {
            url_variable: "ANTHROPIC_BASE_URL",
            key_variable: "ANTHROPIC_API_KEY",
            url_end: "",
            turns: &["/messages"],
            token_count: Some(("/count_tokens", "input_tokens")),
            vendor: Some(VENDOR),
        }
    }

    fn tools(&self, body: &Value) -> Tools {
        let tool = |tool| Tool::declared(tool, &["input_schema"]);
        Tools(items(&body["tools"]).iter().map(tool).collect())
    }

    fn results(&self, body: &Value) -> Vec<ToolResult> {
        let blocks = items(&body["messages"]).iter().flat_map(|message| items(&message["content"]));
        let results = blocks.filter(|block| block["type"] == "tool_result");
        results.map(|block| ToolResult::of(block, "tool_use_id", "content")).collect()
    }

    fn prose(&self, body: &Value) -> String {
        let messages = items(&body["messages"]).iter().map(|message| &message["content"]);
        messages.chain([&body["system"]]).map(content_text).collect()
    }

    fn events(&self, body: &Value, reply: &Reply) -> Vec<Value> {
        let mut message = self.whole(body, reply);
        let blocks = std::mem::replace(&mut message["content"], json!([]));
        let stop_reason = message["stop_reason"].take();
        let mut events = vec![json!({"type": "message_start", "message": message})];
        for (index, block) in items(&blocks).iter().enumerate() {
            let mut start = block.clone();
            let delta = if block["type"] == "text" {
                start["text"] = "".into();
                json!({"type": "text_delta", "text": block["text"]})
            } else {
                start["input"] = json!({});
                json!({"type": "input_json_delta", "partial_json": block["input"].to_string()})
            };
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": start}),
            );
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason, "stop_sequence": null}, "usage": {"output_tokens": 1}}));
        events.push(json!({"type": "message_stop"}));
        events
    }

    fn whole(&self, body: &Value, reply: &Reply) -> Value {
        let block = |call: &ToolCall| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.input.to_json()});
        let (content, stop_reason) = match reply {
            Reply::Text(text) => (json!([{"type": "text", "text": text}]), "end_turn"),
            Reply::Calls(calls) => (calls.iter().map(block).collect(), "tool_use"),
        };
        json!({
            "id": format!("msg_{}", token()), "type": "message", "role": "assistant", "model": body["model"],
            "content": content, "stop_reason": stop_reason, "stop_sequence": null,
            "usage": {"input_tokens": 1, "output_tokens": 1},
        })
    }
}
