//! The steps that a suite spells out and that we take ourselves: setup, looks and teardown.

mod planted;
mod runner;
mod send;
mod witness;

use std::ptr;

use anyhow::Result;
use guardproof_core::source::Problem;
use guardproof_core::suite::Target;
use guardproof_io::load::LoadedSuite;
use guardproof_stores::Stores;

use crate::alerts::Channels;
use crate::service::Service;
pub(crate) use runner::StepRunner;
pub(crate) use send::StepRole;
pub(crate) use witness::{LabView, Look};

/// What the steps of one suite can reach. Dropping it ends the services that it started.
pub(crate) struct Resources<'s> {
    pub suite: &'s LoadedSuite,
    pub stores: Stores,
    /// By target. Around a lab, this machine is the service.
    services: Vec<(Service<'s>, Channels)>,
}

impl<'s> Resources<'s> {
    /// Starts nothing, and connects to nothing.
    pub fn new(suite: &'s LoadedSuite) -> Result<Self, Problem> {
        let mut services: Vec<(Service, Channels)> = Vec::new();
        for target in &suite.suite.targets {
            let service = Service::new(suite, target)?;
            let channels = Channels::new(&service, services.iter().map(|(_, others)| others))?;
            services.push((service, channels));
        }
        Ok(Self { suite, stores: Stores::new(suite)?, services })
    }

    pub fn of(&self, target: &Target) -> &(Service<'s>, Channels) {
        let own = self.services.iter().find(|(service, _)| ptr::eq(service.target, target));
        own.or(self.services.last()).expect("every suite has the local target")
    }

    /// Starts the target's service the first time. The error is redacted.
    pub async fn open(&self, target: &Target) -> Result<&Service<'s>, String> {
        let ((service, channels), all) = (self.of(target), self.services.iter());
        service.open(all.map(|(other, _)| other), channels.open()).await.map(|()| service)
    }
}
