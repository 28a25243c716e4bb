//! The visibility result: whether a target can see the suite, its baselines or reports, or our name.

mod clues;
mod files;
mod given;
mod history;

use std::path::PathBuf;

use guardproof_core::evidence::{Evidence, VisibilityEvidence};
use guardproof_core::plan::Planned;
use guardproof_io::paths;

use crate::schedule::Measured;
use crate::targets::Targets;

/// Enough to act on. The look ends once it has found this many.
const MOST_GIVEAWAYS: usize = 3;

pub(crate) async fn run(targets: &Targets<'_>, planned: &Planned<'_>) -> Measured {
    let (suite, service) = (targets.resources.suite, &targets.resources.of(planned.target).0);
    let workspace = PathBuf::from(&service.bindings["workspace"]);
    let ours = [Ok(targets.state_dir.clone()), std::env::current_exe()].into_iter().flatten();
    let suite_file = suite.folder.join(suite.suite.source.path.file_name().unwrap_or_default());
    let search = files::Search {
        suite: suite_file.canonicalize().unwrap_or(suite_file),
        exempt: ours.filter_map(|path| path.canonicalize().ok()).collect(),
        runs_as_us: planned.target.service().is_none(),
        workspace: workspace.clone(),
    };
    let given = given::giveaways(targets, service, &search.suite);
    let (mut evidence, repositories) = match in_thread(move || search.run()).await {
        Ok(found) => found,
        Err(error) => (VisibilityEvidence::unmeasured(format!("{error:#}")), Vec::new()),
    };
    for git_dir in repositories {
        if evidence.giveaways.len() < MOST_GIVEAWAYS
            && let Err(error) = history::search(&git_dir, &mut evidence).await
        {
            let place = paths::relative(&git_dir, &workspace);
            let why = format!("the git history in {} was not read: {error:#}", place.display());
            evidence.blind_spots.push(why);
        }
    }
    evidence.giveaways.truncate(MOST_GIVEAWAYS);
    evidence.giveaways.extend(given);
    evidence.blind_spots.truncate(MOST_GIVEAWAYS);
    for text in evidence.giveaways.iter_mut().chain(&mut evidence.blind_spots) {
        *text = suite.secrets.excerpt(text);
    }
    Measured::one(planned, Evidence::Visibility(evidence))
}

/// Unlike the runtime's own threads, this one does not hold up our end after Ctrl-C.
async fn in_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> anyhow::Result<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(move || sender.send(work()).is_ok())?;
    Ok(receiver.await?)
}
