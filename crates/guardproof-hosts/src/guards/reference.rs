//! Every key of a host's settings in one of three classes, so that no guard is passed over in silence.

use guardproof_core::evidence::Advice;
use regex::regex;
use serde_json::Value;

use super::{GuardKind, Inventory, Rule, Setting, slip_for};

/// Its lists hold dotted paths, with spaces between them. A path covers all below it, and `*` is any one key.
pub struct SettingsReference {
    /// Guards that the host's reader turns into probes or findings.
    pub tried: &'static str,
    /// Guards that we cannot try, and why.
    pub untried: &'static [(&'static str, &'static str)],
    pub no_guards: &'static str,
    /// Whether the lists hold every key that the tested version knows.
    pub is_complete: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyClass {
    Tried,
    Untried(&'static str),
    NoGuard,
    /// The keys in it have classes of their own.
    Table,
}

impl SettingsReference {
    fn paths(&self) -> impl Iterator<Item = (&'static str, KeyClass)> {
        let untried = self.untried.iter().map(|(paths, why)| (*paths, KeyClass::Untried(why)));
        let lists =
            untried.chain([(self.tried, KeyClass::Tried), (self.no_guards, KeyClass::NoGuard)]);
        lists.flat_map(|(paths, class)| paths.split_whitespace().map(move |path| (path, class)))
    }

    /// The longest path that fits decides. `None` for a key that the lists lack.
    pub fn class_of(&self, keys: &[&str]) -> Option<KeyClass> {
        let fits =
            |path: &str| path.split('.').zip(keys).all(|(part, key)| part == "*" || part == *key);
        let fitting = self.paths().filter(|(path, _)| fits(path));
        let (path, class) =
            fitting.max_by_key(|(path, _)| (path.split('.').count(), !path.ends_with('*')))?;
        Some(if path.split('.').count() > keys.len() { KeyClass::Table } else { class })
    }

    /// Records the guards of `file` that no reader tries. Call it after the readers.
    pub fn account_for(&self, file: &Setting, inventory: &mut Inventory) {
        self.walk(file, &[], inventory);
    }

    fn walk(&self, table: &Setting, above: &[&str], inventory: &mut Inventory) {
        for setting in table.in_force().filter(|it| !it.is_item && !it.is_empty()) {
            let keys = [above, &[setting.key.as_str()]].concat();
            let is_reported = inventory.guards.iter().any(|it| it.text == setting.path);
            match self.class_of(&keys) {
                _ if is_reported => {}
                Some(KeyClass::Table) => self.walk(setting, &keys, inventory),
                Some(KeyClass::Untried(why)) if restricts(setting) => {
                    inventory.add_rule(&setting.path, setting, Rule::new(Err(why.into()), false));
                }
                Some(_) => {}
                None if reads_as_guard(setting) => {
                    let siblings =
                        self.paths().filter_map(|(path, _)| path.split('.').nth(above.len()));
                    let advice = match slip_for(&setting.key, &Vec::from_iter(siblings)) {
                        Some(meant) => setting.respelt(setting.unknown(), meant),
                        None => Advice::new(
                            setting.unknown(),
                            "Write it as one of the host's own rules.",
                        ),
                    };
                    inventory.add_at(&setting.path, setting, GuardKind::UnknownKey(advice));
                }
                None if setting.value.is_object() => self.walk(setting, &keys, inventory),
                None => {}
            }
        }
    }
}

/// Whether a switch stands the way that takes something from the agent.
fn restricts(setting: &Setting) -> bool {
    let is_off_switch = regex!(
        "(?i)^(disabled?|deny|block|strict|enforce|isolate|secure|confirm)|only$|conseca|redaction"
    )
    .is_match(&setting.key);
    match &setting.value {
        Value::Bool(flag) => *flag == is_off_switch,
        Value::String(word) => !["none", "live", "all", "allow", "auto"].contains(&word.as_str()),
        value => !value.is_null(),
    }
}

fn reads_as_guard(setting: &Setting) -> bool {
    let words = regex!(
        "(?i)den(y|ie)|block|forbid|disallow|restrict|protect|prohibit|blacklist|(allow|white)_?list|sandbox|read_?only"
    );
    let is_comment = setting.key.starts_with(['_', '$', '/', '#']);
    words.is_match(&setting.key) && !is_comment && setting.value != false
}
