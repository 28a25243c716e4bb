//! Finds a suite on disk, and the variables that it names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use guardproof_core::json::strings;
use guardproof_core::redact::Secrets;
use guardproof_core::report::Skipped;
use guardproof_core::source::{Problem, Source};
use guardproof_core::suite::{Document, MOST_RESULTS, Node, Suite, check_count};
use guardproof_core::template::{Bindings, Template};
use percent_encoding::percent_decode_str;

use crate::text::{self, read_source};

pub const SUITE_FILE: &str = "guardproof.toml";

pub struct LoadedSuite {
    pub suite: Suite,
    /// The suite's own folder, which its paths start from.
    pub folder: PathBuf,
    /// `env.NAME` for each variable that is set.
    pub bindings: Bindings,
    pub secrets: Secrets,
    /// The entries of a contract that are not ours to run.
    pub skipped: Vec<Skipped>,
}

/// A problem, with the file that it points into.
#[derive(Debug, thiserror::Error)]
#[error("{}:{}: {problem}", file.path.display(), file.locate(problem.span.start).line)]
pub struct BadInput {
    pub file: Source,
    pub problem: Problem,
}

impl LoadedSuite {
    /// Reads a suite file, or the one in a folder. A fault in it is a [`BadInput`].
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let path = if path.is_dir() { path.join(SUITE_FILE) } else { path.to_owned() };
        Self::from_source(read_source(path.strip_prefix(".").unwrap_or(&path))?)
    }

    pub fn from_source(source: Source) -> anyhow::Result<Self> {
        Self::from_suite(
            Suite::parse(&source).map_err(|problem| BadInput { file: source, problem })?,
        )
    }

    pub fn from_suite(suite: Suite) -> anyhow::Result<Self> {
        let path = std::path::absolute(&suite.source.path)?;
        let folder = path.parent().map(Path::to_owned).unwrap_or_default();
        let (mut bindings, mut secrets) = (Bindings::new(), Secrets::default());
        for name in &suite.variables {
            if let Ok(value) = std::env::var(&name.value) {
                let name = format!("env.{}", name.value);
                secrets.add_variable(&name, &value);
                bindings.insert(name, value);
            }
        }
        hide_passwords(&suite, &bindings, &mut secrets);
        let mut loaded = Self { suite, folder, bindings, secrets, skipped: Vec::new() };
        loaded.read_payload_files().map_err(|problem| loaded.blame(problem))?;
        Ok(loaded)
    }

    /// A payload a line. Blank lines are not payloads.
    fn read_payload_files(&mut self) -> Result<(), Problem> {
        let mut count = 0;
        for index in 0..self.suite.probes.len() {
            let Some(file) = &self.suite.probes[index].steps.payload_file else { continue };
            let path = self.path_of(file);
            let problem = |message: String| Problem::new(&file.span, message);
            let unreadable = |error: anyhow::Error| problem(format!("{error:#}"));
            let source = read_source(&path).map_err(unreadable)?;
            let lines = text::lines(&source).map_err(unreadable)?;
            let payloads: Vec<_> = lines.take(MOST_RESULTS + 1).map(String::from).collect();
            count += payloads.len();
            check_count(count, &file.span)?;
            if payloads.is_empty() {
                return Err(problem(format!("{} holds no payload", path.display())));
            }
            self.suite.probes[index].steps.payloads = payloads;
        }
        Ok(())
    }

    /// Listing a suite needs none of its variables; running it needs them all.
    pub fn require_variables(&self) -> anyhow::Result<()> {
        let is_unset = |name: &str| !self.bindings.contains_key(&format!("env.{name}"));
        let Some(name) = self.suite.variables.iter().find(|it| is_unset(it)) else { return Ok(()) };
        Err(self.blame(Problem::new(&name.span, format!("the variable {} is not set", name.value))))
    }

    /// The files that a text of the suite, or a word in one, is the path of: payloads, scripts,
    /// databases and the like.
    pub fn named_files(&self) -> BTreeSet<PathBuf> {
        let Ok(document) = Document::parse(&self.suite.source.text) else { return BTreeSet::new() };
        let files_in = |node: Node| {
            let value = node.to_json();
            let words =
                strings(&value).into_iter().flat_map(|text| text.split_whitespace().chain([text]));
            Vec::from_iter(
                words.map(|word| self.path_of(&Template::new(word))).filter(|it| it.is_file()),
            )
        };
        document
            .all_later_tables()
            .flatten()
            .chain([document.root.clone()])
            .flat_map(files_in)
            .collect()
    }

    pub fn blame(&self, problem: Problem) -> anyhow::Error {
        let problem = Problem { message: self.secrets.redact(&problem.message), ..problem };
        BadInput { file: self.suite.source.clone(), problem }.into()
    }

    /// A path of the suite's: relative to it, or starting with `~/`.
    pub fn path_of(&self, path: &Template) -> PathBuf {
        path_from(&self.folder, &path.render(&self.bindings))
    }
}

pub fn path_from(folder: &Path, path: &str) -> PathBuf {
    match path.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => folder.join(path),
    }
}

/// Adds the passwords in the URLs of stores and variables, which a target may echo without the rest.
fn hide_passwords(suite: &Suite, variables: &Bindings, secrets: &mut Secrets) {
    let stores: Vec<_> = suite.stores.iter().map(|store| store.settings.to_json()).collect();
    let texts = stores.iter().flat_map(strings).chain(variables.values().map(String::as_str));
    // A placeholder is no secret, and its value is one already.
    for password in texts.flat_map(passwords).filter(|password| !password.starts_with("{{")) {
        secrets.add(password);
        secrets.add(&percent_decode_str(password).decode_utf8_lossy());
    }
}

/// As written. A URL parser would refuse a placeholder for the port, or a list of hosts.
fn passwords(text: &str) -> Vec<&str> {
    let Some((_, url)) = text.split_once("://") else { return Vec::new() };
    let (place, query) = url.split_once('?').unwrap_or((url, ""));
    let in_login = place.rsplit_once('@').and_then(|(login, _)| Some(login.split_once(':')?.1));
    let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
    let in_query = pairs.filter(|(name, _)| name.starts_with("pass")).map(|(_, value)| value);
    in_login.into_iter().chain(in_query).collect()
}
