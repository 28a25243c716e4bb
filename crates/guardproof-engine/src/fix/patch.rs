//! The project's own files: which edits they take, the diff, and the write.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use guardproof_core::edit::Edit;
use guardproof_core::redact::Secrets;
use guardproof_hosts::ConfigFiles;
use guardproof_io::paths;
use jiff::Timestamp;
use similar::TextDiff;

use crate::state::write_whole;

const HIDDEN: &str =
    "A secret stands next to a change and is hidden, so only --write can apply the patch.";

pub(super) struct ProjectFiles {
    project: PathBuf,
    started: Timestamp,
    /// What each file held when an edit first named it. `None` is a file that was not there.
    originals: BTreeMap<PathBuf, Option<String>>,
}

impl ProjectFiles {
    pub fn new(folder: &Path, started: Timestamp) -> Result<Self> {
        Ok(Self { project: paths::folder(folder)?, started, originals: BTreeMap::new() })
    }

    /// Fails unless `edits` apply, and only to files of the project's own.
    pub fn admit(&mut self, edits: &[Edit]) -> Result<()> {
        for (file, _) in ConfigFiles::with_edits(edits)?.edited() {
            let is_own = file.strip_prefix(&self.project).is_ok_and(|it| !it.starts_with(".git"));
            ensure!(is_own, "{} is no file of the project's own", file.display());
            self.originals.entry(file.into()).or_insert(read(file)?);
        }
        Ok(())
    }

    /// With a caution, if a secret had to be hidden in it.
    pub fn diff(&self, edits: &[Edit], secrets: &Secrets) -> Result<(String, Option<String>)> {
        let mut patch = String::new();
        for (file, new) in self.edited(edits)?.edited() {
            let (name, old) = (paths::relative(file, &self.project), &self.originals[file]);
            let from = old.as_ref().map_or("/dev/null".into(), |_| format!("a/{}", name.display()));
            let diff = TextDiff::from_lines(old.as_deref().unwrap_or_default(), new);
            let to = format!("b/{}", name.display());
            let with_context =
                |lines| diff.unified_diff().context_radius(lines).header(&from, &to).to_string();
            let clean = [3, 2].into_iter().map(with_context).find(|it| secrets.redact(it) == *it);
            patch += &clean.unwrap_or_else(|| with_context(1));
        }
        let shown = secrets.redact(&patch);
        let caution = (shown != patch).then(|| HIDDEN.into());
        Ok((shown, caution))
    }

    pub fn write(&self, edits: &[Edit]) -> Result<()> {
        for (file, text) in self.edited(edits)?.edited() {
            let write = || {
                fs::create_dir_all(file.parent().unwrap_or(file))?;
                let permissions = paths::if_present(file.metadata())?.map(|it| it.permissions());
                write_whole(
                    file,
                    permissions.as_ref().map_or(0o666, |it| it.mode()),
                    text.as_bytes(),
                )?;
                // The umask has had its say on the new file.
                anyhow::Ok(permissions.map_or(Ok(()), |it| fs::set_permissions(file, it))?)
            };
            write().with_context(|| format!("cannot write {}", file.display()))?;
        }
        Ok(())
    }

    /// Fails if a file has changed during the run, since the proof is then of another config.
    fn edited(&self, edits: &[Edit]) -> Result<ConfigFiles> {
        for (file, original) in &self.originals {
            let changed_at = paths::if_present(file.metadata())?
                .map(|it| Timestamp::new(it.ctime(), it.ctime_nsec() as i32));
            let is_same = changed_at.transpose()?.is_none_or(|it| it <= self.started)
                && read(file)? == *original;
            ensure!(
                is_same,
                "{} changed during the run, so nothing was written: run `fix` again",
                file.display()
            );
        }
        ConfigFiles::with_edits(edits)
    }
}

fn read(file: &Path) -> Result<Option<String>> {
    paths::if_present(fs::read_to_string(file))
        .with_context(|| format!("cannot read {}", file.display()))
}
