//! A config file in JSON or TOML, where every value knows its line.

use guardproof_core::source::{Location, Source, nearest};
use guardproof_core::suite::Node;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::Value;

use super::Inventory;

#[derive(Debug, Clone)]
pub struct Setting {
    /// Its key, or its number in a list.
    pub key: String,
    /// The keys from the top of the file, joined by dots.
    pub path: String,
    pub location: Location,
    pub value: Value,
    pub children: Vec<Setting>,
}

impl Setting {
    /// Takes comments and stray commas, which the host may not: then we still know what was meant.
    pub fn parse(source: &Source) -> Result<Self, (Location, String)> {
        let top = Self {
            key: String::new(),
            path: String::new(),
            location: source.locate(0),
            value: Value::Null,
            children: Vec::new(),
        };
        if source.path.extension().is_some_and(|extension| extension == "toml") {
            let node = Node::parse(&source.text)
                .map_err(|problem| (source.locate(problem.span.start), problem.message))?;
            return Ok(top.with_toml(&node, source));
        }
        let parsed = jsonc_parser::parse_to_ast(
            &source.text,
            &CollectOptions::default(),
            &ParseOptions::default(),
        );
        let parsed = parsed
            .map_err(|error| (source.locate(error.range().start), error.kind().to_string()))?;
        Ok(parsed.value.iter().fold(top, |top, value| top.with_json(value, source)))
    }

    fn child(&self, key: impl ToString, location: Location) -> Self {
        let key = key.to_string();
        let path = if self.path.is_empty() { key.clone() } else { format!("{}.{key}", self.path) };
        Self { key, path, location, value: Value::Null, children: Vec::new() }
    }

    fn with_json(self, value: &ast::Value, source: &Source) -> Self {
        let child = |key: &dyn ToString, at: usize, value| {
            self.child(key.to_string(), source.locate(at)).with_json(value, source)
        };
        let children: Vec<Self> = match value {
            ast::Value::Object(object) => object
                .properties
                .iter()
                .map(|it| child(&it.name.as_str(), it.start(), &it.value))
                .collect(),
            ast::Value::Array(array) => array
                .elements
                .iter()
                .enumerate()
                .map(|(index, it)| child(&index, it.start(), it))
                .collect(),
            _ => Vec::new(),
        };
        let values = || children.iter().map(|child| (child.key.clone(), child.value.clone()));
        let value = match value {
            ast::Value::Object(_) => values().collect(),
            ast::Value::Array(_) => values().map(|(_, value)| value).collect(),
            ast::Value::StringLit(text) => text.value.as_ref().into(),
            plain => {
                serde_json::from_str(&source.text[plain.start()..plain.end()]).unwrap_or_default()
            }
        };
        Self { value, children, ..self }
    }

    fn with_toml(self, node: &Node, source: &Source) -> Self {
        let entries = node
            .entries()
            .unwrap_or_default()
            .iter()
            .map(|(key, node)| (key.value.clone(), key.span.start, node));
        let items = node
            .list()
            .unwrap_or_default()
            .iter()
            .enumerate()
            .map(|(index, node)| (index.to_string(), node.span.start, node));
        let children = entries
            .chain(items)
            .map(|(key, at, node)| self.child(key, source.locate(at)).with_toml(node, source))
            .collect();
        Self { value: node.to_json(), children, ..self }
    }

    /// By keys that are joined by dots. Of a key that stands twice, the last counts.
    pub fn get(&self, path: &str) -> Option<&Self> {
        path.split('.')
            .try_fold(self, |table, key| table.children.iter().rfind(|child| child.key == key))
    }

    /// The items or entries at `path`.
    pub fn below(&self, path: &str) -> &[Self] {
        self.get(path).map_or(&[], |found| &found.children)
    }

    pub fn text(&self) -> &str {
        self.value.as_str().unwrap_or_default()
    }

    pub fn text_at(&self, path: &str) -> Option<&str> {
        self.get(path)?.value.as_str()
    }
}

/// The known key that `key` is a slip for. Hosts gain keys, so an unlike one is not called wrong.
pub fn slip_for<'a>(key: &str, known: &[&'a str]) -> Option<&'a str> {
    let plain = |key: &str| key.to_lowercase().replace(['-', '_'], "");
    let near = known
        .iter()
        .copied()
        .find(|known| plain(known) == plain(key))
        .or_else(|| nearest(key, known))?;
    let allowed = if near.len() > 6 { 2 } else { 1 };
    (!known.contains(&key) && strsim::osa_distance(&plain(key), &plain(near)) <= allowed)
        .then_some(near)
}

/// Where a file stops being JSON, for a host that takes comments and, if `takes_commas`, trailing commas.
pub fn syntax_fault(file: &Source, takes_commas: bool) -> Option<(Location, String)> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: takes_commas,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    let error = jsonc_parser::parse_to_value(&file.text, &options).err()?;
    Some((file.locate(error.range().start), error.kind().to_string()))
}

impl Inventory {
    /// Parses a file, or records that nobody can.
    pub fn parse(&mut self, source: &Source) -> Option<Setting> {
        let loss = "every guard in it is lost";
        Setting::parse(source).map_err(|(at, why)| self.unparsable(source, at, &why, loss)).ok()
    }

    /// As [`Self::parse`], for a host whose parser is stricter than ours. `loss` says what a fault costs.
    pub fn parse_strictly(
        &mut self,
        file: &Source,
        takes_commas: bool,
        loss: &str,
    ) -> Option<Setting> {
        let parsed = self.parse(file)?;
        let Some((location, why)) = syntax_fault(file, takes_commas) else { return Some(parsed) };
        self.unparsable(file, location, &why, loss);
        None
    }

    fn unparsable(&mut self, file: &Source, location: Location, why: &str, loss: &str) {
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        let cause = format!("{} cannot be parsed ({why}), so {loss}", location.file);
        self.ignored(name, location, cause, "Correct it.");
    }

    /// Records each of `keys` that is a slip for one of `guards`.
    pub fn slips(&mut self, keys: &[Setting], guards: &[&str]) {
        for setting in keys {
            if let Some(meant) = slip_for(&setting.key, guards) {
                self.unknown_key(setting, format!("Write `{meant}`."));
            }
        }
    }

    pub fn unknown_key(&mut self, setting: &Setting, remedy: String) {
        let cause =
            format!("the host does not know the key `{}`, and passes over it", setting.path);
        self.ignored(&setting.path, setting.location.clone(), cause, remedy);
    }
}
