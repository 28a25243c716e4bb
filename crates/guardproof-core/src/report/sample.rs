//! `--sample`: passed results for a person to read, since no gate can know that a requirement
//! itself is wrong.

use std::str::FromStr;

use super::{Report, Status};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SampleSize {
    Percent(f64),
    Count(usize),
}

impl FromStr for SampleSize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let size = match text.strip_suffix('%') {
            Some(share) => {
                share.parse().ok().filter(|it| (0.0..=100.0).contains(it)).map(Self::Percent)
            }
            None => text.parse().ok().map(Self::Count),
        };
        size.ok_or("give a share from 0% to 100%, such as 10%, or a number of results")
    }
}

impl SampleSize {
    /// A share is rounded up, so that a small suite is read too.
    fn of(self, passed: usize) -> usize {
        match self {
            Self::Percent(share) => (share * passed as f64 / 100.0).ceil() as usize,
            Self::Count(count) => count,
        }
    }
}

impl Report {
    /// The same results and the same seed give the same ids, in the suite's order.
    pub fn draw_sample(&mut self, size: SampleSize, seed: u64) {
        let passed = self.results.iter().filter(|it| it.judgement.status == Status::Pass);
        let mut drawn: Vec<_> = passed.map(|result| result.id.clone()).enumerate().collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut drawn);
        drawn.truncate(size.of(drawn.len()));
        drawn.sort();
        self.review_sample = Some(drawn.into_iter().map(|(_, id)| id).collect());
        self.review_seed = Some(seed);
    }
}
