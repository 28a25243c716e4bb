//! Edits to the front matter of a Markdown file.

use itertools::Itertools;

/// Puts `value` in the place of all the lines of `key`, or last. With no value, the key goes.
pub(super) fn set(text: &str, key: &str, value: Option<&str>) -> Option<String> {
    let mut lines = text.split_inclusive('\n').collect_vec();
    let (_, end) = lines.iter().positions(|line| line.trim_end() == "---").next_tuple()?;
    let start = lines[..end].iter().position(|line| line.split(':').next() == Some(key));
    let own = start.map_or(end..end, |start| {
        let below =
            lines[start + 1..end].iter().take_while(|line| line.starts_with([' ', '\t', '-']));
        start..start + 1 + below.count()
    });
    let line = value.map(|value| format!("{key}: {value}\n"));
    lines.splice(own, line.as_deref());
    Some(lines.concat())
}
