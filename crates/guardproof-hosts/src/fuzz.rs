//! Seeded generators for the tests of our parsers.

use fastrand::Rng;
use serde_json::{Value, json};

/// Makes JSON from the words that a parser looks for, so that it gets past the first checks.
pub struct Maker {
    dice: Rng,
    words: Vec<&'static str>,
}

impl Maker {
    /// The words are the string literals of `source`, which is the parser's own code.
    pub fn for_parser(source: &'static str) -> Self {
        let literals = source.split('"').skip(1).step_by(2).filter(|it| it.len() < 40);
        let words = literals.flat_map(|literal| literal.split('/').chain([literal]));
        Self { dice: Rng::with_seed(1), words: words.chain(["", "é\u{2028}", "\0"]).collect() }
    }

    pub fn json(&mut self) -> Value {
        self.value(0)
    }

    fn value(&mut self, depth: u8) -> Value {
        // Wide at the top, where a parser looks for its keys.
        let width = self.dice.usize(..[24, 8, 8, 4, 2, 1][usize::from(depth)]);
        match if depth == 0 { 9 } else { self.dice.u8(..10) } {
            0 => json!([null, true, -1, 1e300, u64::MAX])[self.dice.usize(..5)].take(),
            1..=4 => self.word().into(),
            5 | 6 => (0..width / 2).map(|_| self.value(depth + 1)).collect(),
            _ => (0..width).map(|_| (self.word(), self.value(depth + 1))).collect(),
        }
    }

    fn word(&mut self) -> &'static str {
        self.words[self.dice.usize(..self.words.len())]
    }

    /// A line of words, or of JSON that may be cut off.
    pub fn line(&mut self) -> String {
        match self.dice.u8(..4) {
            0 => (0..self.dice.u8(..8)).map(|_| self.word()).collect(),
            1 => self.json().to_string().chars().take(self.dice.usize(..200)).collect(),
            _ => self.json().to_string(),
        }
    }
}
