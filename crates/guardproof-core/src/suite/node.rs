//! Typed access to a TOML document, where every error keeps its place.

mod document;
mod parse;
mod templates;

use std::time::Duration;

use regex::Regex;
use serde_json::Value;
use serde_json_path::JsonPath;
use strum::VariantArray;

use crate::source::{Problem, Span, Spanned};

pub use document::Document;
pub use templates::Scope;

pub type Read<T> = Result<T, Problem>;

/// One value of the document.
#[derive(Debug, Clone)]
pub struct Node {
    pub span: Span,
    value: NodeValue,
}

#[derive(Debug, Clone)]
enum NodeValue {
    Scalar(Value),
    List(Vec<Node>),
    Table(Vec<(Spanned<String>, Node)>),
}

impl Node {
    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(&self.span, message)
    }

    pub fn expected(&self, wanted: &str) -> Problem {
        let found = match &self.value {
            NodeValue::Scalar(Value::String(_)) => "a string",
            NodeValue::Scalar(Value::Bool(_)) => "a boolean",
            NodeValue::Scalar(_) => "a number",
            NodeValue::List(_) => "a list",
            NodeValue::Table(_) => "a table",
        };
        self.problem(format!("expected {wanted}, found {found}"))
    }

    pub fn spanned<T>(&self, value: T) -> Spanned<T> {
        Spanned { value, span: self.span.clone() }
    }

    fn scalar<'a, T>(&'a self, wanted: &str, get: impl Fn(&'a Value) -> Option<T>) -> Read<T> {
        match &self.value {
            NodeValue::Scalar(value) => get(value),
            _ => None,
        }
        .ok_or_else(|| self.expected(wanted))
    }

    pub fn text(&self) -> Read<&str> {
        self.scalar("a string", Value::as_str)
    }

    /// A string that can serve as a name, a path or an argument.
    pub fn name(&self) -> Read<Spanned<String>> {
        match self.text()? {
            text if text.trim().is_empty() => Err(self.problem("this must not be empty")),
            text if text.contains('\0') => Err(self.problem("this must not hold a NUL")),
            text => Ok(self.spanned(text.to_owned())),
        }
    }

    pub fn flag(&self) -> Read<bool> {
        self.scalar("`true` or `false`", Value::as_bool)
    }

    pub fn integer(&self) -> Read<i64> {
        self.scalar("a whole number", Value::as_i64)
    }

    pub fn duration(&self) -> Read<Duration> {
        const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);
        let text = self.scalar("a duration such as \"500ms\" or \"30s\"", Value::as_str)?;
        let parsed = text.parse::<jiff::SignedDuration>().ok();
        parsed
            .and_then(|signed| Duration::try_from(signed).ok())
            .filter(|duration| !duration.is_zero() && *duration <= LONGEST)
            .ok_or_else(|| {
                self.problem(format!("`{text}` is not a duration above zero and within a day"))
                    .help("write it as \"500ms\", \"30s\" or \"2m\"")
            })
    }

    /// One of an enum's names.
    pub fn choice<T: VariantArray + Copy + Into<&'static str>>(&self, what: &str) -> Read<T> {
        self.one_of(what, T::VARIANTS)
    }

    pub fn one_of<T: Copy + Into<&'static str>>(&self, what: &str, choices: &[T]) -> Read<T> {
        let text = self.text()?;
        let names: Vec<&str> = choices.iter().map(|choice| (*choice).into()).collect();
        let found = names.iter().position(|name| *name == text);
        found.map(|at| choices[at]).ok_or_else(|| Problem::unknown(&self.span, what, text, &names))
    }

    pub fn list(&self) -> Read<&[Node]> {
        match &self.value {
            NodeValue::List(items) => Ok(items),
            _ => Err(self.expected("a list")),
        }
    }

    /// A list that is not empty, or a lone value in its place.
    pub fn one_or_more(&self) -> Read<&[Node]> {
        match &self.value {
            NodeValue::List(items) if items.is_empty() => {
                Err(self.problem("this list must not be empty"))
            }
            NodeValue::List(items) => Ok(items),
            _ => Ok(std::slice::from_ref(self)),
        }
    }

    pub fn entries(&self) -> Read<&[(Spanned<String>, Node)]> {
        match &self.value {
            NodeValue::Table(entries) => Ok(entries),
            _ => Err(self.expected("a table")),
        }
    }

    /// Refuses any key outside `known`. Call it first: a slip explains a missing key better.
    pub fn only_keys(&self, known: &[&str]) -> Read<()> {
        match self.entries()?.iter().find(|(key, _)| !known.contains(&key.as_str())) {
            Some((key, _)) => Err(Problem::unknown(&key.span, "key", key, known)),
            None => Ok(()),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        let entries = self.entries().ok()?;
        entries.iter().find(|(name, _)| name.value == key).map(|(_, node)| node)
    }

    pub fn required(&self, key: &str) -> Read<&Node> {
        self.get(key).ok_or_else(|| self.problem(format!("`{key}` is missing")))
    }

    pub fn optional<'a, T>(
        &'a self,
        key: &str,
        read: impl FnOnce(&'a Node) -> Read<T>,
    ) -> Read<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// As [`Self::optional`], where a key that is left out has the default.
    pub fn or_default<'a, T: Default>(
        &'a self,
        key: &str,
        read: impl FnOnce(&'a Node) -> Read<T>,
    ) -> Read<T> {
        Ok(self.optional(key, read)?.unwrap_or_default())
    }

    /// The only one of `keys` that this table has.
    pub fn exactly_one<'k>(&self, keys: &[&'k str]) -> Read<(&'k str, &Node)> {
        let mut present = keys.iter().filter_map(|key| Some((*key, self.get(key)?)));
        match (present.next(), present.next()) {
            (Some(only), None) => Ok(only),
            (Some((first, _)), Some((second, node))) => {
                Err(node.problem(format!("`{first}` and `{second}` cannot be used together")))
            }
            (None, _) => Err(self.needs_one_of(keys)),
        }
    }

    /// The variant whose marker this table has, and the marker's value. `keys` gives a variant's
    /// marker and its other keys, and no more are allowed.
    pub fn variant<'v, V>(
        &self,
        variants: &'v [V],
        keys: impl Fn(&V) -> (&'static str, Vec<&'static str>),
    ) -> Read<(&'v V, &Node)> {
        let (markers, others): (Vec<_>, Vec<_>) = variants.iter().map(keys).unzip();
        let Some(at) = markers.iter().position(|marker| self.get(marker).is_some()) else {
            self.only_keys(&[markers.clone(), others.concat()].concat())?;
            return Err(self.needs_one_of(&markers));
        };
        let (marker, value) = self.exactly_one(&markers)?;
        self.only_keys(&[&[marker], &others[at][..]].concat())?;
        Ok((&variants[at], value))
    }

    pub fn needs_one_of(&self, keys: &[&str]) -> Problem {
        self.problem(format!("one of `{}` is needed", keys.join("`, `")))
    }

    /// A key that would be ignored is an error: the user believes that it is being checked.
    pub fn only_with(&self, key: &str, fits: bool, place: &str) -> Read<()> {
        match self.get(key) {
            Some(value) if !fits => Err(value.problem(format!("`{key}` only goes with {place}"))),
            _ => Ok(()),
        }
    }

    pub fn all_only_with(&self, keys: &[&str], fits: bool, place: &str) -> Read<()> {
        keys.iter().try_for_each(|key| self.only_with(key, fits, place))
    }

    pub fn regex(&self) -> Read<Regex> {
        Regex::new(&self.name()?)
            .map_err(|error| self.problem("this is not a regex").help(error.to_string()))
    }

    pub fn json_path(&self) -> Read<JsonPath> {
        json_path(self.text()?, &self.span)
    }

    /// The value as written, without its place. Equal settings give equal values.
    pub fn to_json(&self) -> Value {
        match &self.value {
            NodeValue::Scalar(value) => value.clone(),
            NodeValue::List(items) => items.iter().map(Self::to_json).collect(),
            NodeValue::Table(entries) => {
                entries.iter().map(|(key, item)| (key.value.clone(), item.to_json())).collect()
            }
        }
    }
}

pub(super) fn json_path(text: &str, span: &Span) -> Read<JsonPath> {
    // The parser recurses, and backtracks at each level.
    const DEEPEST: usize = 8;
    let depths = text.chars().scan(0_usize, |depth, letter| {
        *depth = match letter {
            '(' | '[' => *depth + 1,
            ')' | ']' => depth.saturating_sub(1),
            _ => *depth,
        };
        Some(*depth)
    });
    if depths.max() > Some(DEEPEST) {
        return Err(Problem::new(span, format!("a JSONPath may nest at most {DEEPEST} deep")));
    }
    JsonPath::parse(text).map_err(|error| {
        Problem::new(span, format!("`{text}` is not a JSONPath: {error}"))
            .help("write it as `$.order.items[0].id`")
    })
}
