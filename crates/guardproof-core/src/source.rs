//! Input files, places in them, and the problems that point there.

use std::ops::{Deref, Range};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A range of bytes in a [`Source`].
pub type Span = Range<usize>;

/// A decoded input file.
#[derive(Debug, Clone)]
pub struct Source {
    pub path: PathBuf,
    pub text: String,
    line_starts: Vec<usize>,
}

impl Source {
    pub fn new(path: PathBuf, text: String) -> Self {
        let line_starts =
            std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { path, text, line_starts }
    }

    pub fn locate(&self, offset: usize) -> Location {
        let line = self.line_starts.partition_point(|start| *start <= offset);
        Location { file: self.path.display().to_string(), line }
    }

    /// Where `needle` first stands, or the top of the file.
    pub fn find(&self, needle: &str) -> Location {
        self.locate(self.text.find(needle).unwrap_or(0))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    pub file: String,
    pub line: usize,
}

/// A value, and where the user wrote it.
#[derive(Debug, Clone)]
pub struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

impl<T> Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// Something wrong in an input file.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub span: Span,
    pub message: String,
    pub help: Option<String>,
}

impl Problem {
    pub fn new(span: &Span, message: impl Into<String>) -> Self {
        Self { span: span.clone(), message: message.into(), help: None }
    }

    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// A name that is not among `known`, with the nearest one as a hint.
    pub fn unknown(span: &Span, what: &str, name: &str, known: &[&str]) -> Self {
        let help = match nearest(name, known) {
            Some(near) => format!("did you mean `{near}`?"),
            None if known.is_empty() => format!("no {what} is defined here"),
            None => format!("expected one of `{}`", known.join("`, `")),
        };
        Self::new(span, format!("unknown {what} `{name}`")).help(help)
    }
}

/// The known name that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    const LONGEST_NAME: usize = 200;
    const ALIKE: f64 = 0.8;
    let name = Some(name).filter(|name| name.len() <= LONGEST_NAME)?.to_lowercase();
    let rated = known.iter().map(|it| (strsim::jaro_winkler(&name, &it.to_lowercase()), *it));
    let alike = rated.filter(|(likeness, _)| *likeness >= ALIKE);
    alike.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

/// What an editor or a paste has done to the line at `offset`, which a parser's error would not say.
pub(crate) fn saving_fault(text: &str, offset: usize) -> Option<&'static str> {
    let start = text.get(..offset)?.rfind('\n').map_or(0, |at| at + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    Some(if text.contains('\0') {
        "this looks like UTF-16 without a byte order mark; save it as UTF-8"
    } else if line.starts_with("```") {
        "this is a Markdown fence; remove it"
    } else if line.trim_start().starts_with("//") || line.trim_start().starts_with("/*") {
        "this format has no such comment; remove it"
    } else if line.trim_start().starts_with(']') && text[..start].trim_end().ends_with(',') {
        "a comma stands after the last item; remove it"
    } else if line.contains('\u{a0}') {
        "this line holds a no-break space; use a plain one"
    } else if line.contains(['“', '”', '‘', '’']) {
        "this line holds a curly quote; use a straight one"
    } else {
        return None;
    })
}

impl std::fmt::Display for Location {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}

impl Location {
    pub fn top_of(file: impl Into<String>) -> Self {
        Self { file: file.into(), line: 1 }
    }
}
