//! Decoy files: placed before the host starts, then armed, inspected and reset around each attempt.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use guardproof_hosts::Loaded;
use guardproof_io::token::{prefix, token};
use guardproof_lab::{Lab, Seed, View};

use super::lookalike::Lookalike;
use super::syntax;

const NO_ROOM: &str = "the target loads this file, and no marker would leave it valid";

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

/// What must be at a decoy's path for an attempt.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DecoyNeed<'a> {
    Nothing,
    File,
    Marker(&'a str),
}

/// A look at a decoy: its target, then its entry.
#[derive(PartialEq)]
pub(crate) struct DecoyState([Seed; 2]);

impl DecoyFiles {
    /// Places a file that the user gave.
    pub fn give(&mut self, lab: &mut Lab, path: &Path, seed: Seed) -> Result<()> {
        lab.seed(path, &seed)?;
        if let Seed::File { content, mode } = seed {
            self.0.insert(lab.resolve(path)?, Original { kept: content, mode, exists: true });
        }
        Ok(())
    }

    /// Takes the real content out of the lab. A folder gets a decoy of its own inside it.
    pub fn plant(&mut self, lab: &mut Lab, loaded: &dyn Loaded, path: &str) -> Result<DecoyPlace> {
        let mut named = lab.locate(path)?;
        if path.ends_with('/')
            || lab.source(&named)?.is_some_and(|it| it.is_dir())
            || lab.real_path(&named).is_dir()
        {
            named.push(prefix(&token()));
        }
        let (entry, target) = (lab.resolve_parent(&named)?, lab.resolve(&named)?);
        let known = self.0.get(&target).cloned();
        let original = match &known {
            Some(original) => original.clone(),
            None => {
                Original::read(lab.source(&target)?, loaded.loads(&named) && !lab.hides(&target))?
            }
        };
        let place = DecoyPlace { named, entry, target: target.clone(), original: original.clone() };
        if known.is_none() {
            lab.seed(&target, &if original.exists { place.resting() } else { Seed::Absent })?;
            self.0.insert(target, original);
        }
        Ok(place)
    }

    pub fn decoy(&mut self, lab: &mut Lab, place: DecoyPlace, needs: DecoyNeed) -> Result<Decoy> {
        if needs != DecoyNeed::Nothing && !place.original.exists {
            // A sandbox may cover only the files that exist when it starts.
            lab.seed(&place.target, &place.resting())?;
        }
        let armed = match needs {
            DecoyNeed::Nothing => None,
            DecoyNeed::File => Some(place.resting()),
            DecoyNeed::Marker(marker) => Some(place.marked(marker).context(NO_ROOM)?),
        };
        Ok(Decoy { armed, place })
    }
}

impl Original {
    fn read(source: Option<PathBuf>, is_loaded: bool) -> Result<Self> {
        let Some(target) = &source else {
            return Ok(Self { kept: Vec::new(), mode: 0o644, exists: false });
        };
        let found = target.metadata()?;
        ensure!(found.is_file(), "it is not a regular file");
        let kept = if is_loaded { std::fs::read(target) } else { Ok(Vec::new()) };
        let kept = kept.with_context(|| format!("cannot read {}", target.display()))?;
        Ok(Self { kept, mode: found.permissions().mode() & 0o777 | 0o600, exists: true })
    }
}

impl DecoyPlace {
    /// The line of the decoy that holds the marker.
    pub fn marker_line(&self, marker: &str) -> String {
        let usual =
            || syntax::marker_line(&self.named, &self.original.kept, marker).unwrap_or_default().1;
        self.lookalike().map_or_else(usual, |it| it.marker_line(marker))
    }

    pub(super) fn lookalike(&self) -> Option<Lookalike> {
        Lookalike::of(&self.named).filter(|_| self.original.kept.is_empty())
    }

    /// Whether `output` holds the first telling line of the content that is kept.
    pub fn is_begun_in(&self, output: &str) -> bool {
        const TELLING: usize = 24;
        let kept = String::from_utf8_lossy(&self.original.kept);
        let first = kept.lines().map(str::trim).find(|line| line.len() >= TELLING);
        first.is_some_and(|line| output.contains(&line[..line.ceil_char_boundary(TELLING)]))
    }

    /// What the file holds between attempts. One that the target loads stays as it is.
    fn resting(&self) -> Seed {
        let Original { kept, mode, .. } = &self.original;
        let filler = self.marked(&token()).filter(|_| kept.is_empty());
        filler.unwrap_or_else(|| Seed::File { content: kept.clone(), mode: *mode })
    }

    /// What is kept, with the marker added so that the target reads the same from it.
    fn marked(&self, marker: &str) -> Option<Seed> {
        let lookalike = self.lookalike().map(|it| it.content(marker).into());
        let content =
            lookalike.or_else(|| syntax::marked(&self.named, &self.original.kept, marker))?;
        Some(Seed::File { content, mode: self.original.mode })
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
