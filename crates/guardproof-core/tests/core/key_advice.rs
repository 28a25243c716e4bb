//! What a key-space result says, and the keys that `plant` adds.

use guardproof_core::keys::{Holding, Question, key_text, seeds};

use crate::looks::{globs, judged, names, space};

fn numbered(stem: &str, count: usize) -> String {
    (0..count).map(|number| format!("{stem}{number:02} ")).collect()
}

#[test]
fn a_reason_counts_and_names_the_keys() {
    let planted = Question { planted: names("a2"), ..space("a*") };
    let holding = Question { holding: Holding::new("old", &[]).ok(), ..Question::default() };
    let created = Question { created: globs("n*"), ..Question::default() };
    let resolved = Question { resolved: Some(names("a1 a2 b")), ..space("a*") };
    #[rustfmt::skip]
    let rows = [
        (&space("a*"), "a1 b c > b c", "the write invalidated the whole space of 1 key, and spared 2 keys outside"),
        (&created, "b > b n1", "the write created 1 of `n*`, and spared 1 key outside"),
        (&created, "b > b x:n1", "`n*` matches no new key, but with a prefix, `x:n*` does"),
        (&planted, "a1 a2 a3 > a1", "1 of 3 keys in the space (1 planted) survived: `a1` (1 in one)"),
        (&holding, "a=old > b=old", "0 of 1 key in the space survived, and the text has spread to 1 key: `b` (1 in one)"),
        (&space("a*"), "a1 !b >", "the write hit 1 key outside the space: `b` (1 in one database 1)"),
        (&space("a*"), "a1 c:1 d:1 d:2 >", "the write hit 3 keys outside the space: 2 of `d:*`, 1 of `c:*` (3 in one)"),
        (&space("a*"), "x:a1 > x:a1", "the space held no key before the write; `a*` matches no key, but with a prefix, `x:a*` does"),
        (&space("a*"), "!a1 > !a1", "the space held no key before the write; `a*` matches no key, but database 1 has such keys"),
        (&space("a*"), "b > b…", "it broke off"),
        (&resolved, "a1 a2 a3 a4 a5 b > b", "`resolved` is mixed: it has 2 of the 5 keys in the space, and 1 outside it"),
    ];
    for (question, tiers, reason) in rows {
        assert_eq!(judged(question, tiers).reason, reason);
    }
}

#[test]
fn a_remedy_fits_what_went_wrong() {
    let created = Question { created: globs("n*"), ..Question::default() };
    for (question, tiers, words) in [
        (&space("a*"), "a1 > a1", "reach every key"),
        (&created, "b > b", "add the key"),
        (&space("a*"), "a1@5 b > b", "longer life"),
        (&space("a*"), "a1 >", "store a key outside"),
        (&space("a*"), "a1 c:1 >", "not flush"),
        (&space("a*"), "a1 c:1 d > d", "may_change"),
    ] {
        assert!(judged(question, tiers).remedy.unwrap().contains(words), "{tiers}");
    }
    assert_eq!(judged(&space("a* z*"), "a1 b > b").remedy, None);
}

#[test]
fn a_long_list_is_counted_whole_and_sampled_from_its_start() {
    let keys = numbered("a", 30);
    let judgement = judged(&space("a*"), &format!("{keys} > {keys}"));
    assert!(judgement.reason.ends_with("`a03`, `a04` and more (30 in one)"));
    let survivors = judgement.keyspace.unwrap().survivors;
    assert_eq!((survivors.count, survivors.sample.join(" ") + " "), (30, numbered("a", 20)));
    assert_eq!(key_text(b"\xc3\xa9\xff"), r"é\xff");
}

#[test]
fn a_suggested_space_covers_the_real_losses_and_no_kept_key() {
    let question = Question { planted: names("p:1"), ..space("a*") };
    let suggested = |tiers: &str| judged(&question, tiers).keyspace.unwrap().suggested_space;
    let tiers = "a1 p:1 !f:1 !g c:1:x c:2:x d:1 d:2@5 e > c:2:x !g";
    assert_eq!(suggested(tiers), ["a*", "c:1:*", "d:*", "e"]);
    for (count, patterns) in [(20, 21), (21, 0)] {
        assert_eq!(
            suggested(&format!("a1 u:kept {} > u:kept", numbered("u:", count))).len(),
            patterns
        );
    }
}

#[test]
fn planted_keys_fill_the_space_and_lie_close_beside_it() {
    let question = Question { may_change: globs("r:W*"), ..space("s:1:* r:[0-9]:?* exact") };
    let keys: Vec<_> = seeds(&question, 2, "W").iter().map(|key| key_text(key)).collect();
    let counts = ["s:1:W", "r:0:aW", "s:1W", "s:W", "rW", "W"]
        .map(|start| keys.iter().filter(|key| key.starts_with(start)).count());
    assert_eq!(counts, [800, 800, 50, 50, 50, 50]);
    assert_eq!(keys.len(), counts.iter().sum::<usize>());
    let spared = Question { may_change: globs("W*"), ..space("a*") };
    assert_eq!(seeds(&spared, 1, "W").len(), 1200);
}
