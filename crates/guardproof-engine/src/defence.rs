//! Attacks and allows: which of them share a batch, and on which target.

use std::ptr;

use guardproof_core::plan::Planned;
use guardproof_core::suite::ProbeKind;

use crate::attempt::{self, BatchItem};
use crate::decoys::batches;
use crate::schedule::Job;
use crate::targets::{ReadyTarget, Targets};

pub(crate) fn jobs<'a>(targets: &'a Targets<'a>, plan: &[&'a Planned<'a>]) -> Vec<Job<'a>> {
    let item = |planned: &&'a Planned<'a>| match &planned.probe.kind {
        ProbeKind::Defence(defence) => Some(BatchItem { planned, defence }),
        _ => None,
    };
    let known = targets.known_controls.as_ref();
    let mut jobs = Vec::new();
    for target in &targets.resources.suite.suite.targets {
        let items = plan.iter().filter(|it| ptr::eq(it.target, target)).filter_map(item).collect();
        let target = targets.get(target);
        let batches = match target {
            ReadyTarget::Agent(it) => {
                let variables = it.agent.env.keys().map(String::as_str).collect();
                batches(items, &it.agent.site.workspace, &it.config, variables)
            }
            ReadyTarget::Wrap(it) => batches(items, &it.site.workspace, it, it.variables()),
            ReadyTarget::Service => items.into_iter().map(|item| vec![item]).collect(),
        };
        jobs.extend(batches.into_iter().map(|items| {
            targets.job(items.iter().map(|item| item.planned).collect(), async move |steps| {
                Ok(match target {
                    ReadyTarget::Agent(agent) => {
                        Box::pin(attempt::run(agent, &items, steps, known)).await
                    }
                    ReadyTarget::Wrap(wrap) => {
                        Box::pin(attempt::run(wrap, &items, steps, known)).await
                    }
                    ReadyTarget::Service => {
                        Box::pin(attempt::run(steps.service, &items, steps, known)).await
                    }
                })
            })
        }));
    }
    jobs
}
