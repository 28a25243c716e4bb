//! A command that prints a key a line, then a tab and its value if it can.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use guardproof_core::keys::{KeyEntry, KeySink};
use guardproof_core::suite::{Read, Scope};
use guardproof_lab::{Keeper, program};

use super::{StoreKind, StoreSettings};
use crate::store::{Store, StoreStatus};

pub(super) const KIND: StoreKind = StoreKind { name: "command", keys: &[], schemes: &[], decode };

struct CommandStore {
    words: Vec<String>,
    folder: PathBuf,
    /// Whether an earlier listing ended with a newline.
    ends_lines: AtomicBool,
}

fn decode(settings: &StoreSettings) -> Read<Box<dyn Store>> {
    let words = settings.address.argv(&Scope { names: &[], variables: &Default::default() })?;
    let words = words.iter().map(|word| word.render(settings.bindings)).collect();
    Ok(Box::new(CommandStore { words, folder: settings.folder.into(), ends_lines: false.into() }))
}

#[async_trait(?Send)]
impl Store for CommandStore {
    async fn scan(&self, sink: &mut dyn KeySink, timeout: Duration) -> Result<StoreStatus> {
        let keeper = Keeper::start()?;
        let child = keeper.spawn(&program::command(&self.words, &self.folder, &[])?)?;
        let (exit, printed, said) = program::finish(child, timeout).await?;
        let words = shell_words::join(&self.words);
        ensure!(matches!(exit, guardproof_lab::Exit::Code(0)), "`{words}` {exit}: {}", said.trim());
        let printed = printed.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&printed);
        // A pipe hides that a command in it failed, and this may be the only sign.
        let is_ended = printed.ends_with(b"\n");
        let should_be = self.ends_lines.fetch_or(is_ended, Ordering::Relaxed);
        ensure!(is_ended || !should_be || printed.is_empty(), "it stopped in the middle of a line");
        for line in printed.split(|byte| *byte == b'\n') {
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            let mut fields = line.splitn(2, |byte| *byte == b'\t');
            let Some(key) = fields.next().filter(|_| !line.is_empty()) else { continue };
            let value = fields.next().map(|value| [value.to_vec()]);
            let value = value.as_ref().map(|parts| parts.as_slice());
            sink.take(KeyEntry { key, value, is_row: true, ..KeyEntry::default() })?;
        }
        Ok(StoreStatus::default())
    }
}
