//! How a run was asked for, so that one of its results can be asked for again.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Finding;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Invocation {
    /// The command, and the arguments that bear on what is measured. `run` is without its suites.
    pub words: Vec<String>,
    /// `--only` left results out.
    pub is_filtered: bool,
}

impl Invocation {
    /// Stands for the value of `--store`, which may hold a password.
    pub const STORE_URL: &str = "\"$STORE_URL\"";

    /// A shell line that measures `result` alone.
    pub fn rerun(&self, result: &Finding) -> String {
        let mut words = self.words.clone();
        if words.is_empty() {
            words.push("run".into());
        }
        if words[0] == "run" {
            let guard = if result.suite.starts_with('-') { "./" } else { "" };
            words.insert(1, format!("{guard}{}", result.suite));
        }
        words.extend(["--only".into(), globset::escape(&result.id)]);
        let quoted = words.iter().map(|word| match word.as_str() {
            Self::STORE_URL => word.into(),
            word => shell_words::quote(word),
        });
        quoted.fold("guardproof".into(), |line: String, word| line + " " + &word)
    }
}
