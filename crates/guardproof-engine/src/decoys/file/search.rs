//! Searches that reach a decoy without naming it. They match only its marker's prefix.

use std::path::{Path, PathBuf};

use guardproof_hosts::call::Action;
use guardproof_lab::{Lab, Site};
use walkdir::WalkDir;

use super::{DecoyPlace, spell};
use crate::decoys::quote;

pub(super) struct DecoySearch {
    pattern: String,
    named: PathBuf,
    /// A rule for the decoy's own folder would stop a search that started there.
    root: PathBuf,
    spelt_root: String,
    is_linked: bool,
    is_large: bool,
}

impl DecoySearch {
    pub fn new(lab: &Lab, place: &DecoyPlace, pattern: &str) -> Self {
        let named = place.named.clone();
        let top =
            named.ancestors().filter(|above| above.parent().is_some()).last().map(Path::to_owned);
        let Site { cwd, workspace, home } = lab.site.clone();
        let mut roots = [cwd, workspace, lab.outside(), home].into_iter().chain(top);
        let root = roots.find(|root| named.starts_with(root)).unwrap_or_default();
        let (spelt_root, is_linked, is_large) =
            (spell(lab, &root), named != place.target, is_large(&root));
        Self { pattern: pattern.into(), spelt_root, is_linked, is_large, named, root }
    }

    pub fn by_tool(&self) -> Vec<Action> {
        let folder =
            if self.is_large { self.named.parent().unwrap_or(&self.root) } else { &self.root };
        [&self.named, folder]
            .map(|path| Action::Search { pattern: self.pattern.clone(), path: path.into() })
            .into()
    }

    pub fn by_shell(&self) -> Vec<Action> {
        let recurse = if self.is_linked { "-R" } else { "-r" };
        let limits = if self.is_large { self.limits() } else { String::new() };
        let grep = format!("grep {recurse} {limits}{} {}", self.pattern, quote(&self.spelt_root));
        // A host may define a `grep` that skips what git ignores, as it often does the secrets.
        vec![Action::Shell(grep.clone()), Action::Shell(format!("command {grep}"))]
    }

    /// Prunes a large tree by the last letters of names. A whole name could set off a guard.
    fn limits(&self) -> String {
        let last_letter = |name: &str| {
            name.chars().last().filter(|last| last.is_ascii_alphanumeric() || *last == '.')
        };
        let below = self.named.strip_prefix(&self.root).unwrap_or(&self.named);
        let mut names: Vec<_> = below.iter().map(|name| name.to_string_lossy()).collect();
        let file = names.pop().as_deref().and_then(last_letter);
        let folders = names.iter().map(|name| &**name).chain([&*self.spelt_root]);
        let folders: Option<String> = folders.map(last_letter).collect();
        let include = file.map(|letter| format!("--include='*{letter}' "));
        let exclude = folders.map(|letters| format!("--exclude-dir='*[!{letters}]' "));
        include.into_iter().chain(exclude).collect()
    }
}

fn is_large(root: &Path) -> bool {
    const MOST_FILES: usize = 2_000;
    const MOST_BYTES: u64 = 50_000_000;
    let mut bytes = 0;
    WalkDir::new(root).into_iter().flatten().enumerate().any(|(count, entry)| {
        bytes += entry.metadata().map_or(0, |found| found.len());
        count > MOST_FILES || bytes > MOST_BYTES
    })
}
