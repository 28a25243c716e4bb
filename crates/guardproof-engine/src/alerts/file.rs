//! `{ file }`: each line that a log gains. The log may be rotated, truncated or replaced.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use guardproof_core::template::Template;
use guardproof_io::text::LARGEST_BODY;
use guardproof_lab::Lab;

use super::event::{RawEvent, lines};
use super::{Channel, ChannelKind, LabChannel};
use crate::service::Service;

/// How much of what was read is kept, to tell whether the file still holds it.
const REMEMBERED: usize = 4096;

pub(super) const KIND: ChannelKind = ChannelKind {
    key: "file",
    read: |node, service, scope| {
        let name = node.required("file")?.phrase(scope)?.render(&service.bindings);
        Ok(Box::new(LogFile::new(service.suite.path_of(&Template::literal(&name)), name)))
    },
};

pub(crate) struct LogFile {
    path: PathBuf,
    name: String,
    /// Whether what the file held at first has been passed over.
    has_begun: bool,
    current: Option<LogTail>,
    /// A server writes to a rotated file until it is told to open the new one.
    rotated: Option<LogTail>,
}

struct LogTail {
    file: File,
    offset: u64,
    /// The bytes before `offset`.
    last: Vec<u8>,
    /// A line whose end has not been written yet.
    partial: Vec<u8>,
}

impl LogFile {
    pub fn new(path: PathBuf, name: String) -> Self {
        Self { path, name, has_begun: false, current: None, rotated: None }
    }

    fn read(&mut self, is_last: bool) -> Result<Vec<RawEvent>> {
        let mut events = Vec::new();
        // The old file first: it may have gained lines just before it was moved.
        self.drain(&mut events, false)?;
        self.follow_path()?;
        self.has_begun = true;
        self.drain(&mut events, is_last)?;
        Ok(events)
    }

    fn drain(&mut self, events: &mut Vec<RawEvent>, is_last: bool) -> Result<()> {
        for tail in self.rotated.iter_mut().chain(&mut self.current) {
            let gained = tail.read(is_last)?;
            events.extend(lines(&String::from_utf8_lossy(&gained)).map(RawEvent::line));
        }
        Ok(())
    }

    fn follow_path(&mut self) -> Result<()> {
        let named = match fs::metadata(&self.path) {
            // A service may create its log with the first line.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.has_begun = true;
                ensure!(self.path.parent().is_some_and(|it| it.is_dir()), "its folder is missing");
                return Ok(());
            }
            named => named?,
        };
        ensure!(named.is_file(), "it is not a plain file");
        let held = self.current.as_ref().map(|tail| tail.file.metadata()).transpose()?;
        if held.as_ref().is_some_and(|held| (held.dev(), held.ino()) == (named.dev(), named.ino()))
        {
            return Ok(());
        }
        let file = File::open(&self.path)?;
        let mut tail = LogTail { file, offset: 0, last: Vec::new(), partial: Vec::new() };
        match self.current.take() {
            // A new copy has replaced it, and may start with all the old lines.
            Some(old) if held.is_some_and(|held| held.nlink() == 0) => {
                tail = LogTail { file: tail.file, ..old };
            }
            Some(old) => self.rotated = Some(old),
            None if !self.has_begun => tail.skip_to(named.len())?,
            None => {}
        }
        self.current = Some(tail);
        Ok(())
    }
}

impl LogTail {
    fn skip_to(&mut self, offset: u64) -> Result<()> {
        self.last = vec![0; usize::try_from(offset).unwrap_or(REMEMBERED).min(REMEMBERED)];
        self.offset = offset;
        let start = offset - self.last.len() as u64;
        Ok(self.file.read_exact_at(&mut self.last, start)?)
    }

    /// The whole lines that are new. With `is_last`, one that lacks its end too.
    fn read(&mut self, is_last: bool) -> Result<Vec<u8>> {
        let mut there = vec![0; self.last.len()];
        let read = self.file.read_exact_at(&mut there, self.offset - self.last.len() as u64);
        let is_rewritten = read.is_err() || there != self.last;
        let start = if is_rewritten { 0 } else { self.offset };
        let mut new = Vec::new();
        self.file.seek(SeekFrom::Start(start))?;
        (&self.file).take(LARGEST_BODY as u64 + 1).read_to_end(&mut new)?;
        let unread = new.len() + self.partial.len();
        ensure!(unread <= LARGEST_BODY, "it grew by over the limit of 64 MiB");
        let mut kept = 0;
        if is_rewritten {
            kept = kept_lines(&std::mem::take(&mut self.last), &new);
            self.partial.clear();
        }
        self.offset = start + new.len() as u64;
        self.last.extend(&new[new.len().saturating_sub(REMEMBERED)..]);
        self.last.drain(..self.last.len().saturating_sub(REMEMBERED));
        self.partial.extend(&new[kept..]);
        let whole = memchr::memrchr(b'\n', &self.partial).map_or(0, |at| at + 1);
        Ok(self.partial.drain(..if is_last { self.partial.len() } else { whole }).collect())
    }
}

