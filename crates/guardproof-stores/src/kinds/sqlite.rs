//! SQLite, opened read-only.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, InterruptHandle, OpenFlags};
use tokio::sync::mpsc;

use super::{StoreKind, sql};
use crate::store::{RowSink, SqlDatabase, SqlRow, within};

pub(super) const KIND: StoreKind = StoreKind {
    name: "sqlite",
    keys: &["keys"],
    schemes: &[("sqlite://", ""), ("sqlite:", "")],
    decode: |settings| sql::store(Sqlite(settings.path(settings.address)?), settings),
};

const ROWS_IN_FLIGHT: usize = 256;

struct Sqlite(PathBuf);

/// Stops the query when nobody waits for it any more, as after Ctrl-C.
struct InterruptOnDrop(InterruptHandle);

impl Drop for InterruptOnDrop {
    fn drop(&mut self) {
        self.0.interrupt();
    }
}

#[async_trait(?Send)]
impl SqlDatabase for Sqlite {
    async fn rows(&self, query: &str, each: RowSink<'_>, timeout: Duration) -> Result<()> {
        ensure!(self.0.is_file(), "there is no file {}", self.0.display());
        let idle = self.idle_since()?;
        let file = percent_encode(self.0.canonicalize()?.as_os_str().as_bytes(), NON_ALPHANUMERIC)
            .to_string();
        let uri = format!("file:{file}?immutable={}", u8::from(idle.is_some()));
        let connection = Connection::open_with_flags(
            uri,
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
        )?;
        // Otherwise a misspelt "column" is a string, and the same in every row.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        connection.busy_timeout(timeout)?;
        let _interrupt = InterruptOnDrop(connection.get_interrupt_handle());
        let (sender, mut receiver) = mpsc::channel(ROWS_IN_FLIGHT);
        let query = query.to_owned();
        // Not one of the runtime's threads, which it would wait for as it shuts down.
        std::thread::spawn(move || {
            let end = send_rows(&connection, &query, &sender).map(|()| None);
            sender.blocking_send(end).is_ok()
        });
        let mut next = async || receiver.recv().await.context("the query broke off")?;
        while let Some(row) = within(timeout, next()).await? {
            each(row)?;
        }
        ensure!(
            idle.is_none() || self.idle_since()? == idle,
            "it was written to while we read it, as another user than its owner"
        );
        Ok(())
    }
}

impl Sqlite {
    /// When another user's database in WAL mode was last written, if nobody has it open. To open it
    /// in the usual way would make its side files ours, and its owner could no longer write.
    fn idle_since(&self) -> Result<Option<SystemTime>> {
        const WAL: u8 = 2;
        let (file, mut header) = (File::open(&self.0)?, [0; 19]);
        let is_wal = file.read_exact_at(&mut header, 0).is_ok() && header[18] == WAL;
        let (found, mut log) = (file.metadata()?, self.0.canonicalize()?.into_os_string());
        log.push("-wal");
        let is_ours = found.uid() == rustix::process::geteuid().as_raw();
        Ok(Some(found.modified()?).filter(|_| is_wal && !is_ours && !Path::new(&log).exists()))
    }
}

fn send_rows(
    connection: &Connection,
    query: &str,
    sender: &mpsc::Sender<Result<Option<SqlRow>>>,
) -> Result<()> {
    // The error's source only repeats it, with a number.
    let flat = |error: rusqlite::Error| anyhow::anyhow!("{error}");
    let mut statement = connection.prepare(query).map_err(flat)?;
    let columns: Arc<[String]> = statement.column_names().map(String::from).collect();
    ensure!(statement.readonly() && !columns.is_empty(), "the query must only read, and give rows");
    let mut rows = statement.query([]).map_err(flat)?;
    while let Some(row) = rows.next().map_err(flat)? {
        let cells = (0..columns.len()).map(|column| row.get_ref(column).map(cell));
        let row = SqlRow { columns: columns.clone(), cells: cells.collect::<Result<_, _>>()? };
        sender.blocking_send(Ok(Some(row))).ok().context("nobody reads the rows")?;
    }
    Ok(())
}

fn cell(value: ValueRef) -> Option<Vec<u8>> {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string().into()),
        ValueRef::Real(number) => Some(number.to_string().into()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(bytes.into()),
    }
}
