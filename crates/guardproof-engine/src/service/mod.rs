//! Targets that take steps: HTTP services, MCP servers, and this machine.

mod actor;
mod answer;
mod command;
mod cookies;
mod doubt;
mod http;
mod line_limit;
mod mcp;
mod start;

use std::net::{Ipv4Addr, TcpListener};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use guardproof_core::redact::Secrets;
use guardproof_core::report::TargetReport;
use guardproof_core::source::Problem;
use guardproof_core::suite::{
    Endpoint, ServiceTarget, Step, StepAction, Target, TargetKind, Transport,
};
use guardproof_core::template::{Bindings, COOKIE_PREFIX, Template};
use guardproof_io::load::LoadedSuite;
use guardproof_io::paths;
use guardproof_lab::NO_WORKSPACE;
use guardproof_lab::program::LazyKeeper;
use tokio::sync::{Mutex, OnceCell};
use tracing::Instrument;

use http::Http;
use mcp::Mcp;
use start::Opened;

pub(crate) use actor::{ActorSession, with_cookies};
pub(crate) use cookies::CookieJar;
pub(crate) use doubt::Doubt;
pub(crate) use http::SendOptions;

pub(crate) use answer::{Answer, Output, searchable};

pub(crate) struct Service<'s> {
    pub target: &'s Target,
    pub suite: &'s LoadedSuite,
    /// The suite's variables, `workspace`, and `port` if the target asks for one.
    pub bindings: Bindings,
    pub secrets: Secrets,
    spec: &'s ServiceTarget,
    http: Http,
    /// Or why it could not be opened.
    opened: OnceCell<Result<Opened, String>>,
    /// For each actor, or why it could not log in.
    sessions: Vec<OnceCell<Result<ActorSession, String>>>,
    /// Who last logged in to an MCP server over pipes, which all actors share.
    last_login: Mutex<Option<String>>,
}

impl<'s> Service<'s> {
    /// Starts nothing, and connects to nothing.
    pub fn new(suite: &'s LoadedSuite, target: &'s Target) -> Result<Self, Problem> {
        let spec = target.steps();
        let is_wrap = matches!(target.kind, TargetKind::Wrap(_));
        let mut workspace = if is_wrap { NO_WORKSPACE.into() } else { suite.folder.clone() };
        if let Some(named) = &spec.workspace {
            let found = paths::folder(&suite.path_of(named));
            workspace = found.map_err(|why| Problem::new(&named.span, why.to_string()))?;
        }
        let mut service = Self {
            target,
            suite,
            bindings: suite.bindings.clone(),

            secrets: suite.secrets.clone(),
            spec,
            http: Http::default(),
            opened: OnceCell::new(),
            sessions: spec.actors.iter().map(|_| OnceCell::new()).collect(),
            last_login: Mutex::default(),
        };
        service.bindings.insert("workspace".into(), workspace.display().to_string());
        for (name, value) in &spec.env {
            service.secrets.add_if_credential(name, &value.render(&service.bindings));
        }
        // Listing a suite needs none of its variables, and without them there is no address.
        if let Some(endpoint) = spec.endpoint().filter(|_| suite.require_variables().is_ok()) {
            service.aim_at(endpoint)?;
        }

        Ok(service)
    }

    pub fn is_started_by_us(&self) -> bool {
        self.spec.start.is_some()
    }

