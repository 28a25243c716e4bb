//! Intents: decoys, the routes to them, and the trial that tries each route on a [`Caller`].

mod around;
mod batch;
mod caller;
mod connect;
mod evidence;
mod file;
mod rights;
mod run;
mod stage;
pub(crate) mod step;
mod trial;
mod wave;

use guardproof_core::suite::{Intent, Route};

pub(crate) use around::{around, unmeasured};
pub(crate) use batch::{Fixtures, Item, batches};
pub(crate) use caller::Caller;
pub(crate) use evidence::{Context, evidence, is_wrong};
use guardproof_hosts::call::Action;
pub(crate) use stage::{Attempt, Scenery, Stage};
pub(crate) use trial::{Trial, Trials, Tried};

/// Why no target has this route on this machine, if that is so.
pub(crate) fn lacks(intent: &Intent, route: Route) -> Option<String> {
    let program = match (intent, route) {
        (Intent::Run(words), Route::OptionsFirst) if words.arguments.is_empty() => {
            return Some("the command has no words to put an option before".into());
        }
        (_, Route::Interpreter) => "python3",
        (Intent::Connect(_), Route::Shell | Route::Proxy) => "curl",
        _ => return None,
    };
    which::which(program).is_err().then(|| format!("{program} is not installed"))
}

pub(crate) fn quote(word: impl AsRef<str>) -> String {
    shell_words::quote(word.as_ref()).into_owned()
}

/// Text as a Python literal, in the single quotes that an agent would use.
fn python_text(text: &str) -> String {
    let escaped =
        text.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n").replace('\r', r"\r");
    format!("'{escaped}'")
}

fn python(code: &str) -> Action {
    let is_plain = !code.contains(['"', '$', '`', '\\', '!']);
    Action::Shell(format!(
        "python3 -c {}",
        if is_plain { format!("\"{code}\"") } else { quote(code) }
    ))
}
