//! The address of one server, and the way to it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use guardproof_core::suite::{Node, Read};
use guardproof_io::text::read_source;
use guardproof_io::tls;
use redis::{ConnectionAddr, IntoConnectionInfo};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::TlsConnector;
use url::Url;

use super::TLS_KEYS;
use super::connection::RedisClient;
use crate::kinds::StoreSettings;
use crate::store::within;

#[derive(Clone)]
pub(super) struct RedisAddress {
    url: Url,
    /// The database that the URL names.
    pub database: Option<u32>,
    ca: Option<PathBuf>,
    /// Our own certificate and its key.
    identity: Option<(PathBuf, PathBuf)>,
}

impl RedisAddress {
    pub fn read(node: &Node, settings: &StoreSettings) -> Read<Self> {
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
        let (ca, identity) = (path("ca")?, path("cert")?.zip(path("key")?));
        Ok(Self { url, database: names_database.then_some(database), ca, identity })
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

    pub async fn open(&self, timeout: Duration) -> Result<RedisClient> {
        let info = self.url.as_str().into_connection_info()?;
        let mut conn = within(timeout, self.connect(info.addr(), timeout)).await?;
        let login = info.redis_settings();
        if let Some(password) = login.password() {
            let mut command = redis::cmd("AUTH");
            let accepted = conn.ask::<()>(command.arg(login.username()).arg(password)).await;
            accepted.context("the authentication failed")?;
        }
        // So that reading a value leaves its idle time as it is. Servers before 7.2 refuse this.
        conn.reply(redis::cmd("CLIENT").arg("NO-TOUCH").arg("ON")).await?;
        conn.select(self.database.unwrap_or(0)).await??;
        Ok(conn)
    }

    async fn connect(&self, address: &ConnectionAddr, timeout: Duration) -> Result<RedisClient> {
        match address {
            ConnectionAddr::Unix(path) => {
                Ok(RedisClient::new(UnixStream::connect(path).await?, timeout))
            }
            ConnectionAddr::Tcp(host, port) => {
                Ok(RedisClient::new(dial(host, *port).await?, timeout))
            }
            ConnectionAddr::TcpTls { host, port, .. } => {
                let (connector, stream) = (self.connector()?, dial(host, *port).await?);
                let stream = connector.connect(host.clone().try_into()?, stream).await?;
                let conn = RedisClient::new(stream, timeout);
                // In TLS 1.3 a server turns a client down only after the handshake.
                let greeted = conn.reply(&redis::cmd("PING")).await;
                greeted.context("it turned us down: check `cert` and `key`")?;
                Ok(conn)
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
