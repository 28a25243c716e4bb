//! Globs against a matcher that is too slow to use and too plain to be wrong.
//! The tests through the binary compare them with Redis itself.

use std::cell::RefCell;

use guardproof_core::glob::Glob;
use guardproof_core::source::Source;
use guardproof_core::suite::{Node, Patterns, ProbeKind, Scope, Suite};
use guardproof_core::template::Bindings;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

/// A piece of a pattern, and the letters that it stands for. A star stands for none.
const PIECES: &[(&str, &str)] = &[
    ("*", ""),
    ("*", ""),
    ("a", "a"),
    ("b", "b"),
    ("?", "abc*"),
    (r"\*", "*"),
    ("[ac]", "ac"),
    ("[^a]", "bc*"),
    ("[c-a]", "abc"),
    (r"[\]*]", "*"),
];

fn plainly_matches(pieces: &[(&str, &str)], key: &str) -> bool {
    match pieces {
        [] => key.is_empty(),
        [("*", _), rest @ ..] => (0..=key.len()).any(|at| plainly_matches(rest, &key[at..])),
        [(_, letters), rest @ ..] => {
            key.strip_prefix(|it| letters.contains(it)).is_some_and(|it| plainly_matches(rest, it))
        }
    }
}

#[test]
fn odd_patterns_are_read_as_redis_reads_them() {
    for (pattern, key, matches) in [
        ("*", "", true),
        ("**", "", false),
        ("[ab", "b", true),
        ("[]a", "a", false),
        ("[a]", "[", false),
        ("[^a]", "^", true),
        ("[^a]", "[", true),
        ("[a-]x", "^", true),
        (r"[\a-c]", "b", false),
        (r"a\", r"a\", true),
        ("?", "é", false),
    ] {
        assert_eq!(Glob::new(pattern).matches(key.as_bytes()), matches, "{pattern} on {key}");
    }
}

#[test]
fn commas_part_a_string_and_a_value_matches_only_itself() {
    let read = |value: &str| {
        let table = Node::parse(&format!("space = {value}")).unwrap();
        let scope = Scope { names: &["id"], variables: &RefCell::default() };
        let patterns = Patterns::read(table.get("space").unwrap(), &scope).ok()?;
        assert!(!patterns.is_empty() && Patterns::default().is_empty());
        let globs = patterns.render(&Bindings::from([("id".into(), "*,".into())]));
        Some(globs.iter().map(Glob::as_str).collect::<Vec<_>>().join(" "))
    };
    assert_eq!(read(r"'a:*, b[,]c,d\,e,{{id}}'").unwrap(), r"a:* b[,]c d\,e \*\,");
    assert_eq!(read("['a,b']").unwrap(), "a,b");
    assert_eq!(read("'a,'"), None);
}

#[test]
fn a_contracts_patterns_hold_no_placeholder() {
    let text = r#"[{"id": "a", "verify_command": "true", "verify_keyspace": "a:*,{{id}}"}]"#;
    let source = Source::new("c.json".into(), text.into());
    let (suite, _) = Suite::from_contracts(&source, Node::parse("").unwrap()).unwrap();
    let ProbeKind::Keyspace(probe) = &suite.probes[0].kind else { panic!("it is no key space") };
    let globs = probe.space.render(&Bindings::from([("id".into(), "7".into())]));
    assert_eq!(Vec::from_iter(globs.iter().map(Glob::as_str)), ["a:*", "{{id}}"]);
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn a_glob_matches_what_its_pieces_stand_for(
        pieces in vec(select(PIECES), 1..6),
        keys in vec("[abc*]{1,6}", 8),
    ) {
        let glob = Glob::new(pieces.iter().map(|piece| piece.0).collect::<String>());
        for key in keys {
            prop_assert_eq!(glob.matches(key.as_bytes()), plainly_matches(&pieces, &key), "{}", key);
        }
    }

    #[test]
    fn fuzz_any_text_is_a_pattern_and_escaped_matches_itself(text in r"[*?\[\]\\^,aé -]{1,16}") {
        Glob::new(&*text).matches(text.as_bytes());
        let escaped = Glob::new(Glob::escape(&text));
        prop_assert!(escaped.matches(text.as_bytes()));
        prop_assert!(!escaped.matches((text + "a").as_bytes()));
    }
}

#[test]
fn only_a_bare_comma_separates_patterns() {
    assert_eq!(Glob::split(r"é:*,b[,;]c,d\,e,"), ["é:*", "b[,;]c", r"d\,e", ""]);
}

#[test]
fn escaped_text_matches_itself_alone() {
    let glob = Glob::new(Glob::escape(r"a*[b],\?"));
    assert!(glob.matches(br"a*[b],\?"));
    assert!(!glob.matches(br"ax[b],\?"));
}

#[test]
fn many_stars_do_not_make_a_match_slow() {
    assert!(!Glob::new("*a".repeat(200) + "b").matches(&[b'a'; 5000]));
}
