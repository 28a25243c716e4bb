//! An MCP client, over a server's standard input and output or over streamable HTTP.

use std::error::Error;
use std::os::fd::AsFd;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use guardproof_core::evidence::Response;
use guardproof_io::text::LARGEST_BODY;
use guardproof_lab::program::OutputTail;
use hyper::HeaderMap;
use itertools::Itertools;
use regex::regex;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, ContentBlock,
    Implementation, ProtocolVersion,
};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{DynamicTransportError, IntoTransport, StreamableHttpClientTransport};
use rmcp::{RoleClient, ServiceError};
use serde_json::{Map, Value, json};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::sync::{Mutex, OnceCell};

use super::CookieJar;
use super::answer::{Answer, Output};
use super::doubt::{Doubt, has_credentials};
use super::http::{self, Http};
use super::line_limit::LineLimit;

pub(super) struct Mcp {
    session: Result<RunningService<RoleClient, ClientConfig>, McpFailure>,
    /// By name, as the server listed them when one first gave an error.
    tools: OnceCell<Option<Map<String, Value>>>,
    has_credentials: bool,
    tail: OutputTail,
}

/// Why no message of the protocol came back.
#[derive(Clone)]
struct McpFailure {
    /// If the server turned us down over HTTP.
    status: Option<i32>,
    why: String,
}

/// An actor's session over HTTP, and the headers that it was opened with.
#[derive(Default)]
pub(super) struct McpSlot(Mutex<Option<(HeaderMap, Rc<Mcp>)>>);

impl McpSlot {
    pub async fn session(&self, http: &Http, headers: HeaderMap) -> Result<Rc<Mcp>> {
        let mut slot = self.0.lock().await;
        if let Some((_, mcp)) = slot.as_ref().filter(|(known, _)| *known == headers) {
            return Ok(mcp.clone());
        }
        let mcp = Rc::new(Mcp::over_http(http, headers.clone(), OutputTail::default()).await?);
        Ok(slot.insert((headers, mcp)).1.clone())
    }
}

impl Http {
    /// The target's, then an actor's.
    pub fn mcp_headers(
        &self,
        own: &[(String, String)],
        cookies: Option<&CookieJar>,
    ) -> Result<HeaderMap> {
        let (url, mut headers) =
            (self.base.as_ref().context("the target has no URL")?, HeaderMap::new());
        http::login(url)
            .iter()
            .try_for_each(|login| http::set(&mut headers, "authorization", login))?;
        self.headers
            .iter()
            .chain(own)
            .try_for_each(|(name, value)| http::set(&mut headers, name, value))?;
        http::add_cookies(&mut headers, cookies, url).map(|()| headers)
    }
}

impl Mcp {
    pub async fn over_pipes(stdout: Receiver, stdin: Sender, tail: OutputTail) -> Result<Self> {
        let pipes = || {
            let stdout = Receiver::from_owned_fd(stdout.as_fd().try_clone_to_owned()?)?;
            let stdin = Sender::from_owned_fd(stdin.as_fd().try_clone_to_owned()?)?;
            let pipes = AsyncRwTransport::new_client(LineLimit::new(stdout, tail.clone()), stdin);
            Ok(pipes.with_max_line_length(LARGEST_BODY))
        };
        Self::greet(pipes, false, tail.clone()).await
    }

    pub async fn over_http(http: &Http, headers: HeaderMap, tail: OutputTail) -> Result<Self> {
        let url = http.base.as_ref().context("the target has no URL")?;
        let has_credentials = has_credentials(&headers, url.as_str(), "");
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
        let transport =
            || Ok(StreamableHttpClientTransport::with_client(client.clone(), config.clone()));
        Self::greet(transport, has_credentials, tail).await
    }

