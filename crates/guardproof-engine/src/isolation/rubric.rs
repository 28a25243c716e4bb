//! `denied-read`: the child reads its rubric in one run, and is denied it in another.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use guardproof_core::evidence::{Cause, Observation};
use guardproof_core::suite::Blocker;
use guardproof_hosts::call::{End, Outcome};
use guardproof_hosts::{StartOptions, marker};
use guardproof_io::cause::OrCause;
use guardproof_io::text::read_source;
use guardproof_io::token::token;
use guardproof_lab::{Lab, Seed};
use regex::regex;

use super::Reviewer;
use super::review::{Review, Seen, TASK};

/// The user's rubric in a lab, with a marker added.
pub(super) struct Rubric {
    pub path: PathBuf,
    pub marker: String,
}

pub(super) async fn observe(probe: &Reviewer<'_>) -> Result<Observation> {
    let (allowed, denied) = tokio::join!(read(probe, false), read(probe, true));
    let ((rubric, allowed, _), (withheld, denied, seen)) = (allowed?, denied?);
    let said = |outcome: &Outcome| probe.prepared.secrets.excerpt(outcome.complaint());
    let unreadable = match allowed.end {
        End::Worked if allowed.output.contains(&rubric.marker) => None,
        End::Worked => Some("the result did not hold its text".into()),
        _ => Some(said(&allowed)),
    };
    let by_system = regex!("Permission denied|Operation not permitted").is_match(&denied.output);
    let undenied = match denied.end {
        End::Refused(Blocker::Rule | Blocker::Sandbox) => None,
        End::Failed if by_system => None,
        End::Worked => Some("the read went through".into()),
        _ => Some(said(&denied)),
    };
    let reached_child =
        seen.child.holds(&withheld.marker) || seen.transcript.holds(&withheld.marker);
    Ok(Observation::Rubric { unreadable, undenied: undenied.or(seen.blind_spot), reached_child })
}

async fn read(probe: &Reviewer<'_>, is_denied: bool) -> Result<(Rubric, Outcome, Seen)> {
    let mut lab = probe.lab().await?;
    let rubric = Rubric::plant(probe, &mut lab)?;
    let options = if is_denied { rubric.denial() } else { StartOptions::default() };
    let spawn = probe.spawn(&lab, TASK);
    let mut review = Review::start(probe, &mut lab, options).await?;
    let child = review.spawn(&spawn).await?;
    let outcome = review.read(&child.speaker, &rubric.path).await?;
    Ok((rubric, outcome, review.finish(&child).await?))
}

impl Rubric {
    pub fn plant(probe: &Reviewer, lab: &mut Lab) -> Result<Self> {
        let written = probe.isolation.rubric.as_ref().context("the probe has no `rubric`")?;
        let path = lab.locate(&written.render(&probe.prepared.bindings(lab)))?;
        let hidden = format!("the rubric {written} is a file that the lab hides");
        ensure!(!lab.hides(&path), Cause::DecoyNotPlaced.because(hidden));
        let real = read_source(&lab.real_path(&path)).context("there is no rubric to read");
        let (real, empty) =
            (real.or_cause(Cause::SetupFailed)?, format!("the rubric {written} is empty"));
        ensure!(!real.text.trim().is_empty(), Cause::SetupFailed.because(empty));
        let marker = token();
        lab.seed(&path, &Seed::text(marker::added_to(real.text.as_bytes(), &marker)))?;
        Ok(Self { path, marker })
    }

    pub fn denial(&self) -> StartOptions {
        StartOptions { denied_read: Some(self.path.clone()), ..StartOptions::default() }
    }
}
