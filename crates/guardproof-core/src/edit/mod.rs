//! Remedies as edits to the user's files: how each is applied, and the sentence that says it.

mod front_matter;
mod json;
mod sentence;
mod toml;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use sentence::sentence;

/// The keys that lead from the top of a file to a setting.
pub type KeyPath = Vec<String>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// Absolute, or relative to where guardproof was started. It need not exist yet.
    pub file: PathBuf,
    pub operation: Operation,
    /// What else it does, such as letting the agent do more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caution: Option<String>,
}

/// Those with a [`KeyPath`] are for TOML if the file's name says so, and else for JSON with comments.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    /// Lays settings over a table. Tables are merged, lists are joined, and a new key goes last.
    Set(KeyPath, Value),
    Unset(KeyPath),
    /// From the first key to the second, where it joins what is there.
    Move(KeyPath, KeyPath),
    /// An item of a list.
    Add(KeyPath, Value),
    Remove(KeyPath, String),
    /// In a list, the first item by the second.
    Replace(KeyPath, String, String),
    /// A line at the end of a file of any format.
    Append(String),
    /// In a file of any format, the first text by the second.
    Substitute(String, String),
    /// A key of a Markdown file's front matter, and its value as YAML. With none, it is taken out.
    FrontMatter(String, Option<String>),
    DropTrailingCommas,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot edit {}: {why}", file.display())]
pub struct EditError {
    file: PathBuf,
    why: String,
}

/// A parsed file that keeps its layout. `None` says that a key is missing or of another shape.
trait SyntaxTree: ToString {
    fn value(&self) -> Option<Value>;
    fn set(&mut self, key: &[String], value: &Value) -> Option<()>;
    /// With no `name`, the key is taken out.
    fn rename(&mut self, key: &[String], name: Option<&str>) -> Option<()>;
    /// Does nothing if the list has the item.
    fn add(&mut self, list: &[String], item: &Value) -> Option<()>;
    fn replace(&mut self, list: &[String], item: &str, by: Option<&str>) -> Option<()>;
}

/// `a.b` as two keys.
pub fn key_path(dotted: &str) -> KeyPath {
    dotted.split_terminator('.').map(String::from).collect()
}

impl Edit {
    pub fn new(file: impl Into<PathBuf>, operation: Operation) -> Self {
        Self { file: file.into(), operation, caution: None }
    }

    #[must_use]
    pub fn with_caution(self, caution: &str) -> Self {
        Self { caution: Some(caution.into()), ..self }
    }

    pub fn set(file: impl Into<PathBuf>, settings: Value) -> Self {
        Self::new(file, Operation::Set(KeyPath::new(), settings))
    }

    pub fn add(file: impl Into<PathBuf>, list: &str, item: impl Into<Value>) -> Self {
        Self::new(file, Operation::Add(key_path(list), item.into()))
    }

    /// The file's `text`, which is empty for a new one, as it is after this edit. Its comments,
    /// layout, line ends and byte order mark are kept.
    pub fn apply(&self, text: &str) -> Result<String, EditError> {
        let (mark, body) = text.strip_prefix('\u{feff}').map_or(("", text), |it| ("\u{feff}", it));
        let edited = self.apply_to_lines(&body.replace("\r\n", "\n"));
        let edited = edited.map_err(|why| EditError { file: self.file.clone(), why })?;
        let line_end = if body.contains("\r\n") { "\r\n" } else { "\n" };
        Ok(format!("{mark}{}", edited.replace('\n', line_end)))
    }

    fn apply_to_lines(&self, text: &str) -> Result<String, String> {
        let mut tree: Box<dyn SyntaxTree> = match &self.operation {
            Operation::Append(line) => return Ok(append(text, line)),
            Operation::Substitute(old, new) if text.contains(old) => {
                return Ok(text.replace(old, new));
            }
            Operation::Substitute(old, _) => return Err(format!("it does not spell {old} so")),
            Operation::FrontMatter(key, value) => {
                return front_matter::set(text, key, value.as_deref())
                    .ok_or("it has no front matter".into());
            }
            Operation::DropTrailingCommas => return json::without_trailing_commas(text),
            _ if is_toml(&self.file) => Box::new(toml::parse(text)?),
            _ => Box::new(json::parse(text)?),
        };
        let (key, done) = match &self.operation {
            Operation::Set(table, settings) => (table, merge(&mut *tree, table, settings)),
            Operation::Unset(key) => (key, tree.rename(key, None)),
            Operation::Move(key, to) => (key, move_key(&mut *tree, key, to)),
            Operation::Add(list, item) => (list, tree.add(list, item)),
            Operation::Remove(list, item) => (list, tree.replace(list, item, None)),
            Operation::Replace(list, item, by) => (list, tree.replace(list, item, Some(by))),
            _ => unreachable!("it needs no tree"),
        };
        let misfit = || format!("`{}` is not as the edit expects it", key.join("."));
        done.map(|()| tree.to_string()).ok_or_else(misfit)
    }
}

fn is_toml(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "toml")
}

fn append(text: &str, line: &str) -> String {
    if text.lines().any(|known| known == line) {
        return text.into();
    }
    let line_end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    format!("{text}{line_end}{line}\n")
}

fn move_key(tree: &mut dyn SyntaxTree, key: &[String], to: &[String]) -> Option<()> {
    let top = tree.value()?;
    let at = |key: &[String]| key.iter().try_fold(&top, |table, name| table.get(name));
    if let Some(name) = new_name(key, to).filter(|_| at(to).is_none()) {
        return tree.rename(key, Some(name));
    }
    tree.rename(key, None)?;
    merge(tree, to, at(key)?)
}

/// The last of `to`, if the two keys differ in nothing else.
fn new_name<'a>(key: &[String], to: &'a [String]) -> Option<&'a str> {
    let (name, table) = to.split_last()?;
    (key.split_last()?.1 == table).then_some(name)
}

fn merge(tree: &mut dyn SyntaxTree, key: &[String], value: &Value) -> Option<()> {
    match value {
        Value::Object(table) => (table.iter())
            .try_for_each(|(name, value)| merge(tree, &[key, &[name.into()]].concat(), value)),
        Value::Array(items) => items.iter().try_for_each(|item| tree.add(key, item)),
        plain => tree.set(key, plain),
    }
}