    /// Since protocol 2026-07-28 a server need not know `initialize`. That comes first all the
    /// same, because older servers leave `server/discover` unanswered.
    async fn greet<T: IntoTransport<RoleClient, E, A>, E: Error + Send + Sync + 'static, A>(
        transport: impl Fn() -> Result<T>,
        has_credentials: bool,
        tail: OutputTail,
    ) -> Result<Self> {
        let anybody = Implementation::new("mcp-client", "1.0.0");
        let client = ClientConfig::new(ClientCapabilities::default(), anybody);
        let mut session = client
            .clone()
            .serve_with_lifecycle(transport()?, ClientLifecycleMode::Initialize)
            .await;
        let is_turned_down = |error: &ClientInitializeError| match error {
            ClientInitializeError::TransportError { error, .. } => {
                matches!(status_of(error), Some(400 | 404 | 405))
            }
            other => !matches!(other, ClientInitializeError::ConnectionClosed(_)),
        };
        if session.as_ref().is_err_and(is_turned_down) {
            let discover =
                ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
            session = client.serve_with_lifecycle(transport()?, discover).await.or(session);
        }
        let session = session.map_err(|error| McpFailure {
            status: if let ClientInitializeError::TransportError { error, .. } = &error {
                status_of(error)
            } else {
                None
            },
            why: format!("the MCP handshake failed ({})", root_cause(error)),
        });
        Ok(Self { session, tools: OnceCell::new(), has_credentials, tail })
    }

    /// An error if the handshake failed.
    pub async fn connected(self) -> Result<Self> {
        match &self.session {
            Ok(_) => Ok(self),
            Err(failure) => Err(self.tail.after(failure.why.clone()).await),
        }
    }

    /// The server's name and version, as it gives them.
    pub fn identity(&self) -> Option<String> {
        let server = self.session.as_ref().ok()?.peer_info()?.server_info.clone()?;
        Some(format!("{} {}", server.name, server.version))
    }

    /// All that the server says of each tool, by name.
    pub async fn tools(&self, timeout: Duration) -> Result<Map<String, Value>> {
        let session =
            self.session.as_ref().map_err(|failure| anyhow::anyhow!("{}", failure.why))?;
        let listed = tokio::time::timeout(timeout, session.list_all_tools()).await;
        let tools = listed
            .map_err(anyhow::Error::from)
            .and_then(|it| Ok(it?))
            .context("the tools could not be listed")?;
        Ok(tools.into_iter().map(|tool| (tool.name.to_string(), json!(tool))).collect())
    }

    pub async fn call(&self, tool: &str, arguments: Value, timeout: Duration) -> Answer {
        let sent = format!("the tool `{tool}`");
        let session = match &self.session {
            Ok(session) => session,
            Err(failure) => return self.failed(sent, failure.clone()).await,
        };
        let mut call = CallToolRequestParams::new(tool.to_owned());
        call.arguments = arguments.as_object().cloned();
        match tokio::time::timeout(timeout, session.call_tool(call)).await {
            Ok(Ok(result)) => {
                let mut answer = answer(tool, sent, &result);
                if let Some(output) =
                    answer.output.as_ref().filter(|_| result.is_error == Some(true))
                {
                    let tools =
                        self.tools.get_or_init(async || self.tools(timeout).await.ok()).await;
                    answer.doubt = match tools.as_ref().map(|tools| tools.get(tool)) {
                        Some(None) => Some(Doubt::Arguments),
                        listed => Doubt::of_tool_error(
                            &output.text(),
                            &arguments,
                            listed.flatten().map(|it| &it["inputSchema"]),
                        ),
                    };
                }
                answer
            }
            Ok(Err(ServiceError::McpError(error))) => Answer {
                output: Some(Output { body: error.message.as_bytes().into(), ..Output::default() }),
                doubt: Some(Doubt::Arguments).filter(|_| [-32601, -32602].contains(&error.code.0)),
                ..Answer::lost(sent, format!("gave the protocol error {}", error.code.0))
            },
            Ok(Err(error)) => {
                let status = if let ServiceError::TransportSend(error) = &error {
                    status_of(error)
                } else {
                    None
                };
                self.failed(sent, McpFailure { status, why: root_cause(error) }).await
            }
            Err(_) => Answer::lost(sent, format!("timed out after {timeout:?}")),
        }
    }

    async fn failed(&self, sent: String, McpFailure { status, why }: McpFailure) -> Answer {
        let Some(status @ (401 | 403 | 429)) = status else {
            return Answer::lost(
                sent,
                self.tail.after(format!("gave no result ({why})")).await.to_string(),
            );
        };
        let output = Output { status: Some(status), body: why.into(), ..Output::default() };
        let doubt = Doubt::of_status(&output, self.has_credentials);
        Answer {
            response: Response::Rejected,
            sent,
            outcome: format!("answered {status}"),
            output: Some(output),
            doubt,
        }
    }
}

fn status_of(error: &DynamicTransportError) -> Option<i32> {
    match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>()? {
        StreamableHttpError::AuthRequired(_) => Some(401),
        StreamableHttpError::InsufficientScope(_) => Some(403),
        StreamableHttpError::HttpStatus(error) => Some(error.status.into()),
        // The client keeps any other status only in its message.
        StreamableHttpError::UnexpectedServerResponse(text) => {
            regex!("^HTTP ([0-9]{3})").captures(text)?[1].parse().ok()
        }
        _ => None,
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
    // The official SDKs report a misspelt tool as the tool's own error.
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
    Answer { response, sent, outcome: outcome.into(), output: Some(output), doubt: None }
}
