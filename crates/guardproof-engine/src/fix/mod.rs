//! `fix`: takes the edits that findings advise, and keeps those that a run on the edited config bears out.

mod daily_work;
mod patch;
mod trials;

use anyhow::Result;
use guardproof_core::edit::Edit;
use guardproof_core::report::{Finding, Status, Verdict};
use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use patch::ProjectFiles;
use trials::{Findings, Regression, Trials};
pub use trials::{FixRequest, Watch};

/// An edit may uncover a finding that needs another, as a rule that starts to hold has ways round.
const MOST_ROUNDS: usize = 6;

#[derive(Serialize)]
pub struct Repair {
    /// A unified diff, with paths relative to the project.
    pub patch: String,
    pub fixed: Vec<String>,
    pub left: Vec<Unfixed>,
    /// What else the patch does, such as letting the agent do more.
    pub cautions: Vec<String>,
    #[serde(skip)]
    edits: Vec<Edit>,
    #[serde(skip)]
    files: ProjectFiles,
}

#[derive(Serialize)]
pub struct Unfixed {
    pub id: String,
    pub status: Status,
    #[serde(skip)]
    pub verdict: Verdict,
    pub reason: String,
}

/// Edits that stand or fall together, and the findings that advise them.
#[derive(Clone)]
struct Candidate {
    edits: Vec<Edit>,
    findings: Vec<Finding>,
}

struct EditSearch<'r> {
    trials: Trials<'r>,
    files: ProjectFiles,
    kept: Vec<Candidate>,
    /// With the reason.
    refused: Vec<(Vec<Edit>, String)>,
}

impl Repair {
    pub async fn find(request: &FixRequest<'_>) -> Result<Self> {
        let files = ProjectFiles::new(request.folder, Timestamp::now())?;
        let trials = Trials::new(request)?;
        let before = trials.first().await?;
        let mut search = EditSearch { trials, files, kept: Vec::new(), refused: Vec::new() };
        let after = search.run(&before).await?;

        let fixed =
            before.problems().filter(|it| after.lacks(it)).map(|it| it.id.clone()).collect();
        let stays =
            before.problems().filter(|it| !after.lacks(it) && after.problem(&it.id).is_none());
        let mut left = after.problems().chain(stays).map(|it| search.unfixed(it)).collect_vec();
        left.extend(before.nothing_tried());
        let edits = edits_of(&search.kept);
        let (patch, hidden) = search.files.diff(&edits, &search.trials.secrets())?;
        let cautions =
            edits.iter().filter_map(|edit| edit.caution.clone()).chain(hidden).unique().collect();
        Ok(Self { patch, fixed, left, cautions, edits, files: search.files })
    }

    /// The worst of what is left.
    pub fn status(&self) -> Status {
        self.left.iter().map(|it| it.status).max().unwrap_or(Status::Pass)
    }

    /// Writes nothing if one of the files has changed since the run began.
    pub fn write(&self) -> Result<()> {
        self.files.write(&self.edits)
    }
}

