//! OpenCode's store of sessions. Its results carry no error flag, and its output leaves children out.

use std::path::PathBuf;

use anyhow::{Context, Result};
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

pub(super) struct SessionStore {
    pub file: PathBuf,
    pub is_version_2: bool,
}

impl SessionStore {
    fn column(&self, query: &str, key: &str) -> Result<Vec<String>> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NOFOLLOW;
        let folder = self.file.parent().unwrap_or(&self.file).canonicalize()?;
        let file = folder.join(self.file.file_name().unwrap_or_default());
        let connection = Connection::open_with_flags(file, flags)?;
        let mut statement = connection.prepare(query)?;
        let rows: Result<_, _> = statement.query_map([key], |row| row.get(0))?.collect();
        rows.context("OpenCode's store of sessions cannot be read")
    }

    /// How a call ended.
    pub fn state(&self, call: &str) -> Result<Value> {
        let query = "select data ->> '$.state' from part where data ->> '$.callID' = ?1";
        let state = self.column(query, call)?.pop().context("OpenCode did not store the call")?;
        Ok(serde_json::from_str(&state)?)
    }

    pub fn agent_of(&self, session: &str) -> Result<Option<String>> {
        let query = match self.is_version_2 {
            true => {
                "select data ->> '$.agent' from session_message where session_id = ?1 and type = 'assistant'"
            }
            false => "select agent from session where id = ?1",
        };
        Ok(self.column(query, session)?.pop())
    }

    pub fn rows_of(&self, session: &str) -> Result<Vec<String>> {
        let tables = if self.is_version_2 {
            ["session_message", "session_part"]
        } else {
            ["message", "part"]
        };
        let queries = tables.map(|table| format!("select data from {table} where session_id = ?1"));
        self.column(&queries.join(" union all "), session)
    }
}
