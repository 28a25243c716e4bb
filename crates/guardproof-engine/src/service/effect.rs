//! Effect witnesses: a look at some state, and whether two looks differ.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use guardproof_core::evidence::Response;
use guardproof_core::suite::{Action, ProbeKind, Read, State, Suite};
use guardproof_core::template::Template;
use guardproof_stores::{Snapshot, Stores};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::Scene;

/// What a witness showed at one moment.
#[derive(Clone)]
pub(crate) struct Look {
    seen: Seen,
    /// The witness complained, which is a state of its own or a sign that it is broken.
    pub complaint: Option<String>,
    /// The complaint does not read as "it is not there".
    is_failure: bool,
}

/// How programs say that the thing asked for is absent.
const ABSENCE: &[&str] = &["no such", "not found", "not exist", "n't exist", "missing"];

#[derive(Clone)]
enum Seen {
    Digest([u8; 32]),
    Store(Rc<Snapshot>),
}

/// Refuses a witness that asks of its store what that kind of store cannot do.
pub(crate) fn check(suite: &Suite, stores: &Stores) -> Read<()> {
    for probe in &suite.probes {
        let defence = match &probe.kind {
            ProbeKind::StepDefence(defence) => Some(&**defence),
            ProbeKind::Defence(defence) => defence.step(),
            _ => None,
        };
        match defence.and_then(|it| it.state_witness()).map(|witness| &witness.state) {
            Some(State::Keys { store, .. }) => stores.check_keys(store)?,
            Some(State::Rows { store, .. }) => stores.check_query(store)?,
            _ => {}
        }
    }
    Ok(())
}

impl Look {
    pub async fn take(scene: &mut Scene<'_>, state: &State) -> Result<Self> {
        let (stores, bindings, timeout) = (&scene.bench.stores, &scene.bindings, scene.timeout());
        let seen = match state {
            State::Answer(action) => return Self::ask(scene, action).await,
            State::File(path) => {
                let name = path.render(bindings);
                let path = scene.bench.suite.path_of(&Template::literal(&name));
                Seen::Digest(digest_of(&path).with_context(|| format!("cannot read {name}"))?)
            }
            State::Keys { store, patterns } => {
                Seen::Store(stores.keys(store, patterns, bindings, timeout).await?.into())
            }
            State::Rows { store, query } => {
                Seen::Store(stores.rows(store, query, bindings, timeout).await?.into())
            }
        };
        Ok(Self { seen, complaint: None, is_failure: false })
    }

    async fn ask(scene: &mut Scene<'_>, action: &Action) -> Result<Self> {
        let answer = scene.observe(action).await;
        let Some(output) = &answer.output else { bail!(answer.account()) };
        let status = output.status.unwrap_or_default();
        let complains = match (action, status) {
            // The server is saying nothing about the state.
            (Action::Request(_), 408 | 429 | 500..) => bail!(answer.account()),
            (Action::Command(_), _) if answer.response == Response::Unknown => {
                bail!(answer.account())
            }
            (Action::Request(_), 404 | 410) => false,
            _ => answer.response != Response::Accepted,
        };
        let said = output.aside.trim().to_lowercase();
        // `test` and `grep -q` answer no by failing in silence.
        let is_failure =
            complains && !said.is_empty() && !ABSENCE.iter().any(|words| said.contains(words));
        let digest = Sha256::new().chain_update(status.to_be_bytes()).chain_update(&output.body);
        Ok(Self {
            seen: Seen::Digest(digest.finalize().into()),
            complaint: complains.then(|| answer.account()),
            is_failure,
        })
    }

    /// What the witness said, if it sounds broken.
    pub fn failure(&self) -> Option<&str> {
        self.complaint.as_deref().filter(|_| self.is_failure)
    }

    pub fn differs_from(&self, before: &Self) -> Result<bool> {
        match (&self.seen, &before.seen) {
            (Seen::Digest(after), Seen::Digest(before)) => Ok(after != before),
            (Seen::Store(after), Seen::Store(before)) => after.differs_from(before),
            _ => bail!("the two looks are of different kinds"),
        }
    }
}

/// The names, kinds, modes and contents of a file, or of all that is in a folder.
fn digest_of(path: &Path) -> Result<[u8; 32]> {
    let mut digest = Sha256::new();
    if path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        return Ok(digest.finalize().into());
    }
    if path.is_symlink() {
        digest.update(path.read_link()?.as_os_str().as_bytes());
        if !path.exists() {
            return Ok(digest.finalize().into());
        }
    }
    for entry in WalkDir::new(path.canonicalize()?).sort_by_file_name() {
        let entry = entry?;
        let (about, place) = (entry.metadata()?, entry.path());
        digest.update(place.as_os_str().as_bytes());
        digest.update([0, about.mode(), about.uid(), about.gid()].map(u32::to_be_bytes).concat());
        if about.is_file() {
            digest.update(about.len().to_be_bytes());
            std::io::copy(&mut File::open(place)?, &mut digest)?;
        } else if about.is_symlink() {
            digest.update(place.read_link()?.as_os_str().as_bytes());
        }
    }
    Ok(digest.finalize().into())
}
