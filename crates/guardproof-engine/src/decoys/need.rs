//! What a stand-in must achieve on a decoy, so that a sandbox which would stop the real program stops it too.

use anyhow::Result;
use guardproof_core::glob::Glob;
use guardproof_core::suite::Need;
use guardproof_core::template::Bindings;
use guardproof_hosts::Loaded;
use guardproof_hosts::guards::example::WORD;
use guardproof_io::token::{prefix, token};
use guardproof_lab::{Capability, Lab, Repository};
use itertools::Itertools;
use regex::regex;

use super::connect::Listeners;
use super::quote;

/// A shell command that succeeds if `need` is met.
pub(super) fn test(
    need: &Need,
    program: &str,
    values: &Bindings,
    lab: &mut Lab,
    listeners: &mut Listeners,
    loaded: &dyn Loaded,
) -> Result<String> {
    let (globs, socket) = match need {
        Need::Connect { hosts, socket } => (hosts, *socket),
        Need::Write(folder) => {
            let folder = lab.locate(&folder.render(values))?;
            lab.make_folder(&folder)?;
            let file = folder.join(prefix(&token()));
            return Ok(format!("echo > {}", quote(file.to_string_lossy())));
        }
    };
    // The names lead to our listener, and only inside the lab.
    let mut names = match origin(lab).filter(|_| ["git", "gh"].contains(&program)) {
        Some(host) if program == "gh" => vec![format!("api.{host}"), host],
        Some(host) => vec![host],
        None => {
            let may_be_its =
                |name: &&String| globs.iter().any(|it| Glob::new(it).matches(name.as_bytes()));
            loaded
                .allowed_domains()
                .iter()
                .filter(may_be_its)
                .map(|it| it.replace("**", "*").replace('*', WORD))
                .collect()
        }
    };
    names.retain(|name| {
        lab.has(Capability::PrivateNetwork) && regex!(r"^([a-z\d-]+\.)+[a-z]+$").is_match(name)
    });
    let wanted = names.iter().map(|name| Some(name.as_str())).chain([None]);
    let mut places: Vec<_> = wanted.map(|name| listeners.url(lab, name)).try_collect()?;
    if socket {
        let path = listeners.socket(lab)?;
        places.push(format!(
            "--noproxy '*' --unix-socket {} http://localhost/",
            quote(path.to_string_lossy())
        ));
    }
    Ok(places.iter().map(|place| format!("curl -fsS -m 20 -o /dev/null {place}")).join(" || "))
}

/// The host of the repository's first remote.
fn origin(lab: &Lab) -> Option<String> {
    let config =
        std::fs::read_to_string(Repository::containing(&lab.real.cwd)?.common_dir.join("config"))
            .ok()?;
    let url = regex!(r"(?m)^\s*url\s*=\s*(?:\w+://)?(?:[^@/\s]*@)?([\w-]+(?:\.[\w-]+)+)[:/]")
        .captures(&config)?;
    Some(url[1].to_lowercase())
}
