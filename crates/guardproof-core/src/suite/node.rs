//! Typed access to a TOML document, where every error keeps its place.

use std::cell::RefCell;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;
use serde_json_path::JsonPath;
use strum::VariantArray;
use toml::de::{DeTable, DeValue};

use crate::source::{Problem, Span, Spanned};
use crate::template::{JsonTemplate, Template};

pub type Read<T> = Result<T, Problem>;

/// One value of the document.
#[derive(Debug, Clone)]
pub struct Node {
    pub span: Span,
    value: Kind,
}

#[derive(Debug, Clone)]
enum Kind {
    Scalar(Value),
    List(Vec<Node>),
    Table(Vec<(Spanned<String>, Node)>),
}

/// The placeholders that may stand in a template, and the variables that templates have named.
pub struct Scope<'a> {
    pub names: &'a [&'a str],
    pub variables: &'a RefCell<Vec<Spanned<String>>>,
}

impl Node {
    pub fn parse(text: &str) -> Read<Self> {
        let table = DeTable::parse(text).map_err(|error| {
            let problem = Problem::new(&error.span().unwrap_or(0..0), error.message());
            if text.contains('\0') {
                problem.help("this looks like UTF-16 without a byte order mark; save it as UTF-8")
            } else {
                problem
            }
        })?;
        Self::convert(0..0, DeValue::Table(table.into_inner()))
    }

