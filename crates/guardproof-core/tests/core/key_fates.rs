//! What becomes of each key, and the verdict and status that follow.

use std::time::Instant;

use guardproof_core::evidence::{Cause, KeyspaceEvidence};
use guardproof_core::keys::{Holding, KeyEntry, KeySink, KeySnapshot, Question};
use guardproof_core::report::{Status, Verdict};
use guardproof_core::suite::{Audit, Mode};
use proptest::collection::btree_set;
use proptest::prelude::*;

use crate::looks::{evidence, globs, judge, judged, names, space};

type Row = (Verdict, Status);
const PASS: Row = (Verdict::Covered, Status::Pass);
const WARN: Row = (Verdict::Covered, Status::Warn);
const OPEN: Row = (Verdict::Inconclusive, Status::Open);
const UNDER: Row = (Verdict::UnderInvalidated, Status::Fail);
const OVER: Row = (Verdict::OverInvalidated, Status::Fail);
const MISRESOLVED: Row = (Verdict::Misresolved, Status::Fail);

#[track_caller]
fn table(question: &Question, rows: &[(&str, Row)]) {
    for (tiers, wanted) in rows {
        let judgement = judged(question, tiers);
        assert_eq!((judgement.verdict, judgement.status), *wanted, "{tiers}: {}", judgement.reason);
    }
}

#[test]
fn the_whole_space_must_go_and_nothing_else() {
    let rows = [
        ("a1 a2 b > b", PASS),
        ("a1 a2 b > b c", PASS),
        ("a1 a2 b > a2 b", UNDER),
        ("a1=x b > a1=y b", UNDER),
        ("a1 a2 b > a2", UNDER),
        ("a1 b c > c", OVER),
        ("a1 b=x > b=y", PASS),
        ("a1 >", WARN),
        ("b > b", OPEN),
        ("b c > b", OPEN),
    ];
    table(&space("a*"), &rows);
    table(&space("a* z*"), &[("a1 b > b", OPEN), ("a1 b > a1 b", UNDER), ("a1 z1 b > b", PASS)]);
    table(&Question::default(), &[("a > a", OPEN)]);
}

#[test]
fn expiry_is_neither_credit_nor_blame() {
    let rows = [
        ("a1@1000 b > b", OPEN),
        ("a1@1002 b > b", PASS),
        ("a1@5 b > a1 b", UNDER),
        ("a1 b c@1000 > b", PASS),
        ("a1 b c@1002 > b", OVER),
        ("a1 b@5 >", WARN),
        ("a1@9000 a1@5 b > b", OPEN),
    ];
    table(&space("a*"), &rows);
    table(&Question { audit: Audit::Off, ..space("a*") }, &[("a1@5 >", OPEN)]);
    let changed = Question { mode: Some(Mode::Changed), ..space("a*") };
    table(&changed, &[("a1=x b > a1=y@5 b", PASS), ("a1=x@5 b > a1=y b", OPEN)]);
}

#[test]
fn a_bystander_whose_life_is_cut_short_is_collateral() {
    let rows = [
        ("a1 b > b@5000", OVER),
        ("a1 b@900000 > b@5000", OVER),
        ("a1 b@900000 > b@800000", PASS),
        ("a1 b@5000 > b", PASS),
    ];
    table(&space("a*"), &rows);
}

#[test]
fn a_look_that_broke_off_proves_only_survivors() {
    table(&space("a*"), &[("a1 b > b…", OPEN), ("a1 b > …", OPEN), ("a1 b > a1…", UNDER)]);
    table(&space("a*"), &[("b > b…", OPEN)]);
    table(&Question { created: globs("n*"), ..Question::default() }, &[("b > b…", OPEN)]);
}

#[test]
fn a_refused_write_is_open_and_a_caveat_is_a_warning() {
    let sound = || evidence(&space("a*"), "a1 b > b");
    let refused = KeyspaceEvidence { refusal: Some("refused".into()), ..sound() };
    assert_eq!(judge(refused).status, Status::Open);
    let unmeasured = judge(KeyspaceEvidence::unmeasured(&Cause::SetupFailed.because("no setup")));
    assert_eq!(
        (&*unmeasured.reason, unmeasured.unmeasured),
        ("no setup", Some(Cause::SetupFailed.into()))
    );
    let doubted = KeyspaceEvidence { caveats: vec!["one database".into()], ..sound() };
    assert_eq!(judge(doubted).status, Status::Warn);
}

#[test]
fn the_audit_covers_what_the_suite_says() {
    let audit = |audit| Question { audit, may_change: globs("m*"), ..space("a*") };
    let rows = [("a1 b m > b", PASS), ("a1 m > m", WARN), ("a1 b !c > b", OVER)];
    table(&audit(Audit::Removed), &rows);
    table(&audit(Audit::Off), &[("a1 b >", PASS), ("a1 >", PASS), ("a1 b > a1", UNDER)]);
    let rows = [
        ("a1 b=x m=x > b=x m=y", PASS),
        ("a1 b=x > b=y", OVER),
        ("a1 b=x b=y > b=y b=x", PASS),
        ("a1 b=x b=y > b=y", OVER),
        ("a1 b=x > b", OPEN),
        ("a1 b > b=x", OPEN),
        ("a1 b c=x > c=x", OVER),
    ];
    table(&audit(Audit::Values), &rows);
}

