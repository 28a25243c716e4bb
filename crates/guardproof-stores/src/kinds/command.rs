//! A command that prints a key a line, then a tab and its value if it can.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use guardproof_core::keys::{KeyEntry, KeySink};
use guardproof_core::suite::{Read, Scope};
use guardproof_io::paths;
use guardproof_lab::{Keeper, program};

use super::{StoreKind, StoreSettings};
use crate::store::{Store, StoreStatus};

pub(super) const KIND: StoreKind = StoreKind { name: "command", keys: &[], schemes: &[], decode };

struct CommandStore {
    words: Vec<String>,
    folder: PathBuf,
    /// Whether an earlier listing ended with a newline.
    ends_lines: AtomicBool,
    /// Whether an earlier listing wrote nothing to standard error.
    was_quiet: AtomicBool,
}

fn decode(settings: &StoreSettings) -> Read<Box<dyn Store>> {
    let words = settings.address.argv(&Scope { names: &[], variables: &Default::default() })?;
    let words = words.iter().map(|word| word.render(settings.bindings)).collect();
    let (ends_lines, was_quiet) = Default::default();
    Ok(Box::new(CommandStore { words, folder: settings.folder.into(), ends_lines, was_quiet }))
}

impl CommandStore {
    /// A script may hide that a command in it failed, so each other sign of that counts.
    async fn list(&self, keeper: &Keeper, timeout: Duration) -> Result<Vec<u8>> {
        let child =
            keeper.spawn(&program::command(&with_pipefail(&self.words), &self.folder, &[])?)?;
        let (exit, printed, said) = program::finish(child, timeout).await?;
        let (words, said) = (shell_words::join(&self.words), said.trim());
        ensure!(matches!(exit, guardproof_lab::Exit::Code(0)), "`{words}` {exit}: {said}");
        let was_quiet = self.was_quiet.fetch_or(said.is_empty(), Ordering::Relaxed);
        ensure!(said.is_empty() || !was_quiet, "`{words}` may have broken off: {said}");
        let is_ended = printed.ends_with(b"\n");
        let should_be = self.ends_lines.fetch_or(is_ended, Ordering::Relaxed);
        ensure!(
            is_ended || !should_be || lines(&printed).next().is_none(),
            "it stopped in the middle of a line"
        );
        Ok(printed)
    }
}

/// Has a shell report the failure of any command in a pipe. Debian's `sh` cannot, so Bash stands in.
fn with_pipefail(words: &[String]) -> Vec<String> {
    let shell: &[_] = match &*paths::file_name(words[0].as_ref()) {
        "sh" | "dash" if which::which("bash").is_ok() => &["bash", "--posix", "-O", "xpg_echo"],
        "bash" | "zsh" => &[&*words[0]],
        _ => return words.into(),
    };
    let start = shell.iter().chain(&["-o", "pipefail"]).map(ToString::to_string);
    start.chain(words[1..].iter().cloned()).collect()
}

/// Each key, with its value if it has one.
fn lines(printed: &[u8]) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
    let printed = printed.strip_prefix("\u{feff}".as_bytes()).unwrap_or(printed);
    let lines = printed.split(|byte| *byte == b'\n').map(|it| it.strip_suffix(b"\r").unwrap_or(it));
    lines.filter(|line| !line.is_empty()).map(|line| {
        let mut fields = line.splitn(2, |byte| *byte == b'\t');
        (fields.next().unwrap_or_default(), fields.next())
    })
}

#[async_trait(?Send)]
impl Store for CommandStore {
    /// A listing may also break off with no sign at all, so a key counts if either of two has it.
    async fn scan(&self, sink: &mut dyn KeySink, timeout: Duration) -> Result<StoreStatus> {
        let keeper = Keeper::start()?;
        let (first, second) =
            (self.list(&keeper, timeout).await?, self.list(&keeper, timeout).await?);
        let known: HashSet<_> = lines(&first).map(|(key, _)| key).collect();
        for (key, value) in
            lines(&first).chain(lines(&second).filter(|(key, _)| !known.contains(key)))
        {
            let value = value.map(|value| [value.to_vec()]);
            let value = value.as_ref().map(|parts| parts.as_slice());
            sink.take(KeyEntry { key, value, is_row: true, ..KeyEntry::default() })?;
        }
        Ok(StoreStatus::default())
    }
}