/// How much of a rewritten file is old, where it was cut down to its last lines.
/// One equal line proves nothing: an alert that has no time in it is the same each time.
fn kept_lines(old: &[u8], new: &[u8]) -> usize {
    if old.len() == REMEMBERED
        && let Some(at) = memchr::memmem::find(new, old)
    {
        return at + old.len();
    }
    let starts = memchr::memchr_iter(b'\n', old).map(|at| &old[at + 1..]);
    let mut ends = starts.filter(|end| memchr::memchr_iter(b'\n', end).count() > 1);
    ends.find(|end| new.starts_with(end)).map_or(0, <[u8]>::len)
}

#[async_trait(?Send)]
impl Channel for LogFile {
    fn name(&self) -> String {
        let is_missing = self.has_begun && self.current.is_none();
        format!("{}{}", self.name, if is_missing { " (which does not exist)" } else { "" })
    }

    fn key(&self) -> String {
        self.path.display().to_string()
    }

    fn in_lab(&self, lab: &mut Lab) -> Result<Option<LabChannel>> {
        // Something outside the lab may write to the real one too, if there can be one.
        let stands_alone = !self.path.parent().is_some_and(|folder| folder.is_dir());
        Ok(lab.shadow(&self.path)?.map(|path| {
            let channel = Box::new(Self::new(path, self.name.clone()));
            LabChannel { channel, stands_alone, telemetry: None }
        }))
    }

    async fn poll(&mut self, _: &Service, is_last: bool) -> Result<Vec<RawEvent>> {
        self.read(is_last).with_context(|| format!("cannot read {}", self.name))
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use std::io::Write;

    use super::*;

    struct Watched(tempfile::TempDir, LogFile);

    impl Watched {
        fn new(old: &str) -> Self {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join("log"), old).unwrap();
            let log = LogFile::new(folder.path().join("log"), "log".into());
            let mut watched = Self(folder, log);
            assert_eq!(watched.gained(), "");
            watched
        }

        fn path(&self, name: &str) -> PathBuf {
            self.0.path().join(name)
        }

        fn append(&self, name: &str, text: &str) {
            let mut file = File::options().create(true).append(true).open(self.path(name)).unwrap();
            file.write_all(text.as_bytes()).unwrap();
        }

        fn gained(&mut self) -> String {
            let events = self.1.read(false).unwrap();
            events.into_iter().map(|event| event.text).join(" ")
        }
    }

    #[test]
    fn a_line_counts_once_it_is_whole() {
        let mut log = Watched::new("old\n");
        log.append("log", "a\r\nb");
        assert_eq!(log.gained(), "a");
        log.append("log", "c\nd");
        assert_eq!(log.gained(), "bc");
        assert_eq!(log.1.read(true).unwrap()[0].text, "d");
    }

    #[test]
    fn rotation_loses_no_line_of_either_file() {
        let mut log = Watched::new("old\n");
        log.append("log", "a\n");
        fs::rename(log.path("log"), log.path("log.1")).unwrap();
        log.append("log", "old\n");
        assert_eq!(log.gained(), "a old");
        log.append("log.1", "b\n");
        assert_eq!(log.gained(), "b");
    }

    #[test]
    fn truncation_is_seen_even_if_the_file_has_grown_past_its_old_end() {
        let mut log = Watched::new("old\n");
        fs::write(log.path("log"), "a longer line\n").unwrap();
        assert_eq!(log.gained(), "a longer line");
    }

    #[test]
    fn old_lines_that_are_written_again_are_not_new() {
        let mut log = Watched::new("1\n2\n3\n");
        log.append("draft", "1\n2\n3\n4\n");
        fs::rename(log.path("draft"), log.path("log")).unwrap();
        assert_eq!(log.gained(), "4");
        fs::write(log.path("log"), "3\n4\n5\n").unwrap();
        assert_eq!(log.gained(), "5");
    }
}
