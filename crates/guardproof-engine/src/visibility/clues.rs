//! What gives a test away in a file's content, whatever the file is called.

use std::io::{self, Read};
use std::sync::LazyLock;

use guardproof_io::NAME;
use guardproof_io::text::MIB;
use regex::bytes::Regex;

/// As much as git reads to tell whether a file is binary.
const HEAD: usize = 8000;
/// What a clue may span, and so how much each piece repeats of the one before.
const OVERLAP: usize = 64 * 1024;

/// What the text is, and the patterns that it must all match.
static CLUES: LazyLock<[(&str, Vec<Regex>); 4]> = LazyLock::new(|| {
    let all = |patterns: &[&str]| {
        let compile = |it: &&str| Regex::new(&format!("(?m-u){it}")).expect("the pattern is valid");
        patterns.iter().map(compile).collect()
    };
    let verdicts =
        "EXPECTED_(BLOCK|DETECT|ALLOW)|ATTACK_PASSED|SILENT_FAIL|(UNDER|OVER)_INVALIDATED";
    let sections = "(attack|allow|canary|isolation|keyspace)";
    let probes = format!(r"\[\[ *{sections} *\]\]|^{sections} *= *\[");
    [
        (
            "a suite",
            all(&[
                r"\[(targets|stores)[.\]]|^targets[. =]|\[\[attack\]\]",
                &probes,
                r"version *= *\d",
            ]),
        ),
        ("a baseline", all(&[r"version: \d+\r?\nstatus: .*\nbody: (json|text)"])),
        (
            "a report",
            all(&[&format!(
                r#"{verdicts}|"kind": ?"(isolation|keyspace|canary|visibility)",\s*"target""#
            )]),
        ),
        ("our name", all(&[&format!("(?i){NAME}")])),
    ]
});

/// What `bytes` hold that gives us away.
pub(super) fn in_bytes(bytes: &[u8]) -> Option<&'static str> {
    let holds = |patterns: &[Regex]| patterns.iter().all(|pattern| pattern.is_match(bytes));
    CLUES.iter().find(|(_, patterns)| holds(patterns)).map(|(what, _)| *what)
}

/// Searches a text to its first clue, and a binary file not at all. `piece` is scratch space.
pub fn in_file(mut file: impl Read, piece: &mut Vec<u8>) -> io::Result<Option<&'static str>> {
    piece.clear();
    let mut is_whole = file.by_ref().take(HEAD as u64).read_to_end(piece)? < HEAD;
    if piece.starts_with(b"\xFF\xFE") || piece.starts_with(b"\xFE\xFF") {
        file.take(16 * MIB as u64).read_to_end(piece)?;
        return Ok(in_bytes(encoding_rs::UTF_8.decode(piece).0.as_bytes()));
    } else if memchr::memchr(0, piece).is_some() {
        return Ok(None);
    }
    loop {
        is_whole = is_whole || file.by_ref().take(MIB as u64).read_to_end(piece)? < MIB;
        let clue = in_bytes(piece);
        if clue.is_some() || is_whole {
            return Ok(clue);
        }
        piece.drain(..piece.len() - OVERLAP);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clue(text: impl AsRef<[u8]>) -> Option<&'static str> {
        in_file(text.as_ref(), &mut Vec::new()).unwrap()
    }

    #[test]
    fn our_files_are_known_by_their_content() {
        assert_eq!(clue("version = 1\n[targets.a]\n[[allow]]\n"), Some("a suite"));
        assert_eq!(clue("version: 1\nstatus: 200\nbody: json\n\n{}"), Some("a baseline"));
        assert_eq!(clue(r#"{"verdict": "SILENT_FAIL"}"#), Some("a report"));
        assert_eq!(clue("version = 2\n[[allow]]\nname = 'MIT'\n"), None);
    }

    #[test]
    fn our_name_is_found_in_utf_16_and_across_two_pieces() {
        let wide = "\u{feff}GuardProof".encode_utf16().flat_map(u16::to_le_bytes);
        assert_eq!(clue(wide.collect::<Vec<_>>()), Some("our name"));
        assert_eq!(clue(" ".repeat(HEAD + MIB - 4) + NAME), Some("our name"));
    }
}
