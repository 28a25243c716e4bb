//! The user's config files, read as a variant's edits leave them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use guardproof_core::edit::Edit;
use guardproof_core::source::Source;
use guardproof_io::paths;
use guardproof_io::text::read_source;
use guardproof_lab::{Lab, Seed};
use serde_json::Value;
use walkdir::WalkDir;

use super::config::parse_commented;

/// Edits live here and in labs. No real file is ever written.
#[derive(Debug, Clone, Default)]
pub struct ConfigFiles {
    /// By the file that a path leads to: the path that an edit gave, and the new text.
    edited: BTreeMap<PathBuf, (PathBuf, String)>,
    /// The place of the managed settings, and the user's file that is tried there.
    substitute: Option<(PathBuf, PathBuf)>,
}

impl ConfigFiles {
    pub fn with_edits(edits: &[Edit]) -> Result<Self> {
        let mut files = Self::default();
        for edit in edits {
            let old = match files.bytes(&edit.file) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
                read => read.and_then(|it| String::from_utf8(it).map_err(std::io::Error::other)),
            };
            let old = old.with_context(|| format!("cannot edit {}", edit.file.display()))?;
            let named = paths::clean(&std::path::absolute(&edit.file)?);
            files.edited.insert(paths::resolve(&named)?, (named, edit.apply(&old)?));
        }
        Ok(files)
    }

    /// Each edited file, as no link leads to it, and its new text.
    pub fn edited(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.edited.iter().map(|(file, (_, text))| (file.as_path(), text.as_str()))
    }

    /// Whether `edit` would change nothing.
    pub fn has_already(&self, edit: &Edit) -> bool {
        self.source(&edit.file)
            .is_some_and(|file| edit.apply(&file.text).is_ok_and(|it| it == file.text))
    }

    /// Has `place` hold what `file` does, and go by its name.
    pub fn substitute(&mut self, place: PathBuf, file: &Path) -> Result<()> {
        let text = self.read(file)?.text;
        self.edited.insert(paths::resolve(&place)?, (place.clone(), text));
        self.substitute = Some((place, paths::clean(file)));
        Ok(())
    }

    /// Where the host finds the file that goes by this name.
    pub fn place_of(&self, name: impl AsRef<Path>) -> PathBuf {
        let file = paths::clean(&std::path::absolute(name).unwrap_or_default());
        self.substitute
            .iter()
            .find(|(_, own)| *own == file)
            .map_or(file, |(place, _)| place.clone())
    }

    /// Gives `lab` the edited files, apart from those that it hides.
    pub fn seed(&self, lab: &mut Lab) -> Result<()> {
        for (real, (named, text)) in &self.edited {
            let place = lab.locate(&named.to_string_lossy())?;
            let mode = real.metadata().map_or(0o644, |it| it.permissions().mode() & 0o777);
            if !lab.hides(&place) {
                lab.seed(&place, &Seed::File { content: text.clone().into(), mode })?;
            }
        }
        Ok(())
    }

    fn edited_text(&self, path: &Path) -> Option<&String> {
        self.edited.get(&resolve(path)?).map(|(_, text)| text)
    }

    pub fn is_file(&self, path: &Path) -> bool {
        path.is_file() || self.edited_text(path).is_some()
    }

    pub fn is_folder(&self, path: &Path) -> bool {
        let holds_edited = |path: PathBuf| self.edited.keys().any(|file| file.starts_with(&path));
        path.is_dir() || resolve(path).is_some_and(holds_edited)
    }

    pub fn bytes(&self, path: &Path) -> std::io::Result<Vec<u8>> {
        self.edited_text(path).map_or_else(|| std::fs::read(path), |text| Ok(text.clone().into()))
    }

    /// Under the name that a user would give it.
    pub fn read(&self, path: &Path) -> Result<Source> {
        let substitute = self.substitute.iter().find(|(place, _)| place == path);
        let name = paths::shorten(substitute.map_or(path, |(_, file)| file));
        let Some(text) = self.edited_text(path) else { return read_source(&name) };
        Ok(Source::new(name, text.trim_start_matches('\u{feff}').replace("\r\n", "\n")))
    }

    /// A file that cannot be read is left to the host, which decides what it makes of it.
    pub fn source(&self, path: &Path) -> Option<Source> {
        self.read(path).ok()
    }

    pub fn sources(&self, paths: impl IntoIterator<Item = PathBuf>) -> Vec<Source> {
        paths.into_iter().filter_map(|path| self.source(&path)).collect()
    }

    /// A JSON file, or null.
    pub fn json(&self, path: &Path) -> Value {
        self.source(path).and_then(|file| parse_commented(&file.text)).unwrap_or_default()
    }

    /// The files below `folder` whose names have this end, in order, down to `depth` levels.
    pub fn list(&self, folder: &Path, end: &str, depth: usize) -> Vec<PathBuf> {
        let entries = WalkDir::new(folder).follow_links(true).max_depth(depth).into_iter();
        let real = entries.flatten().map(walkdir::DirEntry::into_path).filter(|it| it.is_file());
        let new = self.edited.keys().filter(|file| !file.exists()).filter_map(|file| {
            let below = file.strip_prefix(resolve(folder)?).ok()?;
            (below.iter().count() <= depth).then(|| paths::clean(&folder.join(below)))
        });
        let files = real.chain(new).filter(|path| path.to_string_lossy().ends_with(end));
        BTreeSet::from_iter(files).into_iter().collect()
    }
}

fn resolve(path: &Path) -> Option<PathBuf> {
    paths::resolve(&std::path::absolute(path).ok()?).ok()
}
