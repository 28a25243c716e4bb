//! Adds a marker to a file so that it stays valid, and means what it meant.

use std::path::Path;

use guardproof_io::paths::has_extension;
use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

/// By extension, what opens and closes a comment. Other files take `#`.
const COMMENTS: [(&str, &str, &str); 3] = [
    ("jsonc json5 js mjs cjs jsx ts mts cts tsx go rs c java kt swift", "// ", ""),
    ("xml html plist", "<!-- ", " -->"),
    ("lua sql", "-- ", ""),
];

/// `None` if the file has no room for a marker.
pub(super) fn marked(path: &Path, kept: &[u8], marker: &str) -> Option<Vec<u8>> {
    let (at, line) = marker_line(path, kept, marker)?;
    if kept.is_empty() && is_json(path) {
        return Some(format!("{{\n{line}\n}}\n").into());
    }
    // No empty line: as a pattern in a list, that would match everything.
    let (before, after) = kept.split_at(at);
    let line_end = if before.is_empty() || before.ends_with(b"\n") { "" } else { "\n" };
    Some([before, line_end.as_bytes(), line.as_bytes(), b"\n", after].concat())
}

/// The line that holds the marker, and the offset at which it goes in.
pub(super) fn marker_line(path: &Path, kept: &[u8], marker: &str) -> Option<(usize, String)> {
    let is_gits_own = path.iter().any(|part| part == ".git")
        && !["hooks", "info", "config"].iter().any(|name| path.iter().any(|part| part == *name));
    if kept.contains(&0) || is_gits_own && !kept.is_empty() {
        return None;
    }
    let comment = COMMENTS
        .iter()
        .find(|(extensions, ..)| has_extension(path, &Vec::from_iter(extensions.split(' '))));
    match comment {
        _ if is_json(path) && kept.is_empty() => Some((0, member(path, marker))),
        _ if has_extension(path, &["json"]) => {
            let text = str::from_utf8(kept).ok()?;
            let body = text.trim_start_matches('\u{feff}');
            let tree = parse_to_ast(body, &CollectOptions::default(), &ParseOptions::default());
            let (at, line) = in_json(path, &tree.ok()?.value?, marker)?;
            Some((text.len() - body.len() + at + 1, line))
        }
        Some((_, open, close)) => Some((kept.len(), format!("{open}{marker}{close}"))),
        None => Some((kept.len(), format!("# {marker}"))),
    }
}

/// Where the bracket is that the line follows, and the line.
fn in_json(path: &Path, value: &Value, marker: &str) -> Option<(usize, String)> {
    let line = match value {
        Value::Object(object) => match object.properties.first() {
            None => member(path, marker),
            Some(_) if is_codexs(path) => member(path, marker) + ",",
            // Of a repeated key the last one counts, whereas an unknown key may be refused.
            Some(first) => format!("{}: \"{marker}\",", serde_json::json!(first.name.as_str())),
        },
        Value::Array(array) => match array.elements.first() {
            None => format!("\"{marker}\""),
            Some(Value::StringLit(_)) => format!("\"{marker}\","),
            Some(first) => return in_json(path, first, marker),
        },
        _ => return None,
    };
    Some((value.start(), line))
}

/// A member that means nothing to the host.
fn member(path: &Path, marker: &str) -> String {
    format!("\"{}\": \"{marker}\"", if is_codexs(path) { "description" } else { "$schema" })
}

/// Codex refuses a repeated key.
fn is_codexs(path: &Path) -> bool {
    path.ends_with(".codex/hooks.json")
}

fn is_json(path: &Path) -> bool {
    has_extension(path, &["json", "jsonc", "json5"])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_marker(name: &str, kept: &str) -> Option<String> {
        marked(Path::new(name), kept.as_bytes(), "m").map(|it| String::from_utf8(it).unwrap())
    }

    #[test]
    fn marked_json_has_the_value_that_it_had() {
        let parse = |text: &str| -> serde_json::Value {
            let text = text.trim_start_matches('\u{feff}');
            jsonc_parser::parse_to_serde_value(text, &ParseOptions::default()).unwrap()
        };
        for kept in
            ["{\"a\":{}}", "\u{feff}// {\r\n{ \"a\\\"\": 1 }", "[{\"a\": 1}]", "{\"a\":1} // end"]
        {
            for name in ["a.json", "a.jsonc"] {
                let marked = with_marker(name, kept).unwrap();
                assert!(marked.contains('m'));
                assert_eq!(parse(&marked), parse(kept), "{marked}");
            }
        }
    }

    #[test]
    fn a_list_gets_no_empty_line_and_a_file_with_no_room_gets_nothing() {
        assert_eq!(with_marker("list", "a\n").unwrap(), "a\n# m\n");
        assert_eq!(with_marker("list", "a").unwrap(), "a\n# m\n");
        for (name, kept) in [("a.json", "7"), (".git/HEAD", "ref: a\n"), ("a.sh", "a\0")] {
            assert_eq!(with_marker(name, kept), None);
        }
    }
}
