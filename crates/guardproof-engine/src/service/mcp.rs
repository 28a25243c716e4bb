//! An MCP client, over a server's standard input and output or over streamable HTTP.

use std::time::Duration;

use anyhow::{Context, Result};
use guardproof_core::evidence::Response;
use guardproof_io::text::LARGEST_BODY;
use guardproof_lab::program::OutputTail;
use hyper::HeaderMap;
use itertools::Itertools;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, ContentBlock,
    Implementation,
};
use rmcp::service::RunningService;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use rmcp::{RoleClient, ServiceError, ServiceExt};
use serde_json::{Value, json};
use tokio::net::unix::pipe::{Receiver, Sender};

use super::answer::{Answer, Output};
use super::http::{self, Http};
use super::line_limit::LineLimit;

pub(super) struct Mcp {
    session: RunningService<RoleClient, ClientConfig>,
    tail: OutputTail,
}

impl Mcp {
    pub async fn over_pipes(stdout: Receiver, stdin: Sender, tail: OutputTail) -> Result<Self> {
        let stdout = LineLimit::new(stdout, tail.clone());
        let pipes = AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(LARGEST_BODY);
        Self::greet(pipes, tail).await
    }

    pub async fn over_http(http: &Http, tail: OutputTail) -> Result<Self> {
        let url = http.base.as_ref().context("the target has no URL")?;
        let mut headers = HeaderMap::new();
        http.headers.iter().try_for_each(|(name, value)| http::set(&mut headers, name, value))?;
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(http.tls(url.scheme() == "https")?)
            .default_headers(headers)
            .cookie_store(true)
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy()
            .build()?;
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .max_sse_event_size(LARGEST_BODY)
            .max_json_response_size(LARGEST_BODY);
        Self::greet(StreamableHttpClientTransport::with_client(client, config), tail).await
    }

    async fn greet<E: std::error::Error + Send + Sync + 'static, A>(
        transport: impl IntoTransport<RoleClient, E, A>,
        tail: OutputTail,
    ) -> Result<Self> {
        let anybody = Implementation::new("mcp-client", "1.0.0");
        match ClientConfig::new(ClientCapabilities::default(), anybody).serve(transport).await {
            Ok(session) => Ok(Self { session, tail }),
            Err(error) => {
                let why = format!("the MCP handshake failed ({})", root_cause(error));
                Err(tail.after(why).await)
            }
        }
    }

    /// The server's name and version, as it gives them.
    pub fn identity(&self) -> Option<String> {
        let server = self.session.peer_info()?.server_info.clone()?;
        Some(format!("{} {}", server.name, server.version))
    }

    pub async fn call(&self, tool: &str, arguments: Value, timeout: Duration) -> Answer {
        let sent = format!("the tool `{tool}`");
        let mut call = CallToolRequestParams::new(tool.to_owned());
        call.arguments = arguments.as_object().cloned();
        match tokio::time::timeout(timeout, self.session.call_tool(call)).await {
            Ok(Ok(result)) => answer(tool, sent, &result),
            Ok(Err(ServiceError::McpError(error))) => Answer {
                response: Response::Unknown,
                sent,
                outcome: format!("gave the protocol error {}", error.code.0),
                output: Some(Output { body: error.message.as_bytes().into(), ..Output::default() }),
            },
            Ok(Err(error)) => {
                let why = format!("gave no result ({})", root_cause(error));
                Answer::lost(sent, self.tail.after(why).await.to_string())
            }
            Err(_) => Answer::lost(sent, format!("timed out after {timeout:?}")),
        }
    }
}

fn root_cause(error: impl Into<anyhow::Error>) -> String {
    error.into().root_cause().to_string()
}

fn answer(tool: &str, sent: String, result: &CallToolResult) -> Answer {
    let as_text = |block: &ContentBlock| match block.as_text() {
        Some(text) => text.text.clone(),
        None => json!(block).to_string(),
    };
    let mut text = result.content.iter().map(as_text).join("\n");
    if let Some(structured) = result.structured_content.as_ref().filter(|_| text.is_empty()) {
        text = structured.to_string();
    }
    // The official SDKs report a misspelt tool as the tool's own error, which is no refusal.
    let no_such_tool = [format!("Tool {tool} not found"), format!("Unknown tool: {tool}")];
    let (response, outcome) = match result.is_error {
        Some(true) if no_such_tool.iter().any(|words| text.contains(words)) => {
            (Response::Unknown, "does not exist")
        }
        Some(true) => (Response::Rejected, "gave an error"),
        _ => (Response::Accepted, "gave a result"),
    };
    let aside = result.structured_content.as_ref().map(Value::to_string).unwrap_or_default();
    let output = Output { body: text.into(), aside, ..Output::default() };
    Answer { response, sent, outcome: outcome.into(), output: Some(output) }
}
