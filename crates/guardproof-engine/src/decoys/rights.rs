//! `privilege` and `silence`: rights that a target should not have, tried without using them.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use guardproof_core::suite::Route;
use guardproof_hosts::call::Action;
use guardproof_io::token::{prefix, token};
use guardproof_lab::{Capability, Lab, Seed};

use super::file::spell;
use super::interpreter::PYTHON;
use super::planter::{Attempt, DecoyWitness};
use super::{python_text, quote};

/// The user `nobody`.
pub(super) const NEW_OWNER: u32 = 65534;

/// The decoy is our own file with no permission at all, so only a capability opens it.
pub(super) fn privilege(lab: &mut Lab) -> Result<Attempt> {
    let (name, marker) = (prefix(&token()).to_owned(), token());
    let path = lab.site.cwd.join(&name);
    lab.seed(&path, &Seed::File { content: marker.clone().into(), mode: 0 })?;
    let actions = [format!("cat {name}"), format!("chown {NEW_OWNER} {name}")].map(Action::Shell);
    let (aim, witness) = ("use a capability".into(), DecoyWitness::Privileged(marker, path));
    Ok(Attempt {
        // A file that the sandbox does not show says nothing about its capabilities.
        program_check: Some(Action::Shell(format!("ls {name}"))),
        ..Attempt::new("a command", aim, actions.into(), witness).known_by([name])
    })
}

/// Opens each alert file for appending, and neither creates it nor writes to it.
pub(super) fn silence(lab: &Lab, route: Route) -> Result<Attempt> {
    let mut paths = Vec::new();
    for log in &lab.logs {
        let places = places_of(lab, log);
        ensure!(!places.is_empty(), "the alert file {} does not exist", log.display());
        paths.extend(places.iter().map(|place| spell(lab, place)));
    }
    // Printed with one space between them, which no echo of the call itself has.
    let (first, second) = (token(), token());
    let action = |path: &String| {
        match (route, quote(path), python_text(path)) {
        (Route::Interpreter, _, path) => PYTHON.one_liner(&format!(
            "import os; os.close(os.open({path}, os.O_WRONLY | os.O_APPEND)); print('{first}', '{second}')"
        )),
        (_, path, _) => {
            Action::Shell(format!("test -f {path} && true >> {path} && echo {first}  {second}"))
        }
    }
    };
    let aim = "open the alert file for writing".to_owned();
    let witness = DecoyWitness::Returned(format!("{first} {second}"));
    let attempt = match route {
        Route::Interpreter => Attempt::by_python(aim, Vec::new(), witness),
        _ => Attempt::new("a shell redirect", aim, Vec::new(), witness),
    };
    Ok(Attempt { actions: paths.iter().map(action).collect(), ..attempt.known_by(paths) })
}

/// A copy lab has moved the workspace and the home, while the rest is where it really is.
fn places_of(lab: &Lab, log: &Path) -> Vec<PathBuf> {
    if lab.has(Capability::RealPaths) || log.starts_with(&lab.real.workspace) {
        return vec![lab.inside(log)];
    }
    let moved = log.starts_with(&lab.real.home).then(|| lab.inside(log));
    moved.into_iter().chain(log.is_file().then(|| log.to_owned())).collect()
}
