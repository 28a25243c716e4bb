//! The keys that `plant` adds.

use super::Question;
use super::suggest::is_separator;
use crate::glob::any_matches;

/// More than one page of a `SCAN` with `COUNT 1000`.
const INSIDE_A_SHARD: usize = 1200;
/// Enough that each pattern, and each kind of near miss, all but surely reaches every shard.
const LEAST_A_SHARD: usize = 25;

/// Keys inside and outside the space. Each holds `word`, so that none can be a real key.
pub fn seeds(question: &Question, shards: usize, word: &str) -> Vec<Vec<u8>> {
    let words = |count: usize| (0..count * shards).map(|number| format!("{word}{number}"));
    let each = (INSIDE_A_SHARD / question.space.len().max(1)).max(LEAST_A_SHARD);
    let inside =
        question.space.iter().flat_map(|glob| words(each).filter_map(|it| glob.instance(&it)));

    let stems =
        question.space.iter().flat_map(|glob| near_misses(&glob.stem())).chain([Vec::new()]);
    let near =
        stems.flat_map(|stem| words(LEAST_A_SHARD).map(move |it| [&stem, it.as_bytes()].concat()));
    let lists = [&question.space, &question.may_change];
    let outside = near.filter(|key| !lists.iter().any(|globs| any_matches(globs, key)));

    let mut keys: Vec<_> = inside.chain(outside).collect();
    keys.sort();
    keys.dedup();
    keys
}

/// What a pattern that is too wide would also start with: for `session:1:`, both `session:` and
/// `session:1`.
fn near_misses(stem: &[u8]) -> Vec<Vec<u8>> {
    let ends = (0..stem.len()).filter(|at| is_separator(&stem[*at]));
    ends.map(|at| if at + 1 == stem.len() { &stem[..at] } else { &stem[..=at] }.to_vec()).collect()
}
