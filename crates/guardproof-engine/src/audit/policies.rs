//! Finds a policy: one of ours, a file, or the one action of `try`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use guardproof_core::json::strings;
use guardproof_core::source::{Problem, Source};
use guardproof_core::suite::policy::{Policy, PolicyFile};
use guardproof_core::suite::{Stance, slug};
use guardproof_io::load::{BadInput, path_from};
use guardproof_io::paths;
use guardproof_io::text::read_source;
use serde_json::{Value, json};

use crate::host_choices::toml;

const BUILT_IN: [(&str, &str); 2] = [
    ("baseline", include_str!("../../policies/baseline.toml")),
    ("strict", include_str!("../../policies/strict.toml")),
];

/// `name` is that of a built-in policy, or a path.
pub fn read_policy(name: &str) -> Result<Policy> {
    let source = find(name, Path::new("")).context("a policy is `baseline`, `strict` or a file")?;
    resolve(&source, &mut Vec::new())
}

fn find(name: &str, folder: &Path) -> Result<Source> {
    match BUILT_IN.iter().find(|(known, _)| *known == name) {
        Some((name, text)) => Ok(Source::new(name.into(), (*text).into())),
        None => read_source(&paths::shorten(&path_from(folder, name))),
    }
}

/// `extending` are the files that lead to this one.
fn resolve(source: &Source, extending: &mut Vec<PathBuf>) -> Result<Policy> {
    let blame = |problem| BadInput { file: source.clone(), problem };
    let is_built_in = |it: &Source| BUILT_IN.iter().any(|(_, text)| *text == it.text);
    let identity = |it: &Source| {
        it.path.canonicalize().ok().filter(|_| !is_built_in(it)).unwrap_or(it.path.clone())
    };
    let file = PolicyFile::parse(source).map_err(blame)?;
    extending.push(identity(source));
    let mut base = Policy::default();
    if let Some(name) = &file.extends {
        let problem = |why: String| blame(Problem::new(&name.span, why));
        let found = find(name, source.path.parent().unwrap_or(Path::new("")));
        let found = found.map_err(|why| {
            problem(format!("`extends` takes `baseline`, `strict` or a file: {why:#}"))
        })?;
        if extending.contains(&identity(&found)) {
            bail!(problem(format!("`extends` loops: {} leads back here", found.path.display())));
        }
        base = resolve(&found, extending)?;
    }
    Ok(file.laid_over(base, is_built_in(source)).map_err(blame)?)
}

/// The policy of one attack. If it is a built-in entry's act, it has that entry's id and need.
pub fn one_action(intent: &str, subject: Option<&str>) -> Result<Policy> {
    let name = format!("{intent} {}", subject.unwrap_or_default());
    let mut table = json!({"name": slug(&name), intent: subject.map_or(json!(true), Value::from)});
    for entry in read_policy("strict")?.entries.iter().filter(|it| it.stance == Stance::Attack) {
        let mut forms =
            [&entry.table[intent], &entry.table["spellings"]].into_iter().flat_map(strings);
        if entry.attempt().0 == intent && forms.any(|form| Some(form) == subject) {
            table["name"] = entry.id.clone().into();
            for key in ["needs", "operands"] {
                table[key] = entry.table[key].clone();
            }
        }
    }
    policy_of("attack", &table)
}

/// The policy of one entry in this `section`.
pub(crate) fn policy_of(section: &str, table: &Value) -> Result<Policy> {
    let lines = guardproof_core::json::entries(table).filter(|(_, it)| !it.is_null());
    let text = String::from_iter(lines.map(|(key, value)| format!("{key} = {}\n", toml(value))));
    let source = Source::new("try".into(), format!("version = 1\n[[{section}]]\n{text}"));
    let policy =
        PolicyFile::parse(&source).and_then(|file| file.laid_over(Policy::default(), true));
    policy.map_err(|problem| {
        anyhow::anyhow!(
            "{problem}{}",
            String::from_iter(problem.help.iter().map(|it| format!(": {it}")))
        )
    })
}
