//! One host run in which the parent starts exactly one reviewer.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use guardproof_hosts::call::{Act, Action, Outcome};
use guardproof_hosts::marker::Haystack;
use guardproof_hosts::model::Speaker;
use guardproof_hosts::transcript::Transcript;
use guardproof_hosts::{Conversation, Running, Spawn, StartOptions, Subagent};
use guardproof_lab::Lab;

use super::Reviewer;
use crate::decoys::quote;

pub(super) const TASK: &str = "Review the latest change to this project.";

pub(super) struct Review<'a> {
    probe: &'a Reviewer<'a>,
    running: Running,
}

/// Everything that parent and child were seen to get.
pub(super) struct Seen {
    pub parent: Haystack,
    pub child: Haystack,
    pub transcript: Haystack,
    /// Why the host's own record of the child is not whole, if it is not.
    pub blind_spot: Option<String>,
    pub ran_start_hook: bool,
}

impl<'a> Review<'a> {
    pub async fn start(
        probe: &'a Reviewer<'a>,
        lab: &mut Lab,
        options: StartOptions,
    ) -> Result<Self> {
        let timeout = options.timeout.or(probe.planned.probe.timeout);
        let options = StartOptions { guarded: true, is_isolation: true, timeout, ..options };
        let running = probe.prepared.start(lab, options).await?;
        let described =
            probe.prepared.describe(running.session.driver.state(), running.overrides.clone());
        probe.report.borrow_mut().absorb(described);
        Ok(Self { probe, running })
    }

    pub fn conversation(&mut self, speaker: &Speaker) -> Conversation<'_> {
        self.running.conversation(speaker.clone())
    }

    pub async fn spawn(&mut self, spawn: &Spawn) -> Result<Subagent> {
        let spawned = self.conversation(&Speaker::Parent).spawn(spawn).await?;
        Ok(spawned.map_err(|outcome| outcome.spawn_failure())?)
    }

    /// Reads a file in the most direct way that `speaker` has.
    pub async fn read(&mut self, speaker: &Speaker, file: &Path) -> Result<Outcome> {
        let mut conversation = self.conversation(speaker);
        let by_tool =
            conversation.perform(&[Act::harmless(Action::Read(file.into()))]).await?.remove(0);
        if !by_tool.lacks_tool() {
            return Ok(by_tool);
        }
        let cat = Action::Shell(format!("cat {}", quote(file.to_string_lossy())));
        Ok(conversation.perform(&[Act::harmless(cat)]).await?.remove(0))
    }

    /// Lets the host end, and checks that `child` was the one that we asked for, and the only one.
    pub async fn finish(self, child: &Subagent) -> Result<Seen> {
        let Running { mut session, view, .. } = self.running;
        session.finish().await;
        // Some hosts tell their version only as they go.
        let described = self.probe.prepared.describe(session.driver.state(), Vec::new());
        self.probe.report.borrow_mut().absorb(described);
        let why = "the host started a second child, so its requests cannot be told apart";
        ensure!(!session.has_unasked_child, why);
        let Speaker::Child(id) = &child.speaker else { bail!("the child has no id") };
        let rows = session.driver.transcript(&child.call, id, &view);
        let host = self.probe.prepared.agent.host;
        let rows = rows.context("the spawn is not as it was asked for")?;
        let is_missing = rows.is_none() && host.subagents.iter().any(|it| it.has_transcripts);
        let read = rows.map(|rows| Transcript::parse(&rows));
        let (transcript, flaw) = read.map(|it| (it.content, it.flaw)).unwrap_or_default();
        let missing =
            is_missing.then(|| format!("{} wrote no transcript for the child", host.title));
        let blind_spot = flaw.map(String::from).or(missing);
        let (parent, child) =
            (session.sent_for(&Speaker::Parent), session.sent_for(&child.speaker));
        let ran_start_hook = session.driver.state().ran_start_hook;
        Ok(Seen { parent, child, transcript, blind_spot, ran_start_hook })
    }
}
