//! A document that is parsed a table at a time is the one that is parsed whole.

use guardproof_core::source::Spanned;
use guardproof_core::suite::{Document, Node};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

#[rustfmt::skip]
const LINES: &[&str] = &[
    "[[a]]", "[[a]]", "[[b]]", " [[ 'a' ]] # [[b]]", "[[\"\\u0061\"]]", "[a.c]", "[[a.d]]", "[t.c]", "[b]", "[[t.d]]",
    "x = 'é'", "y.z = [{ q = 1 }, { q = 2 }]", "w = [\n[[1]],\n[2]\n]", "s = '''\n[[a]]\n'''", "", "# ]\r",
    "a = [{ x = 1 }, { x = [{}, {}] }, # ,\n { y = 2 },\n]", "c = [{},{}]", "d = [{ x = 1 }, {} {}]", "e = [{},,{}]",
    "f = [{}, { x = }]", "[[a]", "g = [", "]",
];

/// The value, with the place of each key and each value.
fn placed(node: &Node) -> Value {
    match (node.entries(), node.list()) {
        (Ok(entries), _) => {
            let entry = |(key, item): &(Spanned<String>, _)| {
                (key.value.clone(), json!([placed(item), key.span.start]))
            };
            entries.iter().map(entry).collect()
        }
        (_, Ok(items)) => items.iter().map(|it| json!([placed(it), it.span.start])).collect(),
        _ => json!([node.to_json(), node.span.end]),
    }
}

fn in_parts(text: &str) -> Option<Value> {
    let document = Document::parse(text).ok()?;
    let mut whole = placed(&document.root);
    for (name, entry) in whole.as_object_mut().unwrap() {
        for table in document.later_tables(name) {
            let table = table.ok()?;
            entry[0].as_array_mut().unwrap().push(json!([placed(&table), table.span.start]));
        }
    }
    Some(whole)
}

proptest! {
    #![proptest_config(crate::seeded(4096))]

    #[test]
    fn both_accept_the_same_texts_with_the_same_values_and_places(lines in vec(select(LINES), 0..7)) {
        let text = lines.join("\n") + "\n";
        prop_assert_eq!(in_parts(&text), Node::parse(&text).ok().as_ref().map(placed), "{}", text);
    }
}
