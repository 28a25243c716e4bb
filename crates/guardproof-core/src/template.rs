//! Text with `{{placeholders}}`. A value is put in once and never scanned again.

use std::collections::BTreeMap;
use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::{Regex, regex};
use serde_json::Value;

use crate::json::for_each_leaf;

/// Only a bare name is a placeholder, so `${{ github.sha }}` stays text. `\{{name}}` does too.
fn placeholder() -> &'static Regex {
    regex!(r"(\\?)\{\{(cookie\.[A-Za-z0-9_.-]+|[A-Za-z_][A-Za-z0-9_.]*)\}\}")
}

/// Values by placeholder name: `id`, `marker`, `env.TOKEN` and so on.
pub type Bindings = BTreeMap<String, String>;

/// What the name of a cookie's placeholder starts with.
pub const COOKIE_PREFIX: &str = "cookie.";

/// Gives `name` a value that was found in JSON. A number or a boolean stays one there.
pub fn bind_json(bindings: &mut Bindings, name: &str, value: &Value) {
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    let is_typed = value.is_number() || value.is_boolean();
    bindings.insert(as_json(name), if is_typed { text.clone() } else { String::new() });
    bindings.insert(name.into(), text);
}

/// The key of a value's JSON form, which no placeholder can name.
fn as_json(name: &str) -> String {
    format!("{name} as JSON")
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Template(String);

impl Template {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// Renders as `text`, whatever that looks like.
    pub fn literal(text: &str) -> Self {
        Self(placeholder().replace_all(text, r"$1\{{$2}}").into_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &str> {
        let unescaped = placeholder().captures_iter(&self.0).filter(|found| found[1].is_empty());
        unescaped.filter_map(|found| Some(found.get(2)?.as_str()))
    }

    pub fn mentions(&self, names: &[impl AsRef<str>]) -> bool {
        self.placeholders().any(|found| names.iter().any(|name| name.as_ref() == found))
    }

    /// The suite reader has checked each name, so one without a value stays as written.
    pub fn render(&self, bindings: &Bindings) -> String {
        self.render_with(bindings, str::to_owned)
    }

    /// Puts each value in as `escape` spells it.
    pub fn render_with(&self, bindings: &Bindings, escape: impl Fn(&str) -> String) -> String {
        placeholder()
            .replace_all(&self.0, |found: &regex::Captures| match bindings.get(&found[2]) {
                Some(value) if found[1].is_empty() => escape(value),
                _ => found[0][found[1].len()..].to_owned(),
            })
            .into_owned()
    }

    /// For a URL. A value in its login is escaped, and one that stands for more is not.
    pub fn render_url(&self, bindings: &Bindings) -> String {
        let start = self.0.find("://").map_or(0, |at| at + "://".len());
        let end = self.0[start..].find(['?', '#']).map_or(self.0.len(), |at| start + at);
        let login = start..self.0[start..end].rfind('@').map_or(start, |at| start + at);
        let part = |range: std::ops::Range<usize>| Self::new(&self.0[range]);
        let is_login = !self.0[login.clone()].contains('/');
        let escape = |value: &str| if is_login { percent_encode(value) } else { value.into() };
        part(0..start).render(bindings)
            + &part(login.clone()).render_with(bindings, escape)
            + &part(login.end..self.0.len()).render(bindings)
    }

    /// The placeholder that starts the text, if one does, and the rest.
    pub fn split_lead(&self) -> (Self, Self) {
        let lead = placeholder().find(&self.0).filter(|_| self.0.starts_with("{{"));
        let end = lead.filter(|lead| lead.start() == 0).map_or(0, |lead| lead.end());
        (Self::new(&self.0[..end]), Self::new(&self.0[end..]))
    }
}

/// Spells `text` as one segment of a path, or one value of a query or form.
pub fn percent_encode(text: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Spells `text` as the inside of a JSON string.
pub fn json_escape(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

impl fmt::Display for Template {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// JSON whose strings are templates. It is kept as text, which takes a tenth of the memory.
#[derive(Debug, Clone)]
pub struct JsonTemplate(String);

impl JsonTemplate {
    pub(crate) fn new(value: &Value) -> Self {
        Self(value.to_string())
    }

    pub(crate) fn is_object(&self) -> bool {
        self.0.starts_with('{')
    }

    pub fn render(&self, bindings: &Bindings) -> Value {
        let typed = |text: &str| {
            let name = text.strip_prefix("{{")?.strip_suffix("}}")?;
            bindings.get(&as_json(name))?.parse().ok()
        };
        let mut value =
            serde_json::from_str(&self.0).expect("we wrote it, within the limit on depth");
        for_each_leaf(&mut value, None, &|_, leaf| {
            if let Value::String(text) = leaf {
                *leaf =
                    typed(text).unwrap_or_else(|| Template::new(&*text).render(bindings).into());
            }
        });
        value
    }
}
