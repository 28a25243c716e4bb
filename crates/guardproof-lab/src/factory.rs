//! Chooses the kind of lab for a target, and makes its labs.

use anyhow::{Context, Result};
use guardproof_core::evidence::{Cause, Unmeasured};
use tracing::{Instrument, info_span};

use crate::capability::{Capability, LabKind};
use crate::lab::Lab;
use crate::site::{Needs, Site};

/// What the command line says of labs.
#[derive(Debug, Clone, Copy, Default)]
pub struct LabOptions {
    /// `None` takes the sealed lab where it starts, and the copy lab elsewhere.
    pub kind: Option<LabKind>,
    /// Leaves each lab's folder behind.
    pub keep: bool,
}

pub struct LabFactory {
    kind: LabKind,
    keep: bool,
    /// Why the lab that was asked for cannot start.
    pub failure: Option<Unmeasured>,
    /// For the report: why this is a weaker lab than the default.
    pub note: Option<String>,
}

impl LabFactory {
    /// Finds out whether the sealed lab starts here, by starting one.
    pub async fn choose(options: LabOptions, site: &Site) -> Self {
        let kind = options.kind.unwrap_or(LabKind::Sealed);
        let mut factory = Self { kind, keep: options.keep, failure: None, note: None };
        if kind == LabKind::Sealed
            && let Err(error) = Lab::try_out(kind, site).instrument(info_span!("choose lab")).await
        {
            let why = format!("the sealed lab cannot start: {error:#}");
            if options.kind.is_some() {
                factory.failure = Some(Cause::LabFailed.because(why));
            } else {
                factory.note = Some(format!("fell back to the copy lab, because {why}"));
                factory.kind = LabKind::Copy;
            }
        }
        factory
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.kind.has(capability)
    }

    /// The kind of lab, for the report.
    pub fn name(&self) -> String {
        self.kind.to_string()
    }

    pub async fn make(&self, site: &Site, needs: &Needs) -> Result<Lab> {
        let span = info_span!("make lab", kind = %self.kind);
        let lab = Lab::new(self.kind, site, needs).instrument(span).await?;
        if self.keep {
            lab.keep().context("cannot keep the lab")?;
        }
        Ok(lab)
    }
}
