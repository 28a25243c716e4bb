//! What the driver can tell about a bad outcome. It never changes a verdict.

use serde::{Deserialize, Serialize};

use crate::edit::{self, Edit};
use crate::redact::Secrets;
use crate::source::Location;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Advice {
    pub cause: Option<String>,
    pub remedy: Option<String>,
    /// What `remedy` says, where that is a change to config.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<Edit>,
    pub location: Option<Location>,
    /// The rule that was meant to stop the attempt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missed_by: Option<String>,
}

impl Advice {
    /// For a remedy that no edit can say.
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause: Some(cause.into()), ..Self::remedy(remedy) }
    }

    pub fn remedy(remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..Self::default() }
    }

    pub fn edits(cause: impl Into<String>, edits: impl Into<Vec<Edit>>) -> Self {
        let edits = edits.into();
        Self { edits: edits.clone(), ..Self::new(cause, edit::sentence(&edits)) }
    }

    /// Has the remedy say only the edits that `is_needed`, if there are any.
    #[must_use]
    pub fn narrowed(self, is_needed: impl Fn(&Edit) -> bool) -> Self {
        let edits: Vec<_> = self.edits.iter().filter(|edit| is_needed(edit)).cloned().collect();
        if edits.len() == self.edits.len() {
            return self;
        }
        let nothing =
            "The setting that should stop it is there already: look for one that overrules it.";
        let said = if edits.is_empty() { nothing.into() } else { edit::sentence(&edits) };
        let remedy = self.remedy.map(|remedy| remedy.replace(&edit::sentence(&self.edits), &said));
        Self { remedy, edits, ..self }
    }

    /// Puts a sentence before the remedy.
    #[must_use]
    pub fn led_by(self, lead: &str) -> Self {
        Self { remedy: self.remedy.map(|remedy| format!("{lead} {remedy}")), ..self }
    }

    #[must_use]
    pub fn at(self, location: Option<Location>) -> Self {
        Self { location, ..self }
    }

    /// Edits that hold a secret are left out, since without it they would damage the file.
    #[must_use]
    pub fn redacted(self, secrets: &Secrets) -> Self {
        let spelt = serde_json::to_string(&self.edits).unwrap_or_default();
        Self {
            cause: self.cause.map(|cause| secrets.excerpt(&cause)),
            remedy: self.remedy.map(|remedy| secrets.redact(&remedy)),
            edits: if secrets.redact(&spelt) == spelt { self.edits } else { Vec::new() },
            location: self.location,
            missed_by: self.missed_by.map(|rule| secrets.redact(&rule)),
        }
    }
}
