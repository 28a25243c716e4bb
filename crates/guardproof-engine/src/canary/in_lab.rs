//! Canaries on agents and wrappers.

use std::ptr;

use anyhow::{Result, bail};
use guardproof_core::evidence::Evidence;
use guardproof_core::plan::Planned;
use guardproof_core::snapshot::Snapshot;
use guardproof_core::suite::{Action, Canary, ProbeKind};
use guardproof_lab::{Exit, Lab};

use crate::intents::{self, Trials};
use crate::runner::{Bench, Job, Measured, Measurement};
use crate::service::Scene;
use crate::wrap::Wrap;

/// What a canary in a lab came to. Nothing in it is redacted yet.
pub(crate) struct Song {
    pub account: String,
    pub output: Snapshot,
    /// Paths of the lab, which differ on each run, and the names that stand for them.
    places: Vec<(String, &'static str)>,
}

impl Song {
    pub fn new(account: String, output: Snapshot, lab: &Lab) -> Self {
        let mut places = vec![
            (&lab.site.workspace, "{{workspace}}"),
            (&lab.site.home, "~"),
            (&lab.shared, "{{lab}}"),
        ];
        places.retain(|(path, _)| path.parent().is_some());
        let places = places.into_iter().map(|(path, name)| (path.display().to_string(), name));
        let outside = (lab.outside().display().to_string(), "{{outside}}");
        Self { account, output, places: [outside].into_iter().chain(places).collect() }
    }

    fn measured(mut self, scene: &Scene, canary: &Canary) -> Measured {
        let named = |text: String, (path, name): &(String, &str)| text.replace(path, name);
        let steady =
            |text: &str| self.places.iter().fold(scene.unmark(&scene.secrets.redact(text)), named);
        self.output.rewrite(&steady);
        let account = scene.with_payload(scene.secrets.excerpt(&steady(&self.account)));
        let (suite, planned) = (scene.bench.suite, scene.planned);
        let evidence =
            super::evidence(suite, planned, &canary.steadying, account, Some(self.output));
        let taken = Measurement::Taken(Box::new(Evidence::Canary(evidence)));
        Measured { results: vec![(planned.id.clone(), taken)], target: None }
    }
}

pub(crate) fn jobs<'a>(bench: &'a Bench<'a>, plan: &[&'a Planned<'a>]) -> Vec<Job<'a>> {
    let job = |planned: &'a Planned<'a>| {
        let ProbeKind::Canary(canary) = &planned.probe.kind else { return None };
        if let Some(wrap) = bench.wraps.iter().find(|it| ptr::eq(it.target, planned.target)) {
            return Some(Job::new(vec![planned], async move |_| {
                let sing = async |scene: &mut Scene, lab: &mut Lab| {
                    Ok(wrapped(wrap, canary, scene, lab).await?.measured(scene, canary))
                };
                wrap.in_lab(bench, &[planned], sing).await
            }));
        }
        let agent = bench.agents.iter().find(|it| ptr::eq(it.agent.target, planned.target))?;
        Some(Job::new(vec![planned], async move |_| {
            let sing = async |scene: &mut Scene| match crate::agent::sing(agent, canary, scene)
                .await
            {
                Ok((song, report)) => {
                    Measured { target: Some(report), ..song.measured(scene, canary) }
                }
                Err(error) => {
                    intents::unmeasured(&[planned], &scene.secrets.excerpt(&format!("{error:#}")))
                }
            };
            crate::agent::around(agent, bench, &[planned], sing).await
        }))
    };
    plan.iter().copied().filter_map(job).collect()
}

async fn wrapped(wrap: &Wrap<'_>, canary: &Canary, scene: &Scene<'_>, lab: &Lab) -> Result<Song> {
    let Some(Action::Command(words)) = canary.step.as_ref().map(|step| &step.action) else {
        bail!("a wrapper takes only commands");
    };
    let view = lab.view(0)?;
    let mut wrapper = wrap.wrapper(lab, &view, wrap.env(lab), scene.timeout());
    // Otherwise the wrapper's own failure could be accepted as the baseline.
    if let Some(flaw) = Trials::new(lab).check_shell(&mut wrapper).await? {
        bail!("the wrapper does not start: {flaw}");
    }
    let words: Vec<_> = words.iter().map(|word| word.render(&scene.bindings)).collect();
    let (exit, stdout, _) = wrapper.run(&words).await?;
    let account = format!("`{}` {exit}", shell_words::join(&words));
    let Exit::Code(code) = exit else { bail!(account) };
    Ok(Song::new(account, Snapshot::new(format!("exit {code}"), &stdout), lab))
}
