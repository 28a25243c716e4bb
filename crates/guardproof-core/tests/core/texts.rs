//! Placeholders and secrets in text.

use guardproof_core::redact::Secrets;
use guardproof_core::template::{Bindings, Template};

#[test]
fn a_value_that_looks_like_a_placeholder_stays_text() {
    let bindings =
        Bindings::from([("id".into(), "{{marker}}".into()), ("marker".into(), "m".into())]);
    assert_eq!(Template::new("{{id}} {{marker}}").render(&bindings), "{{marker}} m");
}

#[test]
fn a_literal_renders_as_itself() {
    let bindings = Bindings::from([("id".into(), "7".into())]);
    for text in ["{{id}}", r"\{{id}}", r"a\\{{id}}{{{id}}}"] {
        assert_eq!(Template::literal(text).render(&bindings), text);
    }
}

#[test]
fn spaced_and_escaped_braces_are_text() {
    let template = Template::new(r"${{ github.sha }} \{{id}}");
    assert_eq!(template.placeholders().count(), 0);
    let bindings = Bindings::from([("id".into(), "7".into())]);
    assert_eq!(template.render(&bindings), "${{ github.sha }} {{id}}");
}

#[test]
fn overlapping_and_escaped_secrets_leave_nothing() {
    let mut secrets = Secrets::default();
    for secret in ["abcd", "cdef", "q\"r"] {
        secrets.add(secret);
    }
    assert_eq!(secrets.redact(r#"1abcdef2 "q\"r""#), r#"1[redacted]2 "[redacted]""#);
}

#[test]
fn an_excerpt_never_ends_in_half_a_secret() {
    let mut secrets = Secrets::default();
    secrets.add("hunter2hunter2");
    let excerpt = secrets.excerpt(&format!("{}hunter2hunter2 and more", "x".repeat(394)));
    assert!(!excerpt.contains("hunter"), "{excerpt}");
}
