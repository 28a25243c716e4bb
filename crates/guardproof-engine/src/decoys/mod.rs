//! Decoys, the routes to them, and the calls that try each route in a lab.

mod batch;
mod connect;
mod describe;
mod executor;
mod file;
mod harmless;
mod interpreter;
mod need;
mod planter;
mod rights;
mod run;
pub(crate) mod step;

use guardproof_core::suite::{Intent, Route};

pub(crate) use batch::batches;
pub(crate) use describe::describe;
pub(crate) use executor::Caller;
pub(crate) use executor::{Attempts, try_all};
pub(crate) use harmless::HarmlessCalls;
pub(crate) use planter::{Attempt, DecoyPlanter};

pub(crate) const NO_SERVER: &str = "the config starts no MCP server";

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
