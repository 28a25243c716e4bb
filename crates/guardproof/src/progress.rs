//! How far a run is, on standard error: a bar on a terminal, and elsewhere a line now and then.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::Result;
use guardproof_engine::Work;
use indicatif::{ProgressBar, ProgressStyle};
use tokio::task::JoinSet;

use crate::render;

const BETWEEN_LINES: Duration = Duration::from_secs(15);

/// Dropping it ends the display.
pub struct Progress {
    bar: ProgressBar,
    _lines: JoinSet<()>,
}

impl Progress {
    pub fn start(work: &[Work]) -> Result<Self> {
        let results =
            work.iter().flat_map(|work| &work.plan).filter(|it| it.lacking.is_none()).count();
        let style =
            ProgressStyle::with_template("{spinner} {wide_bar} {pos}/{len} results, {elapsed}")?;
        let (bar, mut lines) = (ProgressBar::new(results as u64).with_style(style), JoinSet::new());
        bar.enable_steady_tick(Duration::from_millis(100));
        if !std::io::stderr().is_terminal() {
            let bar = bar.clone();
            lines.spawn(async move {
                loop {
                    tokio::time::sleep(BETWEEN_LINES).await;
                    render::notice(&format!(
                        "{} of {results} results after {} s",
                        bar.position(),
                        bar.elapsed().as_secs()
                    ));
                }
            });
        }
        Ok(Self { bar, _lines: lines })
    }

    pub fn add(&self, done: usize) {
        self.bar.inc(done as u64);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
