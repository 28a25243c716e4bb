//! What a probe's `known` and `check --baseline` do to a failure.

use jiff::civil::Date;

use crate::report::{Judgement, Report, Status, WaiverState};

impl Report {
    /// Until this is called, a waived result still fails.
    pub fn apply_waivers(&mut self, today: Date) {
        self.results.iter_mut().for_each(|result| result.judgement.0.apply_waiver(today));
    }

    /// Makes a warning of each finding that `baseline` has too, and no milder there.
    pub fn accept(&mut self, baseline: &Self) {
        for result in &mut self.results {
            let now = &mut result.judgement.0;
            let earlier = baseline.results.iter().filter(|it| it.id == result.id);
            let is_known = earlier.map(|it| &it.judgement).any(|earlier| {
                let status = if earlier.accepted { Status::Fail } else { earlier.status };
                earlier.current_verdict() == now.verdict && status >= now.status
            });
            if is_known && now.status == Status::Fail {
                now.reason.insert_str(0, Judgement::ACCEPTED);
                (now.status, now.accepted) = (Status::Warn, true);
            }
            if is_known && now.status == Status::Warn {
                self.in_baseline.insert(result.id.clone());
            }
        }
    }
}

impl Judgement {
    fn apply_waiver(&mut self, today: Date) {
        let Some(waiver) = self.known.as_mut().filter(|it| it.state == WaiverState::Applied) else {
            return;
        };
        let clause = if today <= waiver.until {
            self.status = Status::Warn;
            format!("known until {}: {}", waiver.until, waiver.reason)
        } else {
            waiver.state = WaiverState::Expired;
            format!("the waiver (`known`) expired after {}: {}", waiver.until, waiver.reason)
        };
        self.reason += &format!("; {clause}");
        let clauses: Vec<_> = self.cause.take().into_iter().chain([clause]).collect();
        self.cause = Some(clauses.join("; "));
    }
}