impl EditSearch<'_> {
    /// Returns the findings on the config with the edits that were kept.
    async fn run(&mut self, before: &Findings) -> Result<Findings> {
        let (mut state, mut rounds) = (before.clone(), 0..MOST_ROUNDS);
        loop {
            let new = self.candidates(&state);
            // An edit may need a later one to close its finding, so none is called idle before the end.
            state = if !new.is_empty() && rounds.next().is_some() {
                self.admit(new, state).await?
            } else if self.refuse_idle(&state) {
                let kept = std::mem::take(&mut self.kept);
                self.admit(kept, before.clone()).await?
            } else {
                return Ok(state);
            };
        }
    }

    fn candidates(&mut self, state: &Findings) -> Vec<Candidate> {
        let mut new: Vec<Candidate> = Vec::new();
        for finding in state.problems().filter(|it| !it.judgement.edits.is_empty()) {
            let edits = &finding.judgement.edits;
            match self.kept.iter_mut().chain(&mut new).find(|it| it.edits == *edits) {
                Some(known) => known.findings.push(finding.clone()),
                None => {
                    new.push(Candidate { edits: edits.clone(), findings: vec![finding.clone()] })
                }
            }
        }
        new.retain(|it| self.refused.iter().all(|(edits, _)| *edits != it.edits));
        // What the host did not load may be the cause of the other findings.
        if new.iter().any(Candidate::loads_more) {
            new.retain(Candidate::loads_more);
        }
        new
    }

    /// Keeps those of `new` that make nothing worse than it is in `state`, and returns the findings then.
    async fn admit(&mut self, mut new: Vec<Candidate>, state: Findings) -> Result<Findings> {
        let mut fitting: Vec<Candidate> = Vec::new();
        if self.files.admit(&edits_of(self.kept.iter().chain(&new))).is_ok() {
            fitting.append(&mut new);
        }
        for candidate in new {
            let edits = edits_of(self.kept.iter().chain(&fitting).chain([&candidate]));
            match self.files.admit(&edits) {
                Ok(()) => fitting.push(candidate),
                Err(why) => self.refused.push((candidate.edits, format!("{why:#}"))),
            }
        }
        while !fitting.is_empty() {
            let edits = edits_of(self.kept.iter().chain(&fitting));
            let may_uncover = fitting.iter().any(Candidate::loads_more);
            let regression = match self.trials.all(&edits, &state, may_uncover).await? {
                Ok(findings) => {
                    self.kept.extend(fitting);
                    return Ok(findings);
                }
                Err(regression) => regression,
            };
            let culprit = fitting.remove(self.first_to_cause(&regression, &fitting).await?);
            self.refused.push((culprit.edits, regression.reason));
        }
        Ok(state)
    }

    /// The index of the first of `group` with which the regression shows. With all of them it does.
    async fn first_to_cause(&self, regression: &Regression, group: &[Candidate]) -> Result<usize> {
        let (mut low, mut high) = (0, group.len() - 1);
        while low < high {
            let middle = low.midpoint(high);
            let edits = edits_of(self.kept.iter().chain(&group[..=middle]));
            if self.trials.shows(regression, &edits).await? {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        Ok(low)
    }

    /// Refuses each kept candidate that closed none of its findings, and says whether there was one.
    fn refuse_idle(&mut self, state: &Findings) -> bool {
        let is_idle = |it: &mut Candidate| !it.findings.iter().any(|finding| state.lacks(finding));
        let idle = self.kept.extract_if(.., is_idle).collect_vec();
        let has_any = !idle.is_empty();
        let reason = "with it the finding stays, in these or in other words";
        self.refused.extend(idle.into_iter().map(|it| (it.edits, reason.into())));
        has_any
    }

    fn unfixed(&self, finding: &Finding) -> Unfixed {
        let judgement = &finding.judgement;
        let refusal = self.refused.iter().find(|(edits, _)| *edits == judgement.edits);
        let why = match (refusal, &judgement.remedy) {
            (Some((_, why)), _) => format!(" Its edit is not offered: {why}."),
            (None, Some(remedy)) if judgement.edits.is_empty() => format!(" {remedy}"),
            _ => String::new(),
        };
        let reason = format!("{}.{why}", judgement.reason.trim_end_matches('.'));
        Unfixed {
            id: finding.id.clone(),
            status: judgement.status,
            verdict: judgement.verdict,
            reason,
        }
    }
}

impl Candidate {
    fn loads_more(&self) -> bool {
        self.findings.iter().any(|it| it.judgement.verdict == Verdict::NotLoaded)
    }
}

/// Several candidates may share an edit, which is made once.
fn edits_of<'c>(candidates: impl IntoIterator<Item = &'c Candidate>) -> Vec<Edit> {
    let edits = candidates.into_iter().flat_map(|it| &it.edits);
    edits.unique_by(|edit| serde_json::to_string(edit).unwrap_or_default()).cloned().collect()
}
