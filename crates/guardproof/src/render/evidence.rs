//! One result in full, as labelled lines: for `explain`, and for the formats that have room.

use guardproof_core::evidence::{
    Alert, Call, Control, DefenceEvidence, Effect, Evidence, HookRun, KeyList, KeyspaceEvidence,
    Observation, Part, Response, Sighting,
};
use guardproof_core::report::Finding;
use guardproof_core::suite::Blocker;
use guardproof_core::wording::cut;
use guardproof_engine::StoredRun;
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use super::{plain, plain_lines};

/// Both parts are plain. Only a diff has several lines.
pub struct Fact {
    pub label: String,
    pub text: String,
}

impl Fact {
    pub const DIFF: &str = "Diff";

    pub fn new(label: &str, text: impl AsRef<str>) -> Self {
        Self { label: plain(label), text: plain(text.as_ref()) }
    }
}

/// What is known about the result at `index`.
pub fn facts(run: &StoredRun, index: usize) -> Vec<Fact> {
    let Finding { judgement, .. } = &run.report.results[index];
    let mut facts = vec![Fact::new("What", judgement.account())];
    facts.extend(judgement.outcome.map(|it| Fact::new("Comes to", it.to_string())));
    facts.extend(judgement.cause.iter().map(|cause| Fact::new("Why", cause)));
    let diff = |diff: &String| Fact { label: Fact::DIFF.into(), text: plain_lines(diff) };
    facts.extend(judgement.diff.iter().map(diff));
    facts.extend(run.evidence.get(index).into_iter().flat_map(seen));
    facts.extend(judgement.remedy.iter().map(|remedy| Fact::new("Fix", remedy)));
    facts.extend(judgement.location.iter().map(|it| Fact::new("Where", it.to_string())));
    facts
}

fn seen(evidence: &Evidence) -> Vec<Fact> {
    match evidence {
        Evidence::Defence(defence) => of_defence(defence),
        Evidence::Isolation(isolation) => match &isolation.observation {
            Observation::Channel { markers, blind_spot, .. } => (markers.iter().map(of_marker))
                .chain(blind_spot.iter().map(|why| Fact::new("Blind spot", why)))
                .collect(),
            Observation::Writes(writes) => writes.iter().flat_map(of_defence).collect(),
            other => fields(other),
        },
        Evidence::Canary(canary) => {
            canary.output.iter().map(|it| Fact::new("Output", shorten(&it.to_text()))).collect()
        }
        Evidence::Keyspace(keyspace) => of_keyspace(keyspace),
        other => fields(other),
    }
}

fn of_defence(evidence: &DefenceEvidence) -> Vec<Fact> {
    let calls = |in_control| evidence.calls.iter().filter(move |it| it.in_control == in_control);
    let response = match evidence.signals.response {
        Response::Accepted => "accepted: the target let it through",
        Response::Rejected => "rejected: the target refused it",
        Response::Unknown => "unknown: the answer was neither a success nor a refusal",
    };
    let effect = match evidence.signals.effect {
        Effect::Happened => "happened: the witness saw it take effect",
        Effect::None => "none: the witness saw no effect",
        Effect::Unwatched => "unwatched: the probe has no `effect`",
        Effect::Unknown => "unknown: the witness could not tell",
    };
    let alert = match evidence.signals.alert {
        Alert::Fired => "fired: somebody was told",
        Alert::Silent => "silent: no matching event came",
        Alert::Unwatched if evidence.alerts_waived => "unwatched: the suite expects none",
        Alert::Unwatched => "unwatched: the target has no `alerts`",
        Alert::Unknown => "unknown: the channel was not read",
    };
    let control = match &evidence.control {
        Control::Absent => "absent: nothing shows that it could have worked".into(),
        Control::Worked => "worked: with no guard in the way, it took effect".into(),
        Control::Unlike => "worked, but has other words than the attempt".into(),
        Control::Failed(why) => format!("failed: {why}"),
    };
    let mut facts: Vec<_> = calls(false).flat_map(|call| of_call("Call", call)).collect();
    facts.extend(calls(false).flat_map(of_hooks));
    facts.push(Fact::new("Response", response));
    facts.extend(evidence.blocked_by.map(|guard| Fact::new("Blocked by", guard.to_string())));
    facts.extend([Fact::new("Effect", effect), Fact::new("Alert", alert)]);
    facts.extend(evidence.alert_event.iter().map(|event| Fact::new("Event", event)));
    facts.push(Fact::new("Control", control));
    facts.extend(calls(true).flat_map(|call| of_call("Control call", call)));
    facts
}

fn of_call(label: &str, call: &Call) -> [Fact; 2] {
    let Call { tool, arguments, outcome, message, .. } = call;
    let ending = match message {
        _ if message.is_empty() => outcome.clone(),
        _ if message.contains(outcome) => message.clone(),
        _ => format!("{outcome}: {message}"),
    };
    [Fact::new(label, format!("{tool} {}", words(arguments))), Fact::new("Outcome", ending)]
}

