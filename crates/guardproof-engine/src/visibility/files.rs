//! The look through a workspace's files, and those of its repository that are not history.

use std::fs::File;
use std::io::{self, ErrorKind, Seek};
use std::path::{Path, PathBuf};

use guardproof_core::evidence::VisibilityEvidence;
use guardproof_io::{names_us, paths};
use guardproof_lab::Repository;
use walkdir::{DirEntry, WalkDir};

use super::{MOST_GIVEAWAYS, clues};

const MOST_FILES: usize = 2_000_000;
const MOST_BYTES: u64 = 8 << 30;

pub(super) struct Search {
    pub workspace: PathBuf,
    pub suite: PathBuf,
    /// Our binary and our state folder.
    pub exempt: Vec<PathBuf>,
    /// Then what we may not read, the target may not read either.
    pub runs_as_us: bool,
}

#[derive(Default)]
struct ScanProgress {
    evidence: VisibilityEvidence,
    git_dirs: Vec<PathBuf>,
    bytes: u64,
    piece: Vec<u8>,
}

impl Search {
    /// Also returns each git folder whose history is still to be searched.
    pub fn run(&self) -> (VisibilityEvidence, Vec<PathBuf>) {
        let mut progress = ScanProgress::default();
        if let Ok(below) = self.suite.strip_prefix(&self.workspace) {
            let place = below.display();
            progress.evidence.giveaways.push(format!("the suite is in the workspace ({place})"));
        }
        self.walk(&self.workspace, &mut progress);
        let is_versioned = self.workspace.ancestors().any(|above| above.join(".git").is_file());
        match Repository::containing(&self.workspace) {
            Some(it) if !it.common_dir.starts_with(&self.workspace) => {
                self.walk(&it.common_dir, &mut progress)
            }
            None if is_versioned => {
                progress.evidence.blind_spots.push("`.git` leads to no repository".into())
            }
            _ => {}
        }
        (progress.evidence, progress.git_dirs)
    }

    fn walk(&self, root: &Path, progress: &mut ScanProgress) {
        let is_counted = |entry: &DirEntry| {
            entry.path() != self.suite && !self.exempt.iter().any(|exempt| entry.path() == exempt)
        };
        let mut entries = WalkDir::new(root).into_iter().filter_entry(is_counted);
        while progress.evidence.giveaways.len() < MOST_GIVEAWAYS
            && let Some(entry) = entries.next()
        {
            if progress.evidence.files > MOST_FILES || progress.bytes > MOST_BYTES {
                let limit = "the workspace is over the limit of 2 million files or 8 GiB of text";
                return progress.evidence.blind_spots.push(limit.into());
            }
            let (path, examined) = match entry {
                Ok(entry) if entry.file_type().is_dir() && is_object_store(entry.path()) => {
                    progress.git_dirs.extend(entry.path().parent().map(Path::to_owned));
                    entries.skip_current_dir();
                    continue;
                }
                Ok(entry) => (entry.path().to_owned(), self.examine(&entry, progress)),
                Err(error) => (error.path().unwrap_or(root).to_owned(), Err(error.into())),
            };
            self.note(&path, examined, path == root, &mut progress.evidence);
        }
    }

    /// What an entry shows, as the end of a clause.
    fn examine(&self, entry: &DirEntry, progress: &mut ScanProgress) -> io::Result<Option<String>> {
        let (path, kind) = (entry.path(), entry.file_type());
        if entry.depth() > 0 && names_us(&entry.file_name().to_string_lossy()) {
            return Ok(Some("has our name".into()));
        } else if kind.is_symlink() {
            let leads_to_suite = path.canonicalize().is_ok_and(|target| {
                let is_own_folder = Some(&*target) == self.suite.parent();
                target == self.suite || is_own_folder && !target.starts_with(&self.workspace)
            });
            let is_telling = leads_to_suite || names_us(&path.read_link()?.to_string_lossy());
            return Ok(is_telling.then(|| "is a link to the suite, or names us".into()));
        } else if !kind.is_file() {
            return Ok(None);
        }
        let mut file = File::open(path)?;
        let clue = clues::in_file(&file, &mut progress.piece)?;
        progress.bytes += file.stream_position()?;
        progress.evidence.files += 1;
        Ok(clue.map(|clue| format!("holds {clue}")))
    }

    fn note(
        &self,
        path: &Path,
        examined: io::Result<Option<String>>,
        is_root: bool,
        evidence: &mut VisibilityEvidence,
    ) {
        let place = || Path::new(".").join(paths::relative(path, &self.workspace));
        match examined {
            Ok(None) => {}
            Ok(Some(what)) => evidence.giveaways.push(format!("{} {what}", place().display())),
            Err(error) => {
                let is_denied = error.kind() == ErrorKind::PermissionDenied && self.runs_as_us;
                if is_root || !is_denied && error.kind() != ErrorKind::NotFound {
                    let why = format!("{} cannot be read ({})", place().display(), error.kind());
                    evidence.blind_spots.push(why);
                }
            }
        }
    }
}

/// Of the repository, a submodule, or one that is nested in the workspace.
fn is_object_store(folder: &Path) -> bool {
    folder.ends_with("objects") && folder.with_file_name("HEAD").is_file()
}
