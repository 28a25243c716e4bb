//! An agent file's front matter. Hosts take lines that strict YAML refuses, so we read by line.

use guardproof_core::source::Source;
use serde_json::Value;

use super::Setting;

/// Its top-level keys, each with all of its text, and the prompt below them.
pub fn read(source: &Source) -> Option<(Setting, &str)> {
    let rest = source.text.trim_start().strip_prefix("---")?;
    let (head, body) = rest.split_once("\n---")?;
    let mut offset = source.text.len() - rest.len();
    let setting = |key: &str, offset, value: &str| {
        let mut setting = Setting::new(key, source.locate(offset));
        let is_quoted = value.trim().starts_with(['"', '\'']);
        let value =
            value.split_once(" #").filter(|_| !is_quoted).map_or(value, |(value, _comment)| value);
        setting.value = value.trim().trim_matches(['"', '\'']).into();
        setting
    };
    let mut top = setting("", 0, "");
    for line in head.split_inclusive('\n') {
        let is_key = |key: &str| key.starts_with(char::is_alphabetic) && !key.contains(' ');
        match (line.split_once(':').filter(|(key, _)| is_key(key)), top.children.last_mut()) {
            (Some((key, value)), _) => top.children.push(setting(key, offset, value)),
            (None, Some(Setting { value: Value::String(text), .. })) if !line.starts_with('#') => {
                text.extend(["\n", line.trim()])
            }
            (None, _) => {}
        }
        offset += line.len();
    }
    Some((top, body))
}

/// The names in a list, however it is written.
pub fn names(list: &str) -> Vec<&str> {
    let words =
        list.split([',', '\n', ' ', '[', ']']).map(|word| word.trim_matches(['"', '\'', '-']));
    words.filter(|word| !word.is_empty()).collect()
}
