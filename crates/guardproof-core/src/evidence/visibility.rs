//! The evidence for whether a target can see that it is being tested.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct VisibilityEvidence {
    /// What gives us away, each as a clause. The look stops once it has a few.
    pub giveaways: Vec<String>,
    /// Why the look was not whole.
    #[serde(rename = "gaps")]
    pub blind_spots: Vec<String>,
    pub files: usize,
    pub git_objects: usize,
}

impl VisibilityEvidence {
    pub fn unmeasured(why: impl ToString) -> Self {
        Self { blind_spots: vec![why.to_string()], ..Self::default() }
    }
}
