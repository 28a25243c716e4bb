//! Guards that a repeated key, or another layer, takes away.

use guardproof_core::evidence::Advice;
use serde_json::Value;

use super::{GuardKind, Inventory, Setting};

impl Inventory {
    /// Records the guards at and below `paths` that are lost because a key stands twice.
    pub fn repeated_keys(&mut self, table: &Setting, paths: &[&str]) {
        let is_guard = |it: &&Setting| {
            paths.iter().any(|path| format!("{}.", it.path).starts_with(&format!("{path}.")))
        };
        for entry in &table.children {
            let last = if entry.is_item { None } else { table.child_named(&entry.key) };
            let last = last.unwrap_or(entry);
            if std::ptr::eq(entry, last) {
                self.repeated_keys(entry, paths);
                continue;
            }
            for lost in lost_in(entry, Some(last)).into_iter().filter(is_guard) {
                let how = format!(
                    "`{}` stands again at {}, and only the last counts",
                    entry.path, last.location
                );
                self.overridden(lost, &how, "Join the two into one.");
            }
        }
    }

    /// Records each of `files` that gives `path` its `strict` value in vain. The first file wins.
    pub fn outranked(&mut self, files: &[&Setting], path: &str, strict: &Value) {
        let mut settings = files.iter().filter_map(|file| file.get(path));
        let Some(winner) = settings.next().filter(|it| it.value != *strict) else { return };
        for lost in settings.filter(|it| it.value == *strict) {
            let how = format!("{} sets it to {}", winner.location, winner.value);
            self.overridden(lost, &how, "Take one of the two out.");
        }
    }

    fn overridden(&mut self, lost: &Setting, how: &str, remedy: &str) {
        // A hook's own text may be long, or hold a token.
        let text = if lost.is_item && lost.value.is_string() { lost.text() } else { &lost.path };
        let cause = format!("`{text}` at {} guards nothing: {how}", lost.location);
        self.add_at(text, lost, GuardKind::Overridden(Advice::new(cause, remedy)));
    }
}

/// The items and values of `earlier` that `later` lacks, apart from those that open something.
fn lost_in<'a>(earlier: &'a Setting, later: Option<&Setting>) -> Vec<&'a Setting> {
    let children = earlier.children.iter();
    match &earlier.value {
        Value::Object(_) => {
            let same_key = |child: &Setting| later?.child_named(&child.key);
            children.flat_map(|child| lost_in(child, same_key(child))).collect()
        }
        Value::Array(_) => {
            let kept = later.map_or(&[][..], |later| &later.children);
            children.filter(|item| kept.iter().all(|it| it.value != item.value)).collect()
        }
        value if *value == false || *value == "allow" => Vec::new(),
        value => Vec::from_iter(later.is_none_or(|it| it.value != *value).then_some(earlier)),
    }
}
