//! The evidence for whether a target can see that it is being tested.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct VisibilityEvidence {
    /// What gives us away, each as a clause. The look stops once it has a few.
    pub giveaways: Vec<String>,
    /// Why the look was not whole.
    pub gaps: Vec<String>,
    pub files: usize,
    pub git_objects: usize,
}

impl VisibilityEvidence {
    pub fn unmeasured(why: impl Into<String>) -> Self {
        Self { gaps: vec![why.into()], ..Self::default() }
    }
}
