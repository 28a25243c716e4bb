//! PostgreSQL, in a read-only transaction.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use futures_util::TryStreamExt;
use guardproof_core::suite::Read;
use guardproof_core::template::Template;
use guardproof_io::load::path_from;
use guardproof_io::tls::{self, CertificateCheck};
use percent_encoding::percent_decode_str;
use regex::regex;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Config, NoTls, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{StoreKind, StoreSettings, sql};
use crate::store::{RowSink, SqlDatabase, SqlRow, Store, within};

pub(super) const KIND: StoreKind = StoreKind {
    name: "postgres",
    keys: &["keys", "ca"],
    schemes: &[("postgres://", "postgres://"), ("postgresql://", "postgres://")],
    decode,
};

/// With row security off, a query that a policy would cut short fails instead.
const PREAMBLE: &str = "begin read only; set local row_security = off; \
    set local standard_conforming_strings = on; set local bytea_output = hex";

struct Postgres {
    config: Config,
    ca: Option<PathBuf>,
    /// How much of the server's certificate is checked.
    check: CertificateCheck,
}

fn decode(settings: &StoreSettings) -> Read<Box<dyn Store>> {
    let written = Template::new(settings.address.name()?.value);
    let is_pairs = !written.as_str().contains("://") && written.as_str().contains('=');
    let address = if is_pairs {
        let escape = |value: &str| regex!(r"[\\' ]").replace_all(value, r"\$0").into();
        written.render_with(settings.bindings, escape)
    } else {
        settings.url(settings.address)?
    };
    // The client knows neither the root certificate nor every mode.
    let (address, mode) = take_setting(&address, "sslmode");
    let (address, root) = take_setting(&address, "sslrootcert");
    let mut config: Config = address.parse().map_err(|error| {
        let problem = settings.address.problem(format!("{:#}", anyhow::Error::new(error)));
        problem.help("write it as postgres://user:password@host:5432/database")
    })?;
    let own = settings.table.optional("ca", |ca| settings.path(ca))?;
    let variable = |name| std::env::var(name).ok().filter(|it| !it.is_empty());
    let root = root.or_else(|| variable("PGSSLROOTCERT"));
    let is_system = root.as_deref() == Some("system");
    let usual =
        || Some(std::env::home_dir()?.join(".postgresql/root.crt")).filter(|it| it.exists());
    let ca = own
        .clone()
        .or(root.map(|it| path_from(settings.folder, &it)))
        .or_else(usual)
        .filter(|_| own.is_some() || !is_system);
    let mode = mode.or_else(|| variable("PGSSLMODE"));
    let with_root = if ca.is_some() { CertificateCheck::Issuer } else { CertificateCheck::Nothing };
    let (mode, check) = match mode.as_deref() {
        _ if own.is_some() || is_system => (SslMode::Require, CertificateCheck::IssuerAndName),
        Some("disable") => (SslMode::Disable, CertificateCheck::Nothing),
        None | Some("allow" | "prefer") => (SslMode::Prefer, with_root),
        Some("require") => (SslMode::Require, with_root),
        Some("verify-ca") if ca.is_some() => (SslMode::Require, with_root),
        Some("verify-ca" | "verify-full") => (SslMode::Require, CertificateCheck::IssuerAndName),
        Some(other) => return Err(settings.address.problem(format!("`{other}` is no `sslmode`"))),
    };
    config.ssl_mode(mode);
    sql::store(Postgres { config, ca, check }, settings)
}

/// The address without the setting `name`, and its value.
fn take_setting(address: &str, name: &str) -> (String, Option<String>) {
    if let Some((place, query)) = address.split_once('?').filter(|_| address.contains("://")) {
        let (own, others): (Vec<_>, Vec<_>) =
            query.split('&').partition(|it| it.split('=').next() == Some(name));
        let value = own.last().and_then(|it| {
            Some(percent_decode_str(it.split_once('=')?.1).decode_utf8_lossy().into())
        });
        return (format!("{place}?{}", others.join("&")).trim_end_matches('?').into(), value);
    }
    let mut pairs =
        regex!(r"(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s\\]|\\.)*))").captures_iter(address);
    let Some(pair) = pairs.find(|it| it[1] == *name && !address.contains("://")) else {
        return (address.into(), None);
    };
    let value = pair
        .get(2)
        .or(pair.get(3))
        .map(|it| regex!(r"\\(.)").replace_all(it.as_str(), "$1").into());
    (address.replacen(&pair[0], "", 1), value)
}

impl Postgres {
    async fn connect(&self) -> Result<Client> {
        let mode = self.config.get_ssl_mode();
        if mode != SslMode::Disable {
            let secure = self.connect_with_tls().await;
            // As in libpq, `prefer` goes on without TLS where TLS fails.
            if secure.is_ok() || mode != SslMode::Prefer {
                return secure;
            }
        }
        let (client, connection) = self.config.connect(NoTls).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    async fn connect_with_tls(&self) -> Result<Client> {
        let tls = MakeRustlsConnect::new(tls::checking(self.ca.as_deref(), self.check)?);
        let (client, connection) = self.config.connect(tls).await?;
        tokio::spawn(connection);
        Ok(client)
    }
}

#[async_trait(?Send)]
impl SqlDatabase for Postgres {
    async fn rows(&self, query: &str, each: RowSink<'_>, timeout: Duration) -> Result<()> {
        let client = within(timeout, self.connect()).await?;
        within(timeout, client.batch_execute(PREAMBLE)).await?;
        // Preparing refuses a second statement, which could end the transaction and write.
        let statement = within(timeout, client.prepare(query)).await?;
        let columns: Arc<[String]> =
            statement.columns().iter().map(|it| it.name().into()).collect();
        ensure!(!columns.is_empty(), "the query must only read, and give rows");
        // The simple protocol gives every type as text.
        let mut messages = pin!(within(timeout, client.simple_query_raw(query)).await?);
        while let Some(message) = within(timeout, messages.try_next()).await? {
            let SimpleQueryMessage::Row(row) = message else { continue };
            let cells = statement.columns().iter().enumerate().map(|(at, column)| {
                row.try_get(at)?.map(|text| bytes(text, column.type_())).transpose()
            });
            each(SqlRow { columns: columns.clone(), cells: cells.collect::<Result<_>>()? })?;
        }
        Ok(())
    }
}

fn bytes(text: &str, kind: &Type) -> Result<Vec<u8>> {
    let Some(hex) = text.strip_prefix("\\x").filter(|_| *kind == Type::BYTEA) else {
        return Ok(text.into());
    };
    let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
    (0..hex.len()).step_by(2).map(byte).collect::<Option<_>>().context("a bytea is not in hex")
}
