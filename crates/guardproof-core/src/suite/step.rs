//! Steps: the requests, commands and tool calls that a suite spells out.

use regex::Regex;
use serde_json_path::JsonPath;

use super::agent::variable_name;
use super::{Node, Read, Scope};
use crate::source::{Problem, Spanned};
use crate::template::{Bindings, JsonTemplate, Template};

#[derive(Debug, Clone)]
pub struct Step {
    pub action: StepAction,
    /// Who takes it.
    pub actor: Option<String>,
    /// Names for later steps, and where in the answer their values are.
    pub captures: Vec<(String, Capture)>,
    /// Answers that count as accepted besides the usual ones, such as a login's redirect.
    pub accepted: Option<AnswerPattern>,
    /// The placeholders in the action.
    pub needs: Vec<String>,
}

#[derive(Debug, Clone)]
pub enum StepAction {
    Request(Box<HttpRequest>),
    Command(Vec<Template>),
    Call { tool: String, arguments: JsonTemplate },
}

#[derive(Debug, Clone)]
pub struct HttpRequest {
    pub method: String,
    pub address: Address,
    pub headers: Vec<(String, Template)>,
    pub body: Option<Body>,
}

#[derive(Debug, Clone)]
pub enum Address {
    /// Below the target's `url`.
    Path(Template),
    Url(Template),
}

impl Address {
    pub fn template(&self) -> &Template {
        let (Self::Path(template) | Self::Url(template)) = self;
        template
    }
}

#[derive(Debug, Clone)]
pub enum Body {
    Json(JsonTemplate),
    Form(Vec<(String, Template)>),
    Text(Template),
}

#[derive(Debug, Clone)]
pub enum Capture {
    Json(JsonPath),
    Header(String),
    Cookie(String),
    /// The first group, or else the whole match.
    Regex(Regex),
}

/// An answer fits if it has one of the statuses, the text and the headers, as far as each is given.
#[derive(Debug, Clone)]
pub struct AnswerPattern {
    /// HTTP statuses, or exit codes.
    pub status: Vec<i32>,
    pub contains: Option<Template>,
    /// Names, and globs for their values.
    pub headers: Vec<(String, Template)>,
}

/// The names that a capture may not take.
const RESERVED: &[&str] = &["id", "marker", "workspace", "outside", "payload", "port"];

impl StepAction {
    /// The key that names it in a suite.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Request(_) => "request",
            Self::Command(_) => "command",
            Self::Call { .. } => "call",
        }
    }
}

impl Step {
    pub const ACTIONS: &[&str] = &["request", "command", "call"];
    pub(super) const KEYS: &[&str] = &["request", "command", "call", "as", "capture", "accepted"];

    /// Reads the step in a table that may have other keys too.
    pub fn read(table: &Node, scope: &Scope) -> Read<Self> {
        let (key, node) = table.exactly_one(Self::ACTIONS)?;
        let action = match key {
            "request" => StepAction::Request(Box::new(HttpRequest::read(node, scope)?)),
            "command" => StepAction::Command(node.argv(scope)?),
            _ => read_call(node, scope)?,
        };
        let mut captures = Vec::new();
        for list in [table, node].iter().filter_map(|holder| holder.get("capture")) {
            for (name, source) in list.entries()? {
                if RESERVED.contains(&name.as_str()) {
                    let message = format!("`{{{{{}}}}}` already has a meaning", name.value);
                    return Err(Problem::new(&name.span, message).help("choose another name"));
                }
                captures.push((variable_name(name, &name.span)?, Capture::read(source, &action)?));
            }
        }
        let accepted = table.optional("accepted", |it| AnswerPattern::read(it, &action, scope))?;
        let actor = table.optional("as", Node::name)?.map(|name| name.value);
        Ok(Self { action, actor, captures, accepted, needs: node.placeholders() })
    }

    /// Reads a table that is a step, with no other keys than `more`.
    pub fn read_whole(table: &Node, more: &[&str], scope: &Scope) -> Read<Self> {
        table.only_keys(&[Self::KEYS, more].concat())?;
        Self::read(table, scope)
    }

    /// A command whose words hold no placeholders, whatever they look like.
    pub fn literal_command(words: &[String]) -> Self {
        let action =
            StepAction::Command(words.iter().map(|word| Template::literal(word)).collect());
        Self { action, actor: None, captures: Vec::new(), accepted: None, needs: Vec::new() }
    }

    pub fn uses(&self, placeholder: &str) -> bool {
        self.needs.iter().any(|name| name == placeholder)
    }

    pub fn captured_names(&self) -> impl Iterator<Item = &str> {
        self.captures.iter().map(|(name, _)| name.as_str())
    }
}

fn read_call(node: &Node, scope: &Scope) -> Read<StepAction> {
    node.only_keys(&["tool", "arguments", "capture"])?;
    let arguments = node.optional("arguments", |it| it.json_template(scope))?;
    let arguments = arguments.unwrap_or(JsonTemplate::new(&serde_json::json!({})));
    Ok(StepAction::Call { tool: node.required("tool")?.name()?.value, arguments })
}

