//! What SQL stores share: keys from a query, and values in a query.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use guardproof_core::keys::{KeyEntry, KeySink, MOST_KEYS};
use guardproof_core::suite::Read;
use guardproof_core::template::{Bindings, Template};
use guardproof_io::text::LARGEST_BODY;
use regex::regex;

use super::StoreSettings;
use crate::store::{RowSink, SqlDatabase, SqlRow, Store, StoreStatus};

/// The column of a `keys` query that holds the seconds until the row stops being listed.
const EXPIRY_COLUMN: &str = "expires_in";

struct SqlStore<D> {
    database: D,
    /// Its first column is the key, and the others are the value.
    keys: Option<String>,
}

/// The store for a database and its `keys` query.
pub fn store(
    database: impl SqlDatabase + 'static,
    settings: &StoreSettings,
) -> Read<Box<dyn Store>> {
    let keys = settings.table.optional("keys", |node| {
        render(&Template::new(node.name()?.value), settings.bindings)
            .map_err(|error| node.problem(error.to_string()))
    })?;
    Ok(Box::new(SqlStore { database, keys }))
}

#[async_trait(?Send)]
impl<D: SqlDatabase> Store for SqlStore<D> {
    async fn scan(&self, sink: &mut dyn KeySink, timeout: Duration) -> Result<StoreStatus> {
        let (query, started) = (self.keys.as_ref().context("it has no `keys`")?, Instant::now());
        read(&self.database, query, &mut |row| take(sink, row, started), timeout).await?;
        Ok(StoreStatus::default())
    }

    fn unlistable(&self) -> Option<&'static str> {
        self.keys
            .is_none()
            .then_some("needs a query for its keys: `keys = \"select key, value from …\"`")
    }

    fn sql(&self) -> Option<&dyn SqlDatabase> {
        Some(&self.database)
    }
}

/// Hands each row to `each`, within the limits.
pub async fn read(
    database: &dyn SqlDatabase,
    query: &str,
    each: RowSink<'_>,
    timeout: Duration,
) -> Result<()> {
    let mut count = 0;
    let mut bounded = |row: SqlRow| {
        count += 1;
        ensure!(count <= MOST_KEYS, "the query gives over the limit of 20 million rows");
        let size: usize = row.cells.iter().flatten().map(Vec::len).sum();
        ensure!(size <= LARGEST_BODY, "a row is over the limit of 64 MiB");
        each(row)
    };
    database.rows(query, &mut bounded, timeout).await
}

fn take(sink: &mut dyn KeySink, row: SqlRow, started: Instant) -> Result<()> {
    let SqlRow { columns, mut cells } = row;
    let column = columns.iter().position(|name| name == EXPIRY_COLUMN);
    let seconds = column.and_then(|column| cells.remove(column)).map(|seconds| {
        let seconds = String::from_utf8_lossy(&seconds).parse::<f64>();
        seconds.with_context(|| format!("`{EXPIRY_COLUMN}` must be a number of seconds"))
    });
    // The query may count in whole seconds, and so be up to one too high.
    let ttl = |seconds: f64| Duration::try_from_secs_f64((seconds - 1.0).max(0.0)).ok();
    let expires = seconds.transpose()?.and_then(ttl).and_then(|ttl| started.checked_add(ttl));

    let mut cells = cells.into_iter();
    let key = cells.next().flatten().context("the first column of `keys` is null in some row")?;
    let parts = parts(cells);
    let value = Some(parts.as_slice()).filter(|parts| !parts.is_empty());
    Ok(sink.take(KeyEntry { key: &key, expires, value, is_row: true, ..KeyEntry::default() })?)
}

/// Null is a part that no other value gives.
pub fn parts(cells: impl Iterator<Item = Option<Vec<u8>>>) -> Vec<Vec<u8>> {
    let marked = |mut bytes: Vec<u8>| {
        bytes.push(0);
        bytes
    };
    cells.map(|cell| cell.map(marked).unwrap_or_default()).collect()
}

/// Puts each value in as data: inside a string literal, or as a literal of its own.
pub fn render(query: &Template, bindings: &Bindings) -> Result<String> {
    let mut values = query.placeholders().filter_map(|name| bindings.get(name));
    ensure!(values.all(|value| !value.contains('\0')), "a value in a query cannot hold a NUL");
    let marked = query.render_with(bindings, |value| format!("\0{value}\0"));
    let (mut pieces, mut sql) = (marked.split('\0'), String::new());
    while let Some(written) = pieces.next() {
        sql += written;
        let Some(value) = pieces.next() else { break };
        let quoted = value.replace('\'', "''");
        let is_number = value.parse::<u64>().is_ok_and(|number| number.to_string() == value);
        sql += &match still_open(&sql).as_deref() {
            None if !is_number => format!("'{quoted}'"),
            None | Some("'") => quoted,
            Some(opener) => bail!("a placeholder cannot stand after `{opener}`; use plain quotes"),
        };
    }
    Ok(sql)
}

/// The quote or comment that the end of `sql` is inside of.
fn still_open(sql: &str) -> Option<String> {
    let closed =
        regex!(r#"(?s)--[^\n]*\n|/\*.*?\*/|"[^"]*"|`[^`]*`|\b[eE]'(?:[^'\\]|\\.)*'|'[^']*'"#);
    let opener = regex!(r#"--|/\*|["`']|\b[eE]'|\$\w*\$"#);
    opener.find(&closed.replace_all(sql, " ")).map(|found| found.as_str().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(query: &str) -> Result<String> {
        let bindings = [("name", "x' or 1=1 --"), ("n", "7")].map(|(a, b)| (a.into(), b.into()));
        render(&Template::new(query), &bindings.into())
    }

    #[test]
    fn a_value_stays_data_in_quotes_and_out_of_them() {
        assert_eq!(
            rendered("/* it's */ a = 'u:{{name}}:{{n}}' and b = {{name}} and c = {{n}}").unwrap(),
            "/* it's */ a = 'u:x'' or 1=1 --:7' and b = 'x'' or 1=1 --' and c = 7"
        );
    }

    #[test]
    fn a_value_is_refused_where_quotes_would_not_hold_it() {
        for query in ["\"{{name}}\"", "-- {{name}}", "/* {{n}} */", "E'{{name}}'", "$$ {{name}} $$"]
        {
            assert!(rendered(query).is_err(), "{query}");
        }
    }
}