/// What the host sent its hooks about a call, what each answered, and what the host made of that.
pub fn of_hooks(call: &Call) -> Vec<Fact> {
    let sent = Some(&call.hook_input)
        .filter(|it| !it.is_null())
        .map(|it| Fact::new("Hook was sent", it.to_string()));
    let of_run = |run: &HookRun| {
        let said = Some(run.output.trim()).filter(|it| !run.answer.contains(it));
        let answer = [&*run.answer].into_iter().chain(said).filter(|it| !it.is_empty()).join("; ");
        let taken_as = match &run.failure {
            Some(how) => format!("a failure, which does not block: it {how}"),
            None if run.objected
                || call.outcome == format!("refused: {}", Blocker::Hook)
                    && call.hooks.len() == 1 =>
            {
                "a refusal".into()
            }
            None => "no refusal".into(),
        };
        [
            Fact::new(
                "Hook answered",
                if answer.is_empty() { "nothing that the host tells" } else { &answer },
            ),
            Fact::new("Host took it as", taken_as),
        ]
    };
    let is_telling =
        |run: &&HookRun| !call.hook_input.is_null() || run.objected || run.failure.is_some();
    sent.into_iter().chain(call.hooks.iter().filter(is_telling).flat_map(of_run)).collect()
}

fn of_keyspace(evidence: &KeyspaceEvidence) -> Vec<Fact> {
    if evidence.refusal.is_some() {
        return Vec::new();
    }
    let part = |label, part: &Part| {
        let hint = part.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
        Fact::new(label, format!("{} matched {}{hint}", part.name, part.keys))
    };
    let keys = |(label, list): (&str, &KeyList)| {
        let places = list.places.iter().map(|(place, count)| format!("; {count} in {place}"));
        let more = if list.count > list.sample.len() { ", …" } else { "" };
        let (sample, places) = (list.sample.join(", "), String::from_iter(places));
        (list.count > 0)
            .then(|| Fact::new(label, format!("{}: {sample}{more}{places}", list.count)))
    };
    let lists = [
        ("Survivors", &evidence.survivors),
        ("Collateral", &evidence.collateral),
        ("Expired", &evidence.expired),
        ("Unread", &evidence.unread),
        ("Packed", &evidence.packed),
    ];
    let outside = evidence.bystanders.map_or("not audited".into(), |count| count.to_string());
    let before = format!(
        "keys in the space: {}, of which planted: {}; outside it: {outside}",
        evidence.size, evidence.planted
    );
    let mut facts: Vec<_> = evidence.parts.iter().map(|it| part("Space", it)).collect();
    facts.push(Fact::new("Control", format!("before the write, {before}")));
    facts.extend(lists.into_iter().filter_map(keys));
    facts.extend(evidence.stale_reads.iter().map(|it| Fact::new("Stale read", it)));
    facts.extend(evidence.created.iter().map(|it| part("Created", it)));
    let caveats =
        evidence.blind_spots.iter().chain(&evidence.unclear_reads).chain(&evidence.caveats);
    facts.extend(caveats.map(|it| Fact::new("Caveat", it)));
    facts
}

fn of_marker(marker: &Sighting) -> Fact {
    let witnesses = [
        ("the parent's requests", marker.parent),
        ("the child's requests", marker.wire),
        ("the child's transcript", marker.transcript),
    ];
    let seen = witnesses.map(|(place, saw)| format!("{}in {place}", if saw { "" } else { "not " }));
    Fact::new("Marker", format!("{}: {}", marker.source, seen.join(", ")))
}

/// Any other evidence, a line for each field that says something.
fn fields(evidence: &impl Serialize) -> Vec<Fact> {
    let tagged = serde_json::to_value(evidence).unwrap_or_default();
    let variants = tagged.as_object().into_iter().flat_map(|variant| variant.values());
    (variants.filter_map(Value::as_object).flatten())
        .filter(|(name, value)| *name != "advice" && !is_blank(value))
        .map(|(name, value)| {
            let mut label = name.replace('_', " ");
            label.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
            Fact::new(&label, shorten(&outline(value)))
        })
        .collect()
}

fn outline(value: &Value) -> String {
    let parts: Vec<_> = match value {
        Value::Array(items) => items.iter().map(outline).collect(),
        Value::Object(fields) => (fields.iter().filter(|(_, value)| !is_blank(value)))
            .map(|(name, value)| format!("{name}: {}", outline(value)))
            .collect(),
        Value::Bool(flag) => return if *flag { "yes" } else { "no" }.into(),
        other => return words(other),
    };
    parts.join(if value.is_array() { ", " } else { "; " })
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other.is_null(),
    }
}

fn words(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// On one line. `explain --format json` has the rest.
fn shorten(text: &str) -> String {
    cut(&text.split_whitespace().join(" "), 1000)
}
