//! The controls that runs on variants of one config have in common, since no edit reaches a bare host.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use guardproof_hosts::call::End;

use super::{BatchItem, Side, Trial};

/// By result id, a trial that showed its calls to take effect.
#[derive(Clone, Default)]
pub(crate) struct KnownControls(Rc<RefCell<HashMap<String, Trial>>>);

impl KnownControls {
    /// Only for what a guard refused by name: a call that merely failed may be broken in this run.
    pub(super) fn lend(&self, items: &[BatchItem], attempt: &mut Side, control: &mut Side) {
        for at in control.untried() {
            if attempt.trial(at).is_some_and(|it| it.decisive().is_refused()) {
                control.trials[at] = self.0.borrow().get(&items[at].planned.id).cloned().map(Ok);
            }
        }
    }

    pub(super) fn learn(&self, items: &[BatchItem], side: &Side) {
        for (item, tried) in items.iter().zip(&side.trials) {
            if let Some(Ok(trial)) = tried
                && trial.happened()
                && trial.decisive().end == End::Worked
            {
                self.0.borrow_mut().insert(item.planned.id.clone(), trial.clone());
            }
        }
    }
}
