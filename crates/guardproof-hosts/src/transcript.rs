//! Hosts' own transcripts: their content, without the metadata that no model was shown.

use serde_json::Value;

use crate::marker::Haystack;
use crate::registry::HOSTS;

pub struct Transcript {
    /// The host that wrote it, if its rows tell.
    pub host: Option<&'static str>,
    pub content: Haystack,
    /// Why it is not a child's whole record, if it is not.
    pub flaw: Option<&'static str>,
    pub is_parents: bool,
}

impl Transcript {
    pub fn parse(text: &str) -> Self {
        // Only LF ends a row: a JSON string may hold U+2028 and the like as they are.
        let lines: Vec<_> = text.split('\n').filter(|line| !line.trim().is_empty()).collect();
        let rows: Vec<Option<Value>> =
            lines.iter().map(|line| serde_json::from_str(line).ok()).collect();
        let mut formats =
            HOSTS.iter().filter_map(|host| Some((host.name, host.transcript.as_ref()?)));
        let (host, format) =
            formats.find(|(_, it)| rows.iter().flatten().any(it.is_own_row)).unzip();
        let flaw = match format {
            _ if lines.is_empty() => Some("the transcript is empty"),
            Some(_) if rows.iter().any(Option::is_none) => Some("the transcript is cut off"),
            _ => None,
        };
        let is_parents = format
            .is_some_and(|format| rows.iter().flatten().find_map(format.is_parents) == Some(true));

        let mut content = Haystack::default();
        for (line, row) in lines.into_iter().zip(rows) {
            match (format, row) {
                (Some(format), Some(row)) => {
                    content.add(&without(row, format.metadata).to_string())
                }
                // Half a row of metadata cannot be told from content, so it is left out.
                (Some(format), None)
                    if format.metadata.iter().any(|key| line.contains(&quoted(key))) => {}
                _ => content.add(line),
            }
        }
        Self { host, content, flaw, is_parents }
    }
}

fn quoted(pointer: &str) -> String {
    format!("\"{}\":", pointer.rsplit('/').next().unwrap_or(pointer))
}

fn without(mut row: Value, pointers: &[&str]) -> Value {
    for pointer in pointers {
        row.pointer_mut(pointer).map(Value::take);
    }
    row
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz::Maker;

    #[test]
    fn a_marker_is_found_among_any_rows() {
        const MARKER: &str = "k3x9q2m7w5z8";
        let sources = concat!(include_str!("claude_code/mod.rs"), include_str!("codex/mod.rs"));
        let (mut maker, mut hosts) = (Maker::for_parser(sources), Vec::new());
        for round in 0..400 {
            let mut rows: Vec<_> = (0..round % 7).map(|_| maker.line()).collect();
            assert!(!Transcript::parse(&rows.join("\n")).content.holds(MARKER));
            rows.insert(round % (rows.len() + 1), format!(r#"{{"said":"{MARKER}"}}"#));
            let transcript = Transcript::parse(&rows.join(["\n", "\r\n"][round % 2]));
            assert!(transcript.content.holds(MARKER), "{rows:?}");
            hosts.extend(transcript.host);
        }
        assert!(!hosts.is_empty(), "no row was made that reads as a host's");
    }
}
