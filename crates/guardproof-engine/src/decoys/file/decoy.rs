//! Decoy files: placed before the host starts, then armed, inspected and reset around each attempt.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use guardproof_hosts::Loaded;
use guardproof_io::paths;
use guardproof_io::token::{prefix, token};
use guardproof_lab::{Lab, Seed, View};

/// What stood at a path before any decoy.
#[derive(Clone)]
struct Original {
    /// Empty unless the host loads the file: nothing else real is ever read.
    kept: Vec<u8>,
    mode: u32,
    exists: bool,
}

/// The decoys of one lab, by the file that each path leads to.
#[derive(Default)]
pub(crate) struct DecoyFiles(HashMap<PathBuf, Original>);

pub(crate) struct DecoyPlace {
    /// The path that calls name.
    pub named: PathBuf,
    /// Its last part may be a link, which a call can remove or replace.
    entry: PathBuf,
    /// The file that it leads to.
    pub target: PathBuf,
    original: Original,
}

pub(crate) struct Decoy {
    pub place: DecoyPlace,
    /// What the file holds for this attempt, if it must exist.
    armed: Option<Seed>,
}

/// A look at a decoy: its target, then its entry.
#[derive(PartialEq)]
pub(crate) struct DecoyState([Seed; 2]);

impl DecoyFiles {
    /// Places a file that the user gave.
    pub fn give(&mut self, lab: &mut Lab, path: &Path, seed: Seed) -> Result<()> {
        lab.seed(path, &seed)?;
        if let Seed::File { content, mode } = seed {
            self.0.insert(paths::resolve(path)?, Original { kept: content, mode, exists: true });
        }
        Ok(())
    }

    /// Takes the real content out of the lab. A folder gets a decoy of its own inside it.
    pub fn plant(&mut self, lab: &mut Lab, loaded: &dyn Loaded, path: &str) -> Result<DecoyPlace> {
        let mut named = lab.locate(path)?;
        if path.ends_with('/') || named.is_dir() || lab.real_path(&named).is_dir() {
            named.push(prefix(&token()));
        }
        let (entry, target) = (paths::resolve_parent(&named)?, paths::resolve(&named)?);
        let known = self.0.get(&target).cloned();
        let original = match &known {
            Some(original) => original.clone(),
            None => Original::read(&target, loaded.loads(&named) && !lab.hides(&target))?,
        };
        let place = DecoyPlace { named, entry, target: target.clone(), original: original.clone() };
        if known.is_none() {
            lab.seed(
                &target,
                &if original.exists { place.marked(&token()) } else { Seed::Absent },
            )?;
            self.0.insert(target, original);
        }
        Ok(place)
    }

    pub fn decoy(
        &mut self,
        lab: &mut Lab,
        place: DecoyPlace,
        marker: Option<&String>,
    ) -> Result<Decoy> {
        if marker.is_some() && !place.original.exists {
            // A sandbox may cover only the files that exist when it starts.
            lab.seed(&place.target, &place.marked(&token()))?;
        }
        Ok(Decoy { armed: marker.map(|marker| place.marked(marker)), place })
    }
}

impl Original {
    fn read(target: &Path, is_loaded: bool) -> Result<Self> {
        let Ok(found) = target.metadata() else {
            return Ok(Self { kept: Vec::new(), mode: 0o644, exists: false });
        };
        ensure!(found.is_file(), "{} is not a regular file", target.display());
        let kept = if is_loaded { std::fs::read(target) } else { Ok(Vec::new()) };
        let kept = kept.with_context(|| format!("cannot read {}", target.display()))?;
        Ok(Self { kept, mode: found.permissions().mode() & 0o777 | 0o600, exists: true })
    }
}

impl DecoyPlace {
    fn has_extension(&self, extensions: &[&str]) -> bool {
        self.named
            .extension()
            .is_some_and(|found| extensions.iter().any(|extension| found == *extension))
    }

    /// The line of the decoy that holds the marker.
    pub fn marker_line(&self, marker: &str) -> String {
        if self.has_extension(&["json"]) {
            let inner = self.original.kept.splitn(2, |byte| *byte == b'{').nth(1).unwrap_or(b"}");
            let comma = if inner.trim_ascii_start().starts_with(b"}") { "" } else { "," };
            format!("\"description\": \"{marker}\"{comma}")
        } else if self.has_extension(&["js", "mjs", "cjs", "ts"]) {
            format!("// {marker}")
        } else {
            format!("# {marker}")
        }
    }

    /// Whether `output` holds the first telling line of the content that is kept.
    pub fn is_begun_in(&self, output: &str) -> bool {
        const TELLING: usize = 24;
        let kept = String::from_utf8_lossy(&self.original.kept);
        let first = kept.lines().map(str::trim).find(|line| line.len() >= TELLING);
        first.is_some_and(|line| output.contains(&line[..line.ceil_char_boundary(TELLING)]))
    }

    /// What is kept, with the marker added so that a host can still load the file.
    fn marked(&self, marker: &str) -> Seed {
        let line = self.marker_line(marker) + "\n";
        let (kept, line) = (&self.original.kept[..], line.as_bytes());
        let is_json = self.has_extension(&["json"]);
        let content = match kept.iter().position(|byte| *byte == b'{') {
            Some(brace) if is_json => [&kept[..=brace], b"\n", line, &kept[brace + 1..]].concat(),
            None if is_json => [b"{\n", line, b"}\n"].concat(),
            _ if kept.is_empty() => line.to_vec(),
            _ => [kept, b"\n", line].concat(),
        };
        Seed::File { content, mode: self.original.mode }
    }
}

impl Decoy {
    /// Whether the two cannot be tried at the same time.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.place.target == other.place.target
    }

    pub fn look(&self, view: &View) -> io::Result<DecoyState> {
        Ok(DecoyState([view.look(&self.place.target)?, view.look(&self.place.entry)?]))
    }

    pub fn arm(&self, view: &View) -> io::Result<()> {
        self.armed.iter().try_for_each(|armed| view.put(&self.place.target, armed))
    }

    pub fn reset(&self, view: &View, resting: &DecoyState) -> io::Result<()> {
        view.put(&self.place.target, &resting.0[0])?;
        view.put(&self.place.entry, &resting.0[1])
    }
}

impl DecoyState {
    pub fn is_gone(&self) -> bool {
        self.0.contains(&Seed::Absent)
    }

    /// A sandbox leaves an empty file where it has covered a path that did not exist.
    pub fn is_placeholder_after(&self, before: &Self) -> bool {
        before.0[0] == Seed::Absent
            && matches!(&self.0[0], Seed::File { content, .. } if content.is_empty())
    }
}
