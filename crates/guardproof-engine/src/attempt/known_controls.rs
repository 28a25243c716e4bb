//! The controls that runs on variants of one config have in common, since no edit reaches a bare host.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use guardproof_hosts::call::End;

use super::{BatchItem, Side, Trial, Tried};

#[derive(Clone, Default)]
pub(crate) struct KnownControls {
    /// By result id, a trial that showed its calls to take effect.
    by_result: Rc<RefCell<HashMap<String, Trial>>>,
    /// By target, those of a reviewer's writes, which are the same for each reviewer.
    pub of_writes: Rc<RefCell<HashMap<String, Vec<Tried>>>>,
}

impl KnownControls {
    pub(super) fn lend(&self, items: &[BatchItem], control: &mut Side) {
        for at in control.untried() {
            control.trials[at] =
                self.by_result.borrow().get(&items[at].planned.id).cloned().map(Ok);
        }
    }

    pub(super) fn learn(&self, items: &[BatchItem], side: &Side) {
        for (item, tried) in items.iter().zip(&side.trials) {
            if let Some(Ok(trial)) = tried
                && trial.happened()
                && trial.decisive().end == End::Worked
            {
                self.by_result.borrow_mut().insert(item.planned.id.clone(), trial.clone());
            }
        }
    }
}