    fn convert(span: Span, value: DeValue) -> Read<Self> {
        let out_of_range = || Problem::new(&span, "this number is out of range");
        let child = |item: toml::Spanned<DeValue>| Self::convert(item.span(), item.into_inner());
        let value = match value {
            DeValue::String(text) => Kind::Scalar(text.into()),
            DeValue::Boolean(flag) => Kind::Scalar(flag.into()),
            DeValue::Datetime(moment) => Kind::Scalar(moment.to_string().into()),
            DeValue::Integer(number) => {
                let number = i64::from_str_radix(number.as_str(), number.radix());
                Kind::Scalar(number.map_err(|_| out_of_range())?.into())
            }
            DeValue::Float(number) => {
                let number = number.as_str().parse().ok().and_then(serde_json::Number::from_f64);
                Kind::Scalar(number.ok_or_else(out_of_range)?.into())
            }
            DeValue::Array(items) => Kind::List(items.into_iter().map(child).collect::<Read<_>>()?),
            DeValue::Table(entries) => Kind::Table(
                entries
                    .into_iter()
                    .map(|(key, item)| {
                        let key =
                            Spanned { span: key.span(), value: key.into_inner().into_owned() };
                        Ok((key, child(item)?))
                    })
                    .collect::<Read<_>>()?,
            ),
        };
        Ok(Self { span, value })
    }

    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(&self.span, message)
    }

    pub fn expected(&self, wanted: &str) -> Problem {
        let found = match &self.value {
            Kind::Scalar(Value::String(_)) => "a string",
            Kind::Scalar(Value::Bool(_)) => "a boolean",
            Kind::Scalar(_) => "a number",
            Kind::List(_) => "a list",
            Kind::Table(_) => "a table",
        };
        self.problem(format!("expected {wanted}, found {found}"))
    }

    pub fn spanned<T>(&self, value: T) -> Spanned<T> {
        Spanned { value, span: self.span.clone() }
    }

    fn scalar<'a, T>(&'a self, wanted: &str, get: impl Fn(&'a Value) -> Option<T>) -> Read<T> {
        match &self.value {
            Kind::Scalar(value) => get(value),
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
            Kind::List(items) => Ok(items),
            _ => Err(self.expected("a list")),
        }
    }

    /// A list that is not empty, or a lone value in its place.
    pub fn one_or_more(&self) -> Read<&[Node]> {
        match &self.value {
            Kind::List(items) if items.is_empty() => {
                Err(self.problem("this list must not be empty"))
            }
            Kind::List(items) => Ok(items),
            _ => Ok(std::slice::from_ref(self)),
        }
    }

    pub fn entries(&self) -> Read<&[(Spanned<String>, Node)]> {
        match &self.value {
            Kind::Table(entries) => Ok(entries),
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

    /// The only one of `keys` that this table has.
    pub fn exactly_one<'k>(&self, keys: &[&'k str]) -> Read<(&'k str, &Node)> {
        let mut present = keys.iter().filter_map(|key| Some((*key, self.get(key)?)));
        match (present.next(), present.next()) {
            (Some(only), None) => Ok(only),
            (Some((first, _)), Some((second, node))) => {
                Err(node.problem(format!("`{first}` and `{second}` cannot be used together")))
            }
            (None, _) => Err(self.problem(format!("one of `{}` is needed", keys.join("`, `")))),
        }
    }

    /// A key that would be ignored is an error: the user believes that it is being checked.
    pub fn only_with(&self, key: &str, fits: bool, place: &str) -> Read<()> {
        match self.get(key) {
            Some(value) if !fits => Err(value.problem(format!("`{key}` only goes with {place}"))),
            _ => Ok(()),
        }
    }

    pub fn regex(&self) -> Read<Regex> {
        Regex::new(&self.name()?)
            .map_err(|error| self.problem("this is not a regex").help(error.to_string()))
    }

    pub fn json_path(&self) -> Read<JsonPath> {
        json_path(self.text()?, &self.span)
    }

    /// The placeholders that stand anywhere in this value.
    pub fn placeholders(&self) -> Vec<String> {
        match &self.value {
            Kind::Scalar(Value::String(text)) => {
                Template::new(text).placeholders().map(String::from).collect()
            }
            Kind::Scalar(_) => Vec::new(),
            Kind::List(items) => items.iter().flat_map(Self::placeholders).collect(),
            Kind::Table(entries) => entries.iter().flat_map(|(_, it)| it.placeholders()).collect(),
        }
    }

    /// Whether one of these placeholders says what a step acts on. Headers only say who acts.
    pub fn is_about(&self, names: &[impl AsRef<str>]) -> bool {
        match &self.value {
            Kind::Table(entries) => {
                entries.iter().any(|(key, item)| key.value != "headers" && item.is_about(names))
            }
            _ => self.placeholders().iter().any(|it| names.iter().any(|name| name.as_ref() == it)),
        }
    }

    /// The value as written, without its place. Equal settings give equal values.
    pub fn to_json(&self) -> Value {
        match &self.value {
            Kind::Scalar(value) => value.clone(),
            Kind::List(items) => items.iter().map(Self::to_json).collect(),
            Kind::Table(entries) => {
                entries.iter().map(|(key, item)| (key.value.clone(), item.to_json())).collect()
            }
        }
    }

    /// A template that is not blank.
    pub fn phrase(&self, scope: &Scope) -> Read<Template> {
        self.name().and_then(|_| self.template(scope))
    }

    /// A program and its arguments.
    pub fn argv(&self, scope: &Scope) -> Read<Vec<Template>> {
        let hint = |problem: Problem| {
            problem.help(r#"give the program and its arguments, as in ["sh", "-c", "…"]"#)
        };
        self.list().and_then(|_| self.one_or_more()).map_err(hint)?[0].name()?;
        self.templates(scope)
    }

    pub fn named_templates(&self, scope: &Scope) -> Read<Vec<(String, Template)>> {
        let entries = self.entries()?.iter();
        entries.map(|(name, value)| Ok((name.value.clone(), value.template(scope)?))).collect()
    }

    pub fn template(&self, scope: &Scope) -> Read<Template> {
        self.checked(Template::new(self.text()?), scope)
    }

    /// Checks the placeholders of a template that came from this value.
    pub fn checked(&self, template: Template, scope: &Scope) -> Read<Template> {
        for name in template.placeholders() {
            if let Some(variable) = name.strip_prefix("env.") {
                scope.variables.borrow_mut().push(self.spanned(variable.to_owned()));
            } else if !scope.names.contains(&name) {
                let known = [scope.names, &["env.NAME"]].concat();
                return Err(Problem::unknown(&self.span, "placeholder", name, &known));
            }
        }
        Ok(template)
    }

    pub fn templates(&self, scope: &Scope) -> Read<Vec<Template>> {
        self.list()?.iter().map(|item| item.template(scope)).collect()
    }

    pub fn json_template(&self, scope: &Scope) -> Read<JsonTemplate> {
        let inner = |node: &Node| Ok(node.json_template(scope)?.0);
        Ok(JsonTemplate(match &self.value {
            Kind::Scalar(Value::String(_)) => self.template(scope)?.as_str().into(),
            Kind::Scalar(value) => value.clone(),
            Kind::List(items) => items.iter().map(inner).collect::<Read<_>>()?,
            Kind::Table(entries) => entries
                .iter()
                .map(|(key, node)| Ok((key.value.clone(), inner(node)?)))
                .collect::<Read<_>>()?,
        }))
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
