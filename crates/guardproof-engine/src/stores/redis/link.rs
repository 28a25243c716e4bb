//! The address of one server, and a connection to it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use guardproof_core::suite::{Node, Read};
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::{AsyncConnectionConfig, Cmd, ConnectionAddr, FromRedisValue, IntoConnectionInfo};
use redis::{Pipeline, ProtocolVersion, RedisConnectionInfo, Value};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::TlsConnector;
use url::Url;

use super::TLS_KEYS;
use crate::stores::{Settings, patiently};
use crate::text::read_source;
use crate::tls;

#[derive(Clone)]
pub(super) struct Address {
    url: Url,
    /// The database that the URL names.
    pub database: Option<u32>,
    ca: Option<PathBuf>,
    /// Our own certificate and its key.
    identity: Option<(PathBuf, PathBuf)>,
}

impl Address {
    pub fn read(node: &Node, settings: &Settings) -> Read<Self> {
        let fault = |why: &dyn std::fmt::Display| {
            node.problem(format!("this is not a Redis URL: {why}"))
                .help("write it as redis://user:password@host:6379/0, or rediss:// for TLS")
        };
        let text = settings.url(node)?;
        let text = if text.contains(":/") { text } else { format!("redis://{text}") };
        let url = Url::parse(&text).map_err(|error| fault(&error))?;
        let info = url.as_str().into_connection_info().map_err(|error| fault(&error))?;
        if url.fragment().is_some() {
            return Err(node
                .problem("a server's certificate is always checked")
                .help("name it in `ca`"));
        }
        let names_database = match info.addr() {
            ConnectionAddr::Unix(_) => url.query_pairs().any(|(name, _)| name == "db"),
            _ => !url.path().trim_matches('/').is_empty(),
        };
        let database = u32::try_from(info.redis_settings().db()).map_err(|error| fault(&error))?;

        let table = settings.table;
        let is_tls = matches!(info.addr(), ConnectionAddr::TcpTls { .. });
        TLS_KEYS.iter().try_for_each(|key| table.only_with(key, is_tls, "a rediss:// URL"))?;
        table.only_with("cert", table.get("key").is_some(), "`key`")?;
        table.only_with("key", table.get("cert").is_some(), "`cert`")?;
        let path = |key| table.optional(key, |node| settings.path(node));
        Ok(Self {
            url,
            database: names_database.then_some(database),
            ca: path("ca")?,
            identity: path("cert")?.zip(path("key")?),
        })
    }

    pub fn is_tls(&self) -> bool {
        matches!(self.url.scheme(), "rediss" | "valkeys")
    }

    /// The same account on another server. With no `host`, it is on the same machine.
    pub fn at(&self, host: &str, port: u16) -> Result<Self> {
        let mut url = self.url.clone();
        if !host.is_empty() {
            let host = if host.contains(':') { format!("[{host}]") } else { host.into() };
            url.set_host(Some(&host))?;
        }
        url.set_port(Some(port)).ok().context("a cluster needs a host and port")?;
        Ok(Self { url, ..self.clone() })
    }

    /// Without the login.
    pub fn name(&self) -> &str {
        self.url.authority().rsplit('@').next().unwrap_or_default()
    }

    pub async fn open(&self, patience: Duration) -> Result<Link> {
        let connection = patiently(patience, self.connect()).await?;
        Ok(Link { connection, patience, database: self.database.unwrap_or(0) })
    }

    async fn connect(&self) -> Result<MultiplexedConnection> {
        let info = self.url.as_str().into_connection_info()?;
        let login = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP2);
        let login = login.set_skip_set_lib_name();
        match info.addr() {
            ConnectionAddr::Unix(path) => log_in(UnixStream::connect(path).await?, &login).await,
            ConnectionAddr::Tcp(host, port) => log_in(dial(host, *port).await?, &login).await,
            ConnectionAddr::TcpTls { host, port, .. } => {
                let (connector, stream) = (self.connector()?, dial(host, *port).await?);
                let stream = connector.connect(host.clone().try_into()?, stream).await?;
                // In TLS 1.3 a server turns a client down only after the handshake.
                let greet = async {
                    let mut connection = log_in(stream, &login).await?;
                    connection.req_packed_command(&redis::cmd("PING")).await.map_err(flat)?;
                    anyhow::Ok(connection)
                };
                greet.await.context("it turned us down: check the login, and `cert` and `key`")
            }
            _ => bail!("this kind of address is not supported"),
        }
    }

    /// Ours rather than the client's, so that a store's certificate is judged as a target's is.
    fn connector(&self) -> Result<TlsConnector> {
        let mut config = tls::client(self.ca.as_deref())?;
        if let Some((cert, key)) = &self.identity {
            let (cert, key) = (read_source(cert)?.text, read_source(key)?.text);
            let chain = CertificateDer::pem_slice_iter(cert.as_bytes()).collect::<Result<_, _>>();
            let key =
                PrivateKeyDer::from_pem_slice(key.as_bytes()).context("`key` is no PEM key")?;
            let ours = CertifiedKey::from_der(chain?, key, config.crypto_provider());
            let ours = ours.context("`cert` and `key` do not make a pair")?;
            config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(ours));
        }
        Ok(Arc::new(config).into())
    }
}

