//! `--sample` and `--seed`.

use clap::Args;
use guardproof_core::report::{Report, SampleSize};
use jiff::Timestamp;

#[derive(Args)]
pub struct Sampling {
    /// Draw passed results for a person to read: a share such as 10%, or a number
    #[arg(long, value_name = "SHARE")]
    sample: Option<SampleSize>,
    /// Makes the draw repeatable [default: a new one, which the report gives]
    #[arg(long, value_name = "N", requires = "sample")]
    seed: Option<u64>,
}

impl Sampling {
    pub fn is_wanted(&self) -> bool {
        self.sample.is_some()
    }

    pub fn draw(&self, report: &mut Report) {
        let fresh = || Timestamp::now().subsec_microsecond().unsigned_abs().into();
        if let Some(size) = self.sample {
            report.draw_sample(size, self.seed.unwrap_or_else(fresh));
        }
    }
}
