//! `--report KIND=PATH`. No earlier report may pass for this run's, and no input may be lost.

use std::cell::LazyCell;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use guardproof_engine::StoredRun;
use guardproof_io::paths;
use itertools::Itertools;
use regex::bytes::Regex;

use crate::render::KINDS;

#[derive(Clone)]
pub struct ReportFile {
    render: fn(&StoredRun) -> Result<String>,
    path: PathBuf,
}

pub fn kinds() -> String {
    KINDS.iter().map(|(name, ..)| name).join(", ")
}

impl ReportFile {
    pub fn write(&self, run: &StoredRun) -> Result<()> {
        let write = || {
            self.path.parent().map(fs::create_dir_all).transpose()?;
            anyhow::Ok(fs::write(&self.path, (self.render)(run)?)?)
        };
        write().with_context(|| format!("cannot write the report {}", self.path.display()))
    }
}

impl FromStr for ReportFile {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, path) = (text.split_once('='))
            .filter(|(_, path)| !path.is_empty())
            .ok_or("give KIND=PATH, such as junit=report.xml")?;
        let &(_, render, _) = (KINDS.iter().find(|(known, ..)| *known == name))
            .ok_or_else(|| format!("unknown kind `{name}`: expected one of {}", kinds()))?;
        Ok(Self { render, path: path.into() })
    }
}

/// Removes the earlier reports that a command line would replace, even if it is not valid.
/// The inputs are not known yet, so whatever is no report stays, as does what another word names.
pub fn remove_earlier(words: &[OsString]) {
    let (mut reports, mut others, mut previous) = (Vec::new(), Vec::new(), "");
    for word in words.iter().map(OsString::as_os_str) {
        let text = word.to_str().unwrap_or_default();
        let value = text.strip_prefix("--report=").or((previous == "--report").then_some(text));
        let after_sign = |text| str::split_once(text, '=').map(|(_, rest)| OsStr::new(rest));
        match value {
            Some(value) => reports.extend(after_sign(value).map(Path::new)),
            None => others.extend(after_sign(text).into_iter().chain([word]).map(Path::new)),
        }
        previous = text;
    }
    let is_named = |path: &Path| others.iter().any(|other| is_same_file(other, path));
    reports.into_iter().filter(|path| is_report(path) && !is_named(path)).for_each(remove);
}

/// Refuses a report in the place of an input or of another report. Then empties each place.
/// An input that is a folder stands for all in it but earlier reports.
pub fn claim(reports: &[ReportFile], inputs: impl Iterator<Item = PathBuf>) -> Result<()> {
    let (inputs, mut taken) = (LazyCell::new(|| Vec::from_iter(inputs)), Vec::new());
    for ReportFile { path, .. } in reports {
        let (name, place) = (path.display(), paths::resolve(&std::path::absolute(path)?)?);
        ensure!(!taken.contains(&place), "two reports would be written to {name}");
        let is_inside = |folder: &Path| place.ancestors().any(|it| is_same_file(it, folder));
        let is_lost =
            |input: &PathBuf| is_same_file(input, path) || is_inside(input) && !is_report(path);
        ensure!(
            !has_content(path) || !inputs.iter().any(is_lost),
            "--report would overwrite {name}, which this command reads: give it another path"
        );
        taken.push(place);
    }
    reports.iter().map(|it| &*it.path).filter(|path| has_content(path)).for_each(remove);
    Ok(())
}

/// `/dev/stdout` may lead to a file, which is still the shell's to keep.
fn has_content(path: &Path) -> bool {
    let is_stream = path.starts_with("/dev/fd") || path.parent() == Some(Path::new("/dev"));
    !is_stream && path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0)
}

fn is_report(path: &Path) -> bool {
    let mut head = Vec::new();
    let is_read = has_content(path)
        && File::open(path).and_then(|file| file.take(1024).read_to_end(&mut head)).is_ok();
    let signatures = KINDS.iter().map(|(.., signature)| signature).join("|");
    let ours = Regex::new(&format!("(?s)^(?:{signatures})")).expect("they are valid");
    is_read && ours.is_match(&head)
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    identity(one).is_some_and(|found| Some(found) == identity(other))
}

/// A link stays, so that the report goes where it leads. A mounted file can only be emptied.
fn remove(path: &Path) {
    // If neither works, the report cannot be written either, and that is an error.
    let _ = path.canonicalize().and_then(fs::remove_file).or_else(|_| fs::write(path, ""));
}
