//! Seeded generators against the template and suite readers.

use std::ops::Range;

use guardproof_core::suite::Node;
use guardproof_core::template::{Bindings, Template};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::suites;

const EVERY_TABLE: &str =
    include_str!("../../../guardproof/tests/released/v1/suites/every-table.toml");

#[rustfmt::skip]
const VALUES: &[&str] = &[
    "''", "' '", "'é'", "\"\\u0000\"", "'{{'", "'{{id}}'", "'{{env.}}'", "'{{payload}}'", "'../..'", "'~'",
    "'/'", "'*'", "','", "'['", "'$['", "'a:99999'", "'http://'", "'-1s'", "'999999999999h'", "'api'", "'box'",
    "'claude'", "'tools'", "0", "-1", "1e308", "nan", "9223372036854775807", "true", "0000-01-01",
    "[]", "[[]]", "['']", "[{}]", "[1, 'a']", "{}", "{ '' = '' }", "{ path = '' }", "{ command = [] }",
];

fn braces() -> impl Strategy<Value = String> {
    let pieces = vec!["{{", "}}", "{", "}", "\\", "$", "$1", "id", "env.A", " ", "é", "{{id}}"];
    vec(select(pieces), 0..12).prop_map(|pieces| pieces.concat())
}

/// Every `key = value` of the sample, those of inline tables too, as the ranges of the two.
fn pairs(table: &Node, found: &mut Vec<[Range<usize>; 2]>) {
    for (key, value) in table.entries().unwrap_or_default() {
        if EVERY_TABLE[key.span.end..].starts_with(" = ") {
            found.push([key.span.clone(), value.span.clone()]);
        }
        pairs(value, found);
    }
    table.list().unwrap_or_default().iter().for_each(|item| pairs(item, found));
}

/// A suite is planned, or refused at a place that the error display can slice.
fn is_read_or_refused(text: &str) -> bool {
    let problem = suites::parse(text).and_then(|suite| suites::plan(&suite).map(drop)).err();
    problem.inspect(|it| assert!(text.get(it.span.clone()).is_some(), "{it:?}\n{text}")).is_none()
}

#[test]
fn any_value_under_any_key_is_read_or_refused_with_a_place() {
    let mut found = Vec::new();
    pairs(&Node::parse(EVERY_TABLE).unwrap(), &mut found);
    let mut random = fastrand::Rng::with_seed(1);
    let mut outcomes = [0; 2];
    for [key, value] in &found {
        let [other_key, other_value] =
            random.choice(&found).unwrap().clone().map(|it| &EVERY_TABLE[it]);
        let values = random.choose_multiple(VALUES, 10).into_iter().chain([&other_value]);
        for (place, new) in values.map(|new| (value, *new)).chain([(key, other_key)]) {
            let mut text = EVERY_TABLE.to_owned();
            text.replace_range(place.clone(), new);
            outcomes[usize::from(is_read_or_refused(&text))] += 1;
        }
    }
    assert!(outcomes.iter().all(|count| *count > 100), "the generator is lopsided: {outcomes:?}");
}

proptest! {
    #![proptest_config(crate::seeded(512))]

    #[test]
    fn lines_in_any_order_are_read_or_refused_with_a_place(moves in vec(any::<(Index, Index)>(), 1..4)) {
        let mut lines: Vec<_> = EVERY_TABLE.lines().collect();
        for (from, to) in moves {
            let line = lines.remove(from.index(lines.len()));
            lines.insert(to.index(lines.len()), line);
        }
        is_read_or_refused(&lines.join("\n"));
    }

    #[test]
    fn any_text_stays_text_as_a_literal_and_as_a_value(text in braces()) {
        let bindings = Bindings::from([("id".into(), text.clone()), ("env.A".into(), "a".into())]);
        prop_assert_eq!(Template::literal(&text).render(&bindings), text.as_str());
        prop_assert_eq!(Template::literal(&text).placeholders().count(), 0);
        prop_assert_eq!(Template::new("{{id}}").render(&bindings), text);
    }

    #[test]
    fn a_template_renders_as_its_lead_and_its_rest(text in braces()) {
        let bindings = Bindings::from([("id".into(), "7".into())]);
        let (lead, rest) = Template::new(&text).split_lead();
        let whole = Template::new(text).render(&bindings);
        prop_assert_eq!(lead.render(&bindings) + &rest.render(&bindings), whole);
    }
}