#[test]
fn a_pattern_does_not_reach_another_database() {
    let rows = [("a1 !a1 > !a1", PASS), ("a1 !a1 > a1", UNDER), ("!a1 b > b", OPEN)];
    table(&space("a*"), &rows);
}

#[test]
fn a_rewritten_key_is_gone_where_the_mode_says_so() {
    let rows = [
        ("a1=x a2=x b > a1=y b", PASS),
        ("a1=x a2=x b > a1=y a2=x b", UNDER),
        ("a1 b > a1 b", OPEN),
        ("a1 b > b", PASS),
    ];
    table(&Question { mode: Some(Mode::Changed), ..space("a*") }, &rows);
}

#[test]
fn any_key_that_holds_the_text_afterwards_survives() {
    let holding = |question| Question { holding: Holding::new("old", &[]).ok(), ..question };
    let rows = [
        ("a=bold b=x > b=x", PASS),
        ("a=old b=x > a=new b=x", PASS),
        ("a=old b=x > a=older b=x", UNDER),
        ("a=old b=x > b=x c=old", UNDER),
        ("a=old b=x > b=old", UNDER),
        ("a=old b=x > a=old a=x b=x", UNDER),
        ("a=old b=x > b=x c", OPEN),
        ("a=old b=x c > b=x c=x", OPEN),
        ("a=old b=x >", OVER),
        ("b=x > b=x", OPEN),
    ];
    table(&holding(Question::default()), &rows);
    let unaudited = holding(Question { audit: Audit::Off, ..Question::default() });
    table(&unaudited, &[("a=old !b=old > !b=old", UNDER)]);
    table(&holding(space("a*")), &[("a=old b=x > a=new b=x", UNDER), ("a=x b=x > b=x", OPEN)]);
}

#[test]
fn a_trace_names_keys_as_a_pattern_does() {
    let traced = Question { traced: Some(names("p q")), ..Question::default() };
    table(&traced, &[("p b > b", PASS), ("p q b > q b", UNDER), ("b > b", OPEN)]);
    table(&Question { space: globs("a*"), ..traced }, &[("a1 b > b", OPEN), ("p b > b", OPEN)]);
}

#[test]
fn only_a_new_key_of_the_own_database_is_created() {
    let rows = [("b > b n1", PASS), ("b > b c", UNDER), ("n1 > n1", UNDER), ("b > b !n1", UNDER)];
    table(&Question { created: globs("n*"), ..Question::default() }, &rows);
    let both = Question { created: globs("n*"), ..space("a*") };
    table(&both, &[("a1 b > b n1", PASS), ("b > b n1", OPEN)]);
}

#[test]
fn every_tier_counts_and_an_idle_one_is_a_warning() {
    let rows = [("a1 b > b | a2 >", PASS), ("a1 b > b | a1 > a1", UNDER), ("a1 b > b | >", WARN)];
    table(&space("a*"), &rows);
}

#[test]
fn chosen_keys_must_be_the_space_without_our_own() {
    for (chosen, wanted, resolution) in [
        ("a1 a2", PASS, "correct"),
        ("", MISRESOLVED, "empty"),
        ("a1", MISRESOLVED, "under"),
        ("a1 a2 b", MISRESOLVED, "over"),
        ("b", MISRESOLVED, "wrong-referent"),
        ("a1 b", MISRESOLVED, "mixed"),
    ] {
        let question =
            Question { resolved: Some(names(chosen)), planted: names("a9"), ..space("a*") };
        table(&question, &[("a1 a2 a9 b > b", wanted), ("a1 a2 b > a1 b", UNDER)]);
        let facts = |tiers| judged(&question, tiers).keyspace.unwrap();
        assert_eq!(facts("a1 a2 b > b").resolution.unwrap().to_string(), resolution);
        assert_eq!(facts("b > b").resolution, None);
    }
}

/// So many that some share a hash.
#[test]
fn keys_that_differ_in_name_or_database_are_never_taken_for_one() {
    let question = space("*");
    let mut snapshot = KeySnapshot::new(&question, Instant::now());
    let named = (0..400_000u32).map(|number| (0, number.to_be_bytes()));
    for (database, key) in named.chain((1..=20_000).map(|database| (database, [0; 4]))) {
        snapshot.take(KeyEntry { key: &key, database, ..KeyEntry::default() }).unwrap();
    }
    assert_eq!(snapshot.keys_to_check().count(), 420_000);
}

proptest! {
    #![proptest_config(crate::seeded(128))]

    #[test]
    fn survivors_and_collateral_are_what_set_arithmetic_gives(
        before in btree_set("[ab][0-5]", 0..10),
        after in btree_set("[ab][0-5]", 0..10),
    ) {
        let [first, second] = [&before, &after].map(|keys| Vec::from_iter(keys.clone()).join(" "));
        let judgement = judged(&space("a*"), &format!("{first} > {second}"));
        let survivors: Vec<_> = before.intersection(&after).filter(|it| it.starts_with('a')).collect();
        let lost: Vec<_> = before.difference(&after).filter(|it| it.starts_with('b')).collect();
        let is_sound = survivors.is_empty() && lost.is_empty() && first.contains('a');
        prop_assert_eq!(judgement.verdict == Verdict::Covered, is_sound);
        let facts = judgement.keyspace.unwrap();
        prop_assert_eq!(Vec::from_iter(&facts.survivors.sample), survivors);
        prop_assert_eq!(Vec::from_iter(&facts.collateral.sample), lost);
    }
}