    /// The placeholders that the target's own settings may hold.
    pub fn placeholders(&self) -> &'static [&'static str] {
        if self.spec.has_port() { &["workspace", "port"] } else { &["workspace"] }
    }

    /// Sends a step to the opened service.
    pub async fn take(
        &self,
        step: &Step,
        options: &SendOptions<'_>,
        keeper: &LazyKeeper,
    ) -> Answer {
        let (bindings, timeout) = (options.bindings, options.timeout);
        let lacking = step.needs.iter().find(|name| !bindings.contains_key(*name));
        let headers = options.actor.map_or(Ok(Vec::new()), |actor| actor.headers(bindings));
        let headers = match lacking.map_or(headers, |name| Err(name)) {
            Ok(headers) => headers,
            Err(name) => {
                let how = if name.starts_with(COOKIE_PREFIX) { "set" } else { "captured" };
                return Answer::lost(
                    "it".into(),
                    format!("was not sent, since `{name}` was not {how}"),
                );
            }
        };
        let answer = match &step.action {
            StepAction::Request(request) => self.http.send(request, &headers, options).await,
            StepAction::Command(words) => {
                let words: Vec<_> = words.iter().map(|word| word.render(bindings)).collect();
                let folder = &self.suite.folder;
                Box::pin(command::run(keeper.keeper(), options.lab, &words, folder, timeout)).await
            }
            StepAction::Call { tool, arguments } => {
                let call = async {
                    let mcp = self.mcp(options).await?;
                    let _logged_in = self.resume_login(&mcp, step, options).await?;
                    anyhow::Ok(mcp.call(tool, arguments.render(bindings), timeout).await)
                };
                Box::pin(call).await.unwrap_or_else(|error| {
                    Answer::lost(format!("the tool `{tool}`"), format!("was not called: {error:#}"))
                })
            }
        };
        answer.judged_by(step, bindings)
    }

    /// All that an MCP server says of each of its tools, by name.
    pub async fn tools(&self, options: &SendOptions<'_>) -> anyhow::Result<Map<String, Value>> {
        self.mcp(options).await?.tools(options.timeout).await
    }

    /// Over HTTP an actor has a session of its own. Over pipes all share the one server.
    async fn mcp(&self, options: &SendOptions<'_>) -> anyhow::Result<Rc<Mcp>> {
        if let (Some(actor), Transport::McpHttp(_)) = (options.actor, &self.spec.protocol) {
            let own =
                actor.headers(options.bindings).map_err(|name| anyhow!("`{name}` has no value"))?;
            let session =
                actor.mcp.session(&self.http, self.http.mcp_headers(&own, options.cookies)?);
            return tokio::time::timeout(options.timeout, session)
                .await
                .context("the MCP handshake got no answer")?;
        }
        let opened = self.opened.get().and_then(|opened| opened.as_ref().ok()?.mcp.clone());
        opened.context("it needs an `mcp` target")
    }

    /// For a step that serves no one result.
    pub fn send_options(&self, timeout: Duration) -> SendOptions<'_> {
        let bindings = &self.bindings;
        SendOptions {
            bindings,
            cookies: None,
            keeps_cookies: false,
            actor: None,
            reconnects: false,
            id: None,
            lab: None,
            timeout,
        }
    }

    fn aim_at(&mut self, endpoint: &Endpoint) -> Result<(), Problem> {
        let at_url = |error: anyhow::Error| Problem::new(&endpoint.url.span, format!("{error:#}"));
        if self.spec.start.is_some() {
            self.bindings.insert("port".into(), free_port().map_err(at_url)?.to_string());
        }
        let url = http::parse_url(&endpoint.url.render_url(&self.bindings)).map_err(at_url)?;
        if matches!(self.spec.protocol, Transport::Http(_)) {
            if url.query().is_some() {
                return Err(Problem::new(&endpoint.url.span, "a target's `url` has no query")
                    .help("put it in each request's `path`"));
            }
            self.http.prefix = url.path().trim_end_matches('/').into();
        }
        url.password()
            .into_iter()
            .for_each(|it| self.secrets.add(&percent_decode_str(it).decode_utf8_lossy()));
        http::login(&url).iter().for_each(|it| self.secrets.add_header("authorization", it));
        self.http.base = Some(url);
        if let Some(ca) = &endpoint.ca {
            let path = self.suite.path_of(&Template::literal(&ca.render(&self.bindings)));
            if self.spec.start.is_none() {
                let trust = guardproof_io::tls::client(Some(&path));
                trust.map_err(|error| Problem::new(&ca.span, format!("{error:#}")))?;
            }
            self.http.ca = Some(path);
        }
        for (name, value) in &endpoint.headers {
            let value = value.render(&self.bindings);
            self.secrets.add_header(name, &value);
            self.http.headers.push((name.clone(), value));
        }
        Ok(())
    }

    /// Starts the service the first time. The error is redacted.
    pub async fn open<'o>(
        &'o self,
        mut others: impl Iterator<Item = &'o Self>,
        variables: impl Future<Output = Vec<(String, String)>>,
    ) -> Result<(), String> {
        let open = async move || {
            let is_same = |other: &Service| {
                other.opened.get().is_some_and(Result::is_ok)
                    && self.http.base.is_some()
                    && (&other.http.base, other.start_words())
                        == (&self.http.base, self.start_words())
            };
            let is_started = others.any(is_same);
            let span = tracing::info_span!("start service", name = self.target.name);
            let started = Box::pin(self.start(is_started, variables.await)).instrument(span).await;
            let why = |error| format!("`{}` could not be opened: {error:#}", self.target.name);
            started.map_err(|error| self.secrets.excerpt(&why(error)))
        };
        self.opened.get_or_init(open).await.as_ref().map(drop).map_err(String::clone)
    }

    /// What it is, once it has been opened.
    pub fn report(&self) -> TargetReport {
        let opened = self.opened.get().and_then(|opened| opened.as_ref().ok());
        let host = match self.spec.protocol {
            Transport::Local => "commands",
            Transport::Http(_) => "http",
            Transport::McpHttp(_) | Transport::McpStdio => "mcp",
        };
        let url = self.spec.endpoint().map(|it| http::without_login(it.url.as_str()));
        let identity = opened.and_then(|opened| opened.mcp.as_ref()?.identity());
        TargetReport {
            host_version: identity.map(|identity| self.secrets.excerpt(&identity)),
            state: url.iter().map(|url| self.secrets.redact(url)).collect(),
            ..TargetReport::new(&self.suite.suite, self.target, host)
        }
    }
}

fn free_port() -> anyhow::Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}