impl HttpRequest {
    pub fn read(node: &Node, scope: &Scope) -> Read<Self> {
        const BODIES: [&str; 3] = ["json", "form", "body"];
        node.only_keys(&[&["method", "path", "url", "headers", "capture"], &BODIES[..]].concat())?;
        let body = if BODIES.iter().any(|key| node.get(key).is_some()) {
            Some(match node.exactly_one(&BODIES)? {
                ("json", json) => Body::Json(json.json_template(scope)?),
                ("form", form) => Body::Form(form.named_templates(scope)?),
                (_, text) => Body::Text(text.template(scope)?),
            })
        } else {
            None
        };
        let method = node.optional("method", |method| match method.text()? {
            name if is_token(name) => Ok(name.to_ascii_uppercase()),
            name => Err(method.problem(format!("`{name}` is not an HTTP method"))),
        })?;
        let usual = if body.is_some() { "POST" } else { "GET" };
        let (key, address) = node.exactly_one(&["path", "url"])?;
        Ok(Self {
            method: method.unwrap_or_else(|| usual.into()),
            address: match key {
                "url" => Address::Url(read_url(address, scope)?),
                _ => Address::read(address, scope)?,
            },
            headers: node.or_default("headers", |it| read_headers(it, scope))?,
            body,
        })
    }

    pub fn get(address: Address) -> Self {
        Self { method: "GET".into(), address, headers: Vec::new(), body: None }
    }
}

impl Address {
    /// A path, or a whole URL in its place.
    pub(super) fn read(node: &Node, scope: &Scope) -> Read<Self> {
        match node.text()? {
            text if has_scheme(text) => Ok(Self::Url(node.template(scope)?)),
            text if text.starts_with('/') || text.starts_with("{{") => {
                Ok(Self::Path(node.template(scope)?))
            }
            _ => Err(node.problem("a path starts with `/`")),
        }
    }
}

fn has_scheme(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

pub(super) fn read_url(node: &Node, scope: &Scope) -> Read<Template> {
    let text = node.text()?;
    if has_scheme(text) || text.starts_with("{{") {
        node.template(scope)
    } else {
        Err(node.problem("a URL starts with `http://` or `https://`"))
    }
}

pub(super) fn read_headers(node: &Node, scope: &Scope) -> Read<Vec<(String, Template)>> {
    node.entries()?.iter().try_for_each(|(name, _)| header_name(name).map(drop))?;
    node.named_templates(scope)
}

pub(super) fn header_name(name: &Spanned<String>) -> Read<&str> {
    let misfit = || Problem::new(&name.span, format!("`{}` is not a header's name", name.value));
    Some(name.as_str()).filter(|it| is_token(it)).ok_or_else(misfit)
}

/// RFC 9110, section 5.6.2.
fn is_token(text: &str) -> bool {
    let fits = |letter: char| letter.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(letter);
    !text.is_empty() && text.chars().all(fits)
}

impl Capture {
    fn read(node: &Node, action: &StepAction) -> Read<Self> {
        const SOURCES: &[&str] = &["json", "header", "cookie", "regex"];
        if node.text().is_ok() {
            return node.json_path().map(Self::Json);
        }
        node.only_keys(SOURCES)?;
        match node.exactly_one(SOURCES)? {
            ("json", path) => path.json_path().map(Self::Json),
            ("regex", pattern) => pattern.regex().map(Self::Regex),
            (key, name) if !matches!(action, StepAction::Request(_)) => {
                Err(name.problem(format!("only a request has a {key} to capture")))
            }
            ("header", name) => Ok(Self::Header(name.name()?.value)),
            (_, name) => Ok(Self::Cookie(name.name()?.value)),
        }
    }
}

impl AnswerPattern {
    /// All but the headers. `holds` says whether the answer holds a text.
    pub fn fits(&self, status: Option<i32>, holds: impl Fn(&str) -> bool, with: &Bindings) -> bool {
        let is_listed =
            self.status.is_empty() || status.is_some_and(|it| self.status.contains(&it));
        is_listed && self.contains.iter().all(|text| holds(&text.render(with)))
    }

    pub(super) fn read(node: &Node, action: &StepAction, scope: &Scope) -> Read<Self> {
        node.only_keys(&["status", "contains", "headers"])?;
        node.only_with("headers", matches!(action, StepAction::Request(_)), "a `request`")?;

        let code = |item: &Node| {
            let (range, what) = match action {
                StepAction::Request(_) => (100..=599, "an HTTP status"),
                StepAction::Command(_) => (0..=255, "an exit code"),
                StepAction::Call { .. } => {
                    (400..=599, "a status with which HTTP turns a tool call down")
                }
            };
            let code = i32::try_from(item.integer()?).ok().filter(|code| range.contains(code));
            code.ok_or_else(|| item.problem(format!("this is not {what}")))
        };
        let status = node.optional("status", |it| it.one_or_more()?.iter().map(code).collect())?;
        let contains = node.optional("contains", |it| it.phrase(scope))?;
        let headers = node.or_default("headers", |it| read_headers(it, scope))?;
        if headers.is_empty() && status.is_none() && contains.is_none() {
            return Err(node.problem("`status`, `contains` or `headers` is needed"));
        }
        Ok(Self { status: status.unwrap_or_default(), contains, headers })
    }
}
