//! Opens a service: starts it if the suite says how, and waits until it is ready.

use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use guardproof_core::evidence::Response;
use guardproof_core::suite::{Endpoint, HttpRequest, Transport};
use guardproof_lab::program::{self, OutputTail};
use guardproof_lab::{Child, Exit, Keeper};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::Service;
use super::mcp::Mcp;

const PAUSE: Duration = Duration::from_millis(10);
const ONE_TRY: Duration = Duration::from_secs(5);

/// Dropping it ends what was started.
#[derive(Default)]
pub(super) struct Opened {
    pub mcp: Option<Rc<Mcp>>,
    _keeper: Option<Keeper>,
}

impl Service<'_> {
    /// `is_up` says that another target has started the same server.
    pub(super) async fn start(&self, is_up: bool, env: Vec<(String, String)>) -> Result<Opened> {
        let (deadline, tail) = (Instant::now() + self.spec.start_wait, OutputTail::default());

        let (keeper, child) = if is_up { None } else { self.spawn(env).await? }.unzip();
        let mut mcp = None;
        let connect = async {
            match (&self.spec.protocol, child) {
                (Transport::McpStdio, Some(child)) => {
                    tail.follow(child.stderr);
                    mcp = Some(
                        Mcp::over_pipes(child.stdout, child.stdin, tail.clone())
                            .await?
                            .connected()
                            .await?,
                    )
                }
                (Transport::McpHttp(endpoint), child) => {
                    self.await_ready(endpoint, child, &tail, deadline).await?;
                    let own =
                        Mcp::over_http(&self.http, self.http.mcp_headers(&[], None)?, tail.clone())
                            .await?;
                    // A server may let nobody in but the actors.
                    mcp = Some(if self.spec.actors.is_empty() {
                        own.connected().await?
                    } else {
                        own
                    });
                }
                (Transport::Http(endpoint), child) => {
                    self.await_ready(endpoint, child, &tail, deadline).await?;
                }
                _ => {}
            }
            anyhow::Ok(())
        };
        // `await_ready` gives up first, since it can say why.
        match timeout_at(deadline + Duration::from_secs(1), connect).await {
            Ok(connected) => connected?,
            Err(_) => {
                let why = format!("the MCP handshake got no answer in {:?}", self.spec.start_wait);
                return Err(tail.after(why).await);
            }
        }
        Ok(Opened { mcp: mcp.map(Rc::new), _keeper: keeper })
    }

    pub(super) fn start_words(&self) -> Option<Vec<String>> {
        Some(self.spec.start.as_ref()?.iter().map(|word| word.render(&self.bindings)).collect())
    }

    async fn spawn(&self, mut env: Vec<(String, String)>) -> Result<Option<(Keeper, Child)>> {
        let Some(words) = self.start_words() else { return Ok(None) };
        // Otherwise the probes would reach an old server, while the new one fails to listen.
        let why = "something already listens at its `url`; end that, or remove `start`";
        ensure!(self.try_connect().await.is_err(), why);
        let own = self.spec.env.iter().map(|(name, it)| (name.clone(), it.render(&self.bindings)));
        env.extend(own);
        let command = program::command(&words, &self.suite.folder, &env)?;
        let keeper = Keeper::start()?;
        let child = keeper.spawn(&command)?;
        Ok(Some((keeper, child)))
    }

    async fn await_ready(
        &self,
        endpoint: &Endpoint,
        child: Option<Child>,
        tail: &OutputTail,
        deadline: Instant,
    ) -> Result<()> {
        if child.is_none() && endpoint.ready.is_none() {
            return Ok(());
        }
        // With nothing to start, a service that refuses connections is down, not starting.
        if child.is_none() {
            self.try_connect().await?;
        }
        let ending = child.map(|child| {
            [child.stdout, child.stderr].into_iter().for_each(|pipe| tail.follow(pipe));
            tokio::spawn(async move {
                let exit = child.ending.wait().await;
                // Only now: some servers take the end of their input as the order to stop.
                drop(child.stdin);
                exit
            })
        });
        let failure = async {
            let Some(ending) = ending else { return pending().await };
            match ending.await?? {
                // It has left a daemon behind.
                Exit::Code(0) => pending().await,
                exit => anyhow::Ok(exit),
            }
        };
        let mut last_fault = String::from("it did not answer");
        let ready = async {
            while let Err(error) = self.check_ready(endpoint).await {
                last_fault = format!("{error:#}");
                sleep(PAUSE).await;
            }
        };
        let why = tokio::select! {
            biased;
            exit = failure => format!("`start` {} before it was ready", exit?),
            ready = timeout_at(deadline, ready) => match ready {
                Ok(()) => return Ok(()),
                Err(_) => format!("it was not ready within {:?} ({last_fault})", self.spec.start_wait),
            },
        };
        Err(tail.after(why).await)
    }

    async fn check_ready(&self, endpoint: &Endpoint) -> Result<()> {
        let Some(address) = &endpoint.ready else { return self.try_connect().await };
        let answer = self
            .http
            .send(&HttpRequest::get(address.clone()), &[], &self.send_options(ONE_TRY))
            .await;
        ensure!(answer.response == Response::Accepted, "{} {}", answer.sent, answer.outcome);
        Ok(())
    }

    async fn try_connect(&self) -> Result<()> {
        let url = self.http.base.as_ref().context("it has no URL")?;
        let (host, port) = (url.host_str(), url.port_or_known_default());
        let address = format!("{}:{}", host.unwrap_or_default(), port.unwrap_or_default());
        let connected = timeout(ONE_TRY, TcpStream::connect(&address)).await;
        let connected = connected.unwrap_or_else(|late| Err(late.into()));
        connected.map(drop).with_context(|| format!("cannot connect to {address}"))
    }
}
