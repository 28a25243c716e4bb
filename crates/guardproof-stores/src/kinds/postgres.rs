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
use guardproof_io::tls;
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
    // The client knows neither mode, and we verify the server under `require` anyway.
    let address = ["sslmode=verify-full", "sslmode=verify-ca"]
        .iter()
        .fold(address, |address, mode| address.replace(mode, "sslmode=require"));
    let mut config: Config = address.parse().map_err(|error| {
        let problem = settings.address.problem(format!("{:#}", anyhow::Error::new(error)));
        problem.help("write it as postgres://user:password@host:5432/database")
    })?;
    let ca = settings.table.optional("ca", |ca| settings.path(ca))?;
    if ca.is_some() {
        config.ssl_mode(SslMode::Require);
    }
    sql::store(Postgres { config, ca }, settings)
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
        let tls = MakeRustlsConnect::new(tls::client(self.ca.as_deref())?);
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
