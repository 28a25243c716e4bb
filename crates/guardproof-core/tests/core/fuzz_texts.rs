//! Seeded generators against the readers of baselines, contracts and requirements.

use guardproof_core::snapshot::Snapshot;
use guardproof_core::source::Source;
use guardproof_core::suite::{Node, Suite};
use guardproof_core::triage::triage;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

/// Texts made of `pieces`, which are apart by `|`.
fn made_of(pieces: &'static str) -> impl Strategy<Value = String> {
    vec(select(pieces.split('|').collect::<Vec<_>>()), 0..14).prop_map(|pieces| pieces.concat())
}

fn contracts() -> impl Strategy<Value = String> {
    let value = || {
        let values = r#""a"|"é *,b"|"'"|""|"argument-space"|7|null|["a"]|[]|{}|"\ud800"|é"#;
        select(values.split('|').collect::<Vec<_>>())
    };
    [value(), value(), value()].prop_map(|[id, command, space]| {
        format!("[{{\"id\": {id},\n\"verify_command\": {command}, \"verify_keyspace\": {space}}}]")
    })
}

proptest! {
    #![proptest_config(crate::seeded(512))]

    #[test]
    fn any_output_comes_back_from_its_baseline(
        body in made_of("{|}|[|]|\"|a|:|1.10|,|\n|\r| |é|body: json|\u{feff}"),
    ) {
        let output = Snapshot::new("200".into(), &body).unwrap();
        prop_assert_eq!(Snapshot::parse(&output.to_text()), Ok(output));
    }

    #[test]
    fn a_contract_is_read_or_refused_with_a_place(text in contracts()) {
        let source = Source::new("c.json".into(), text.clone());
        match Suite::from_contracts(&source, Node::parse("").unwrap()) {
            Ok((suite, _)) => prop_assert_eq!(suite.probes.len(), 1),
            Err(problem) => prop_assert!(text.get(problem.span).is_some()),
        }
    }

    #[test]
    fn any_requirement_gets_a_class(
        text in made_of("when |after |a |user's |is deleted|invalidate |all |cache |of |`|\"|:|*|{id}|,|.| |İ|ß|’s |-"),
    ) {
        prop_assert_eq!(triage(&text).text, text);
    }
}
