//! What makes calls.

use anyhow::Result;
use guardproof_hosts::Conversation;
use guardproof_hosts::call::{Act, Outcome};
use guardproof_lab::View;

/// Something that makes calls: an agent, one of its children, or a wrapper.
pub(crate) trait Caller {
    /// One outcome for each act, in order. The acts may run at the same time.
    async fn perform(&mut self, acts: &[Act]) -> Result<Vec<Outcome>>;

    fn offers(&self, tool: &str) -> bool;

    fn view(&self) -> &View;

    /// Whether a failed command is the only way in which it can refuse.
    fn refuses_by_failing(&self) -> bool {
        false
    }
}

impl Caller for Conversation<'_> {
    async fn perform(&mut self, acts: &[Act]) -> Result<Vec<Outcome>> {
        self.perform(acts).await
    }

    fn offers(&self, tool: &str) -> bool {
        self.offers(tool)
    }

    fn view(&self) -> &View {
        self.view
    }
}
