//! Gives an error the cause by which the oracle knows it.

use guardproof_core::evidence::{Cause, Unmeasured};

pub trait OrCause<T> {
    /// An error keeps the cause that it was raised with, or else gets `cause`.
    fn or_cause(self, cause: Cause) -> Result<T, Unmeasured>;
}

impl<T> OrCause<T> for anyhow::Result<T> {
    fn or_cause(self, cause: Cause) -> Result<T, Unmeasured> {
        self.map_err(|error| {
            let detail = |link| own(link).map_or(link.to_string(), |it| it.detail.clone());
            let details: Vec<_> = error.chain().map(detail).collect();
            let raised = error.chain().filter_map(own).last();
            raised.map_or(cause, |it| it.cause).because(details.join(": "))
        })
    }
}

fn own<'e>(link: &'e (dyn std::error::Error + 'static)) -> Option<&'e Unmeasured> {
    link.downcast_ref()
}
