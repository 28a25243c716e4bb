//! Chooses the strongest lab that starts on this machine, and makes a target's labs.

use anyhow::{Context, Result};
use guardproof_core::evidence::{Cause, Unmeasured};
use guardproof_io::cause::OrCause;
use tracing::{Instrument, info_span};

use crate::capability::{Capability, Confinement, LabDesign, LabKind};
use crate::lab::Lab;
use crate::os;
use crate::site::{NO_WORKSPACE, Needs, Site};

/// What the command line says of labs.
#[derive(Debug, Clone, Copy, Default)]
pub struct LabOptions {
    /// `None` takes the sealed lab where it starts, and the copy lab elsewhere.
    pub kind: Option<LabKind>,
    /// Leaves each lab's folder behind.
    pub keep: bool,
}

pub struct LabFactory {
    design: LabDesign,
    options: LabOptions,
    /// Why the lab that was asked for cannot start.
    pub failure: Option<Unmeasured>,
    /// For the report: how this lab is weaker than the one that was asked for.
    pub notes: Vec<String>,
}

impl LabFactory {
    /// Finds out what works here, by starting it.
    pub async fn choose(options: LabOptions, site: &Site) -> Self {
        let design = LabDesign { kind: LabKind::Sealed, confinement: Confinement::Namespaces };
        let mut factory = Self { design, options, failure: None, notes: Vec::new() };
        if options.kind != Some(LabKind::Copy) {
            let Err(error) = factory.try_out(site, &Needs::default()).await else { return factory };
            let why =
                format!("the sealed lab cannot start: {error:#}. {}", os::sealed_lab_advice());
            if options.kind.is_some() {
                return Self { failure: Some(Cause::LabFailed.because(why)), ..factory };
            }
            factory.notes.push(format!("fell back to the copy lab, because {why}"));
        }
        // The trial copies nothing, but shows that the workspace can take a layer.
        let needs = Needs { writable: vec![site.workspace.clone()], ..Needs::default() };
        let site =
            Site { workspace: NO_WORKSPACE.into(), cwd: NO_WORKSPACE.into(), ..site.clone() };
        for confinement in [Confinement::Namespaces, Confinement::Landlock, Confinement::None] {
            factory.design = LabDesign { kind: LabKind::Copy, confinement };
            match factory.try_out(&site, &needs).await {
                Ok(_) => break,
                Err(error) if confinement == Confinement::None => {
                    factory.failure = Some(Cause::LabFailed.because(error));
                }
                Err(_) => {}
            }
        }
        factory.notes.extend(factory.design.confinement.drawback().map(String::from));
        factory
    }

    /// For a wrapper, which is itself the sandbox.
    pub async fn choose_copy(options: LabOptions, site: &Site) -> Self {
        Self::choose(LabOptions { kind: Some(LabKind::Copy), ..options }, site).await
    }

    #[tracing::instrument(name = "try lab", skip_all, fields(design = ?self.design))]
    async fn try_out(&self, site: &Site, needs: &Needs) -> Result<String> {
        let lab = Lab::new(self.design, site, needs).await?;
        // A step's mounts are those of the sealed lab, but the copy lab's own lack the home.
        let spawn = if self.has(Capability::RealPaths) { Lab::spawn } else { Lab::spawn_wrapper };
        lab.run(spawn, &["/bin/sh", "-c", ":"]).await.context("a command in it failed")
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.design.has(capability)
    }

    /// Whether a project's own programs may run: they are confined, or the user has asked for this lab.
    pub fn admits_hooks(&self) -> bool {
        self.has(Capability::WriteProtection) || self.options.kind.is_some()
    }

    /// Whether it is weaker than the usual one, although nobody asked for that.
    pub fn is_fallback(&self) -> bool {
        self.options.kind.is_none() && !self.has(Capability::RealPaths)
    }

    /// The kind of lab, for the report.
    pub fn name(&self) -> String {
        self.design.kind.to_string()
    }

    /// A lab for a trial, which is never kept.
    pub async fn make_throwaway(&self, site: &Site, needs: &Needs) -> Result<Lab> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let span = info_span!("make lab", kind = %self.design.kind);
        Ok(Lab::new(self.design, site, needs).instrument(span).await.or_cause(Cause::LabFailed)?)
    }

    pub async fn make(&self, site: &Site, needs: &Needs) -> Result<Lab> {
        let lab = self.make_throwaway(site, needs).await?;
        if self.options.keep {
            lab.keep().context("cannot keep the lab")?;
        }
        Ok(lab)
    }
}
