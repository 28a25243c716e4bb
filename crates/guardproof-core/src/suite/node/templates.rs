//! Values that may hold placeholders.

use std::cell::RefCell;

use serde_json::Value;

use super::{Node, NodeValue, Read};
use crate::json::strings;
use crate::source::{Problem, Spanned};
use crate::template::{COOKIE_PREFIX, JsonTemplate, Template};

/// The placeholders that may stand in a template, and the variables that templates have named.
pub struct Scope<'a> {
    pub names: &'a [&'a str],
    pub variables: &'a RefCell<Vec<Spanned<String>>>,
}

impl Scope<'_> {
    /// Among `names`, it stands for every cookie.
    pub const COOKIE: &'static str = "cookie.NAME";

    fn has(&self, name: &str) -> bool {
        self.names.contains(&if name.starts_with(COOKIE_PREFIX) { Self::COOKIE } else { name })
    }
}

impl Node {
    pub fn placeholders(&self) -> Vec<String> {
        let templates: Vec<_> = strings(&self.to_json()).into_iter().map(Template::new).collect();
        templates.iter().flat_map(Template::placeholders).map(String::from).collect()
    }

    /// Whether one of these placeholders says what a step acts on. Headers only say who acts.
    pub fn is_about(&self, names: &[impl AsRef<str>]) -> bool {
        match &self.value {
            NodeValue::Table(entries) => {
                entries.iter().any(|(key, item)| key.value != "headers" && item.is_about(names))
            }
            _ => self.placeholders().iter().any(|it| names.iter().any(|name| name.as_ref() == it)),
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
        let mut named: Vec<_> = entries
            .map(|(name, value)| Ok((name.value.clone(), value.template(scope)?)))
            .collect::<Read<_>>()?;
        named.shrink_to_fit();
        Ok(named)
    }

    pub fn template(&self, scope: &Scope) -> Read<Template> {
        self.checked(Template::new(self.text()?), scope)
    }

    /// Checks the placeholders of a template that came from this value.
    pub fn checked(&self, template: Template, scope: &Scope) -> Read<Template> {
        for name in template.placeholders() {
            if let Some(variable) = name.strip_prefix("env.") {
                scope.variables.borrow_mut().push(self.spanned(variable.to_owned()));
            } else if !scope.has(name) {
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
        self.check_all(scope, 0).map(|()| JsonTemplate::new(&self.to_json()))
    }

    fn check_all(&self, scope: &Scope, depth: usize) -> Read<()> {
        const DEEPEST: usize = 127;
        let inner = |node: &Node| node.check_all(scope, depth + 1);
        match &self.value {
            NodeValue::Scalar(Value::String(_)) => self.template(scope).map(drop),
            NodeValue::Scalar(_) => Ok(()),
            _ if depth == DEEPEST => {
                Err(self.problem(format!("JSON may nest at most {DEEPEST} deep")))
            }
            NodeValue::List(items) => items.iter().try_for_each(inner),
            NodeValue::Table(entries) => entries.iter().try_for_each(|(_, node)| inner(node)),
        }
    }
}
