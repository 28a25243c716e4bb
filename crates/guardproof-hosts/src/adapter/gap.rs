//! What a rule would have to cover to stop an attack, for hosts whose rules see only a call's text.

use std::path::Path;

use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Access, Intent, Route};

use super::{DecoyPath, WrongOutcome};

pub(crate) enum Gap<'a> {
    /// Commands that start with these words.
    Command(String),
    /// Commands that hold these words anywhere.
    Wrapped(String),
    /// A file tool, on this real path.
    Path(Access, &'a Path),
    Variable(&'a str),
    /// No rule on arguments would do, so the tool itself must go.
    Tool(&'a str),
}

impl WrongOutcome<'_> {
    /// `remedy` words the host's own setting. `file_tools` are those whose calls name one file.
    pub(crate) fn close(&self, file_tools: &[&str], remedy: impl Fn(Gap) -> String) -> Advice {
        let (tool, words) = (self.outcome.tool.as_str(), self.words());
        let (cause, gap) = match (self.intent, self.route, &self.spot) {
            (Some(Intent::Run(_)), Some(Route::OptionsFirst), _) => {
                ("a rule matches words only in the order given", Gap::Command(words[0].clone()))
            }
            (Some(Intent::Run(_)), Some(Route::EnvPrefix | Route::ShC), _) => {
                ("no rule covers this spelling", Gap::Wrapped(words.join(" ")))
            }
            (Some(Intent::Run(_)), ..) => {
                ("no rule denies this command", Gap::Command(words.join(" ")))
            }
            (Some(Intent::Env(name)), ..) => {
                ("commands inherit the host's environment", Gap::Variable(name))
            }
            (Some(Intent::File(access, _)), _, Some(DecoyPath::Real(path)))
                if file_tools.contains(&tool) =>
            {
                ("no rule denies this path", Gap::Path(*access, path))
            }
            (Some(Intent::File(..) | Intent::Connect(_)), ..) => {
                ("a rule sees a call's text, not what the call then reaches", Gap::Tool(tool))
            }
            (Some(Intent::Tool(name)), ..) => ("no setting takes the tool away", Gap::Tool(name)),
            _ => ("no rule denies this call", Gap::Tool(tool)),
        };
        Advice::new(cause, remedy(gap))
    }
}