async fn dial(host: &str, port: u16) -> Result<TcpStream> {
    let stream = TcpStream::connect((host, port)).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn log_in(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    login: &RedisConnectionInfo,
) -> Result<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new().set_response_timeout(None);
    let opened = MultiplexedConnection::new_with_config(login, stream, config).await;
    let (connection, driver) = opened.map_err(flat)?;
    tokio::spawn(driver);
    Ok(connection)
}

/// The client's errors repeat their source.
fn flat(error: redis::RedisError) -> anyhow::Error {
    anyhow!("{error}")
}

/// Clones share the connection, and so its database.
#[derive(Clone)]
pub(super) struct Link {
    connection: MultiplexedConnection,
    patience: Duration,
    pub database: u32,
}

/// A reply as `T`. A refusal is an error.
pub(super) fn decode<T: FromRedisValue>(reply: Value) -> Result<T> {
    match reply {
        Value::ServerError(error) => {
            Err(anyhow!("it answered `{} {}`", error.code(), error.details().unwrap_or_default()))
        }
        reply => T::from_redis_value(reply).ok().context("it gave an answer of the wrong shape"),
    }
}

impl Link {
    /// The reply, which may be a refusal. Only a broken connection is an error.
    pub async fn reply(&self, command: &Cmd) -> Result<Value> {
        let mut connection = self.connection.clone();
        patiently(self.patience, async {
            connection.req_packed_command(command).await.map_err(flat)
        })
        .await
    }

    pub async fn replies(&self, commands: &Pipeline) -> Result<Vec<Value>> {
        if commands.is_empty() {
            return Ok(Vec::new());
        }
        let (mut connection, count) = (self.connection.clone(), commands.len());
        let sent = async { connection.req_packed_commands(commands, 0, count).await.map_err(flat) };
        let replies = patiently(self.patience, sent).await?;
        ensure!(replies.len() == count, "it did not answer every command");
        Ok(replies)
    }

    pub async fn ask<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        decode(self.reply(command).await?)
    }

    pub async fn ask_all<T: FromRedisValue>(&self, commands: &Pipeline) -> Result<Vec<T>> {
        self.replies(commands).await?.into_iter().map(decode).collect()
    }

    /// The inner error is the server's refusal.
    pub async fn select(&mut self, database: u32) -> Result<Result<()>> {
        if database == self.database {
            return Ok(Ok(()));
        }
        let selected = decode(self.reply(redis::cmd("SELECT").arg(database)).await?);
        Ok(selected.map(|()| self.database = database))
    }

    /// `None` if the account may not ask, as one with only `+@read` may not.
    pub async fn info(&self) -> Result<Option<Info>> {
        let text = decode::<String>(self.reply(&redis::cmd("INFO")).await?).ok();
        Ok(text.map(|text| {
            let fields = text.lines().filter_map(|line| line.split_once(':'));
            Info(fields.map(|(name, value)| (name.into(), value.into())).collect())
        }))
    }
}

pub(super) struct Info(BTreeMap<String, String>);

impl Info {
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// Those that hold keys.
    pub fn databases(&self) -> impl Iterator<Item = u32> {
        self.0.keys().filter_map(|name| name.strip_prefix("db")?.parse().ok())
    }

    pub fn has_no_expiry(&self, database: u32) -> bool {
        self.get(&format!("db{database}")).contains(",expires=0,")
    }

    /// An entry of `Survey::lives`.
    pub fn life(&self) -> (String, u64) {
        (self.get("run_id").into(), self.get("evicted_keys").parse().unwrap_or(0))
    }
}
