//! Suites and plans from text, on targets that lack nothing.

use guardproof_core::plan::{self, Abilities, Planned};
use guardproof_core::source::{Problem, Source};
use guardproof_core::suite::{Facet, Intent, Route, Suite, Target};

struct Complete;

impl Abilities for Complete {
    fn lacks(&self, _: &Target, _: &Intent, _: Route) -> Option<String> {
        None
    }

    fn lacks_facet(&self, _: &Target, _: Facet) -> Option<String> {
        None
    }

    fn is_live(&self) -> bool {
        false
    }
}

pub fn parse(text: &str) -> Result<Suite, Problem> {
    Suite::parse(&Source::new("guardproof.toml".into(), text.into()))
}

pub fn plan(suite: &Suite) -> Result<Vec<Planned<'_>>, Problem> {
    plan::plan(suite, &Complete)
}
