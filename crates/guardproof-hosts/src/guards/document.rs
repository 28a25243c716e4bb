//! A config file in JSON or TOML, where every value knows its line.

use guardproof_core::edit::{Edit, KeyPath, Operation, key_path};
use guardproof_core::evidence::Advice;
use guardproof_core::json::{entries, items};
use guardproof_core::source::{Location, Source, nearest};
use guardproof_core::suite::Node;
use guardproof_io::paths;
use jsonc_parser::common::Ranged;
use jsonc_parser::{ParseOptions, ast};
use regex::regex;
use serde_json::{Value, json};

use super::{GuardKind, Inventory};

#[derive(Debug, Clone, Default)]
pub struct Setting {
    /// Its key, or its number in a list.
    pub key: String,
    /// The keys from the top of the file, joined by dots.
    pub path: String,
    pub location: Location,
    pub value: Value,
    pub children: Vec<Setting>,
    /// The keys of the table or the list that holds it, if an edit can reach that.
    holder: Option<KeyPath>,
    pub(super) is_item: bool,
}

impl Setting {
    pub(super) fn new(key: &str, location: Location) -> Self {
        Self { key: key.into(), path: key.into(), location, ..Self::default() }
    }

    /// Takes comments and stray commas, which the host may not: then we still know what was meant.
    pub fn parse(source: &Source) -> Result<Self, (Location, String)> {
        let top = Self { holder: Some(KeyPath::new()), ..Self::new("", source.locate(0)) };
        if source.path.extension().is_some_and(|extension| extension == "toml") {
            let node = Node::parse(&source.text)
                .map_err(|problem| (source.locate(problem.span.start), problem.message))?;
            return Ok(top.with_toml(&node, source));
        }
        let parsed =
            jsonc_parser::parse_to_ast(&source.text, &Default::default(), &Default::default())
                .map_err(|error| (source.locate(error.range().start), error.kind().to_string()))?;
        Ok(parsed.value.iter().fold(top, |top, value| top.with_json(value, source)))
    }

    /// A value that was read by other means, all of which is reported at `location`.
    pub fn of_value(key: &str, value: &Value, location: &Location) -> Self {
        let members = entries(value).map(|(key, it)| Self::of_value(key, it, location));
        let items = items(value)
            .iter()
            .map(|it| Self { is_item: true, ..Self::of_value("", it, location) });
        Self {
            value: value.clone(),
            children: members.chain(items).collect(),
            ..Self::new(key, location.clone())
        }
    }

    fn child(&self, key: impl ToString, location: Location, is_item: bool) -> Self {
        let key = key.to_string();
        let path = if self.path.is_empty() { key.clone() } else { format!("{}.{key}", self.path) };
        Self { path, holder: self.key_path(), is_item, ..Self::new(&key, location) }
    }

    fn key_path(&self) -> Option<KeyPath> {
        let own = Some(self.key.clone()).filter(|_| !self.path.is_empty());
        Some(self.holder.clone().filter(|_| !self.is_item)?.into_iter().chain(own).collect())
    }

    /// Advice to write `meant` in place of this key or item.
    pub fn respelt(&self, cause: impl Into<String>, meant: &str) -> Advice {
        let operation = match (self.holder.clone(), self.key_path()) {
            (Some(table), Some(key)) => Operation::Move(key, [table, vec![meant.into()]].concat()),
            (Some(list), None) => Operation::Replace(list, self.text().into(), meant.into()),
            (None, _) => return Advice::new(cause, format!("Write `{meant}`.")),
        };
        Advice::edits(cause, [self.moving(operation)])
    }

    /// A key that starts to load brings all that it holds.
    fn moving(&self, operation: Operation) -> Edit {
        let edit = Edit::new(&self.location.file, operation);
        let Operation::Move(_, to) = &edit.operation else { return edit };
        let loaded = format!("{} {}", to.join("."), self.value);
        let allows = regex!(
            r"(?i)allow(|ed|W|R|U)|danger|bypass|network_access|writable_roots|additionalDir|excludedCommands|approval_policy|policyPaths|defaultMode"
        );
        if allows.is_match(&loaded) {
            edit.with_caution(&format!("What `{}` allows then takes effect.", self.path))
        } else {
            edit
        }
    }

    /// Edits that put this key last in its table.
    pub fn moved_last(&self) -> Option<[Edit; 2]> {
        let operations = [
            Operation::Unset(self.key_path()?),
            Operation::Set(self.holder.clone()?, json!({&self.key: self.value})),
        ];
        Some(operations.map(|operation| Edit::new(&self.location.file, operation)))
    }

    pub fn unset(&self) -> Edit {
        Edit::new(
            &self.location.file,
            Operation::Unset(self.key_path().unwrap_or_else(|| key_path(&self.path))),
        )
    }

