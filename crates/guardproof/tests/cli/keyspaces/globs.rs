//! Globs, against the server's own reading of them.

use guardproof_core::glob::Glob;

use crate::support::stores::Redis;

const LETTERS: [&str; 14] = ["a", "b", "c", "*", "*", "?", "[", "[", "]", "^", "-", "\\", ",", "é"];

fn word(random: &mut fastrand::Rng, longest: usize) -> String {
    (0..random.usize(1..=longest)).map(|_| random.choice(LETTERS).unwrap()).collect()
}

fn filled(redis: &Redis, random: &mut fastrand::Rng) -> Vec<Vec<u8>> {
    let mut keys: Vec<Vec<u8>> = (0..400).map(|_| word(random, 4).into()).collect();
    keys.extend([vec![], vec![0xff], vec![b'a', 0], vec![0xc3]]);
    keys.sort();
    keys.dedup();
    let pairs: Vec<_> = keys.iter().map(|key| (key, 1)).collect();
    redis::cmd("MSET").arg(pairs).exec(&mut redis.connect()).unwrap();
    keys
}

fn listed(server: &mut redis::Connection, pattern: &str) -> Vec<Vec<u8>> {
    let mut keys: Vec<Vec<u8>> = redis::cmd("KEYS").arg(pattern).query(server).unwrap();
    keys.sort();
    keys
}

#[test]
fn generated_patterns_match_the_keys_that_the_server_lists() {
    let (redis, mut random) = (Redis::new(""), fastrand::Rng::with_seed(1));
    let (keys, mut server, mut fruitful) = (filled(&redis, &mut random), redis.connect(), 0);
    for _ in 0..10_000 {
        let glob = Glob::new(word(&mut random, 7));
        let ours: Vec<_> = keys.iter().filter(|key| glob.matches(key)).cloned().collect();
        assert_eq!(ours, listed(&mut server, glob.as_str()), "{}", glob.as_str());
        fruitful += usize::from(!ours.is_empty());
    }
    assert!(fruitful > 3000, "only {fruitful} patterns matched anything");
}

#[test]
fn a_space_holds_as_many_keys_as_the_server_lists() {
    let ((redis, machine), mut random) = (Redis::with_machine(), fastrand::Rng::with_seed(2));
    filled(&redis, &mut random);
    let patterns: Vec<_> = (0..60).map(|_| word(&mut random, 5)).collect();
    let probes = patterns.iter().enumerate().map(|(number, pattern)| {
        format!("[[keyspace]]\nname = '{number}'\ncommand = ['true']\nstore = 'cache'\nspace = ['{pattern}']\n")
    });
    let ran = machine.suite(&(redis.store() + &probes.collect::<String>())).run(&[]);
    for (number, pattern) in patterns.iter().enumerate() {
        let count = &ran.one(&number.to_string())["survivors"]["count"];
        assert_eq!(*count, listed(&mut redis.connect(), pattern).len(), "{pattern}");
    }
}
