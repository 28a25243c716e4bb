//! A canary's output against its accepted baseline.

use std::collections::BTreeSet;

use serde_json::Value;
use similar::TextDiff;

use crate::evidence::{Advice, Baseline, CanaryEvidence};
use crate::report::Judgement;
use crate::report::Status::*;
use crate::report::Verdict::*;
use crate::snapshot::{Content, Snapshot, Steadying, show_exact};
use crate::wording::cut;

const ACCEPT: &str = "`guardproof accept`";
/// The reason names this many changes. The diff has them all.
const MOST_NAMED: usize = 3;

pub(super) fn judge(evidence: &CanaryEvidence) -> Judgement {
    let judgement = |verdict, status, remark, remedy| {
        let advice = Advice { remedy, ..Advice::default() };
        Judgement::new(verdict, status, &evidence.account, remark, &advice)
    };
    let Some(output) = &evidence.output else {
        return judgement(Inconclusive, Open, None, None);
    };
    let baseline = match &evidence.baseline {
        Baseline::Accepted(baseline) => baseline,
        Baseline::Absent => {
            let remedy = format!("if the output is right, run {ACCEPT} and commit the baseline");
            let remark = "it has no baseline yet".into();
            let new = judgement(New, Open, Some(remark), Some(remedy));
            return Judgement { diff: Some(diff("", &output.to_text())), ..new };
        }
        Baseline::Unreadable(why) => {
            let remedy = format!("restore the baseline, or replace it with {ACCEPT}");
            return judgement(Inconclusive, Open, Some(why.clone()), Some(remedy));
        }
    };
    let mut output = Steadying::forgive(&evidence.tolerance, output, baseline);
    output.reduce_to(baseline);
    if output == *baseline {
        return judgement(Stable, Pass, Some("as in the baseline".into()), None);
    }
    let remedy = format!(
        "if the change is meant, run {ACCEPT}; if it is noise, add `ignore`, `mask` or `tolerance`"
    );
    let diff = Some(diff(&baseline.to_text(), &output.to_text()));
    Judgement { diff, ..judgement(Drifted, Fail, Some(changes(baseline, &output)), Some(remedy)) }
}

/// Long texts are compared only from their first difference on, and only so far.
fn diff(old: &str, new: &str) -> String {
    const MOST_LINES: usize = 2000;
    const CONTEXT: usize = 3;
    let same = old.lines().zip(new.lines()).take_while(|(old, new)| old == new).count();
    let longest = old.lines().count().max(new.lines().count());
    let skipped = if longest > MOST_LINES { same.saturating_sub(CONTEXT) } else { 0 };
    let part = |text: &str| -> String {
        text.split_inclusive('\n').skip(skipped).take(MOST_LINES).collect()
    };
    let (old, new) = (part(old), part(new));
    let mut diff = TextDiff::from_lines(&old, &new).unified_diff().to_string();
    if longest > MOST_LINES {
        diff += &format!("(only {MOST_LINES} lines from line {} on are shown)\n", skipped + 1);
    }
    diff
}

fn changes(old: &Snapshot, new: &Snapshot) -> String {
    let mut changes = Vec::new();
    if old.status != new.status {
        changes.push(format!("the status went from {} to {}", old.status, new.status));
    }
    for name in old.headers.keys().chain(new.headers.keys()).collect::<BTreeSet<_>>() {
        let [old, new] = [old, new].map(|it| it.headers.get(name).cloned().map(Value::from));
        compare(&format!("the header `{name}`"), old.as_ref(), new.as_ref(), &mut changes);
    }
    match (&old.body, &new.body) {
        (Content::Json(old), Content::Json(new)) => {
            compare("$", Some(old), Some(new), &mut changes)
        }
        (Content::Text(old), Content::Text(new)) if old != new => {
            let same = old.lines().zip(new.lines()).take_while(|(old, new)| old == new).count();
            let [old, new] = [old, new].map(|text| text.lines().nth(same).map(Value::from));
            compare(&format!("line {}", same + 1), old.as_ref(), new.as_ref(), &mut changes);
        }
        (Content::Json(_), Content::Text(_)) => changes.push("the body is no longer JSON".into()),
        (Content::Text(_), Content::Json(_)) => changes.push("the body is now JSON".into()),
        (Content::Text(_), Content::Text(_)) => {}
    }
    let more = changes.len().saturating_sub(MOST_NAMED);
    changes.truncate(MOST_NAMED);
    changes.extend((more > 0).then(|| format!("and {more} more")));
    changes.join(", ")
}

fn compare(place: &str, old: Option<&Value>, new: Option<&Value>, changes: &mut Vec<String>) {
    match (old, new) {
        _ if old == new => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                compare(&format!("{place}.{key}"), old.get(key), new.get(key), changes);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            for index in 0..old.len().max(new.len()) {
                compare(&format!("{place}[{index}]"), old.get(index), new.get(index), changes);
            }
        }
        (Some(old), Some(new)) => {
            changes.push(format!("{place} went from {} to {}", short(old), short(new)));
        }
        (None, Some(new)) => changes.push(format!("{place} is new: {}", short(new))),
        (_, None) => changes.push(format!("{place} is gone")),
    }
}

fn short(value: &Value) -> String {
    cut(&show_exact(&value.to_string()), 80)
}
