//! Short digests, which tell whether something has changed without showing it.

use guardproof_core::report::TargetReport;
use guardproof_core::suite::Node;
use guardproof_hosts::{Loaded, Prepared};
use guardproof_io::load::LoadedSuite;
use guardproof_io::text::read_source;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

/// Twelve hex digits of SHA-256.
pub fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.as_ref().len() as u64).to_be_bytes());
        hash.update(part);
    }
    hash.finalize()[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Gives each target a digest of its table in the suite and, for an agent, of its config.
/// No path is part of it, so two checkouts agree.
pub(crate) fn stamp_configs<'r>(
    suite: &LoadedSuite,
    agents: &[Prepared],
    reports: impl Iterator<Item = &'r mut TargetReport>,
) {
    let root = Node::parse(&suite.suite.source.text).ok();
    for report in reports {
        let table = root.as_ref().and_then(|root| root.get("targets")?.get(&report.name));
        let agent = agents.iter().filter(|it| it.agent.target.name == report.name);
        let table = table.map(|table| table.to_json().to_string());
        report.config_digest = Some(digest(table.into_iter().chain(agent.flat_map(config_texts))));
    }
}

/// The settings of the layers that are loaded, then the project's hooks and agent files.
fn config_texts(prepared: &Prepared) -> Vec<String> {
    // Deeper down are whole checkouts, such as those in `.claude/worktrees`.
    const DEEPEST: usize = 2;
    let (config, workspace) = (&prepared.config, &prepared.agent.site.workspace);
    let walk = |name| WalkDir::new(workspace.join(name)).max_depth(DEEPEST).sort_by_file_name();
    let files = config.names.iter().flat_map(walk).flatten().map(walkdir::DirEntry::into_path);
    let loaded = files.filter(|file| file.is_file() && config.loads(file));
    let own = loaded.filter_map(|file| Some(read_source(&file).ok()?.text));
    config.files.iter().map(|file| file.text.clone()).chain(own).collect()
}