    /// The edit that lays `settings` over this table.
    pub fn set(&self, settings: Value) -> Option<Edit> {
        Some(Edit::new(&self.location.file, Operation::Set(self.key_path()?, settings)))
    }

    /// Why this key guards nothing, for a host that does not know it.
    pub fn unknown(&self) -> String {
        format!("the host does not know the key `{}`, and passes over it", self.path)
    }

    fn with_json(self, value: &ast::Value, source: &Source) -> Self {
        let is_list = matches!(value, ast::Value::Array(_));
        let child = |key: &dyn ToString, at: usize, value| {
            self.child(key.to_string(), source.locate(at), is_list).with_json(value, source)
        };
        let members = value.as_object().into_iter().flat_map(|object| &object.properties);
        let members = members.map(|it| child(&it.name.as_str(), it.start(), &it.value));
        let items = value.as_array().into_iter().flat_map(|array| &array.elements).enumerate();
        let children: Vec<_> =
            members.chain(items.map(|(at, it)| child(&at, it.start(), it))).collect();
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
        let child = |key: &dyn ToString, at: usize, inner| {
            self.child(key.to_string(), source.locate(at), node.list().is_ok())
                .with_toml(inner, source)
        };
        let members = node.entries().into_iter().flatten();
        let members = members.map(|(key, it)| child(&key.value, key.span.start, it));
        let items = node.list().into_iter().flatten().enumerate();
        let children = members.chain(items.map(|(at, it)| child(&at, it.span.start, it))).collect();
        Self { value: node.to_json(), children, ..self }
    }

    /// Of a key that stands twice, the last counts.
    pub(super) fn child_named(&self, key: &str) -> Option<&Self> {
        self.children.iter().rfind(|child| child.key == key)
    }

    /// Its entries, without those whose key stands again.
    pub fn in_force(&self) -> impl Iterator<Item = &Self> {
        self.children
            .iter()
            .filter(|it| self.child_named(&it.key).is_some_and(|last| std::ptr::eq(*it, last)))
    }

    /// By keys that are joined by dots.
    pub fn get(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, Self::child_named)
    }

    /// The items or entries at `path`.
    pub fn below(&self, path: &str) -> &[Self] {
        self.get(path).map_or(&[], |found| &found.children)
    }

    pub fn is_empty(&self) -> bool {
        self.children.is_empty() && (self.value.is_array() || self.value.is_object())
    }

    pub fn text(&self) -> &str {
        self.value.as_str().unwrap_or_default()
    }

    /// An agent's description, and its prompt under `key`.
    pub fn prose(&self, key: &str) -> String {
        ["description", key].map(|key| self.text_at(key).unwrap_or_default()).join("\n")
    }

    pub fn text_at(&self, path: &str) -> Option<&str> {
        self.get(path)?.value.as_str()
    }
}

/// The known key that `key` is a slip for. Hosts gain keys, so an unlike one is not called wrong.
pub fn slip_for<'a>(key: &str, known: &[&'a str]) -> Option<&'a str> {
    let plain = |key: &str| key.to_lowercase().replace(['-', '_'], "");
    let same = known.iter().copied().find(|known| plain(known) == plain(key));
    let near = same.or_else(|| nearest(key, known))?;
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
        let name = paths::file_name(&file.path);
        let cause = format!("{} cannot be parsed ({why}), so {loss}", location.file);
        let advice = Advice::new(cause, "Correct it.");
        self.add(name, location, GuardKind::Ignored { advice, is_harmless: false });
    }

    /// Records each of `keys` that is a slip for one of `guards`.
    pub fn slips(&mut self, keys: &[Setting], guards: &[&str]) {
        for setting in keys {
            if let Some(meant) = slip_for(&setting.key, guards) {
                self.ignored_key(setting, setting.respelt(setting.unknown(), meant));
            }
        }
    }

    /// Records each first key of a pair that `file` has, where the host wants the second.
    pub fn misplaced(&mut self, file: &Setting, pairs: &[(&str, &str)]) {
        for (wrong, right) in pairs {
            if let Some(setting) = file.get(wrong).filter(|it| !it.is_empty()) {
                let operation = Operation::Move(key_path(wrong), key_path(right));
                let edit = setting.moving(operation);
                self.ignored_key(setting, Advice::edits(setting.unknown(), [edit]));
            }
        }
    }

    /// For a key whose value would not do elsewhere as it is.
    pub fn unknown_key(&mut self, setting: &Setting, remedy: impl Into<String>) {
        self.ignored_key(setting, Advice::new(setting.unknown(), remedy));
    }

    pub fn ignored_key(&mut self, setting: &Setting, advice: Advice) {
        self.add_at(&setting.path, setting, GuardKind::Ignored { advice, is_harmless: false });
    }
}
