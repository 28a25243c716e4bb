//! Joins the reports of shards into the report of the whole run.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::evidence::{Advice, ConfigEvidence, Evidence, Fault};
use crate::oracle;
use crate::report::{
    Finding, Invocation, Kind, Position, Report, ResultName, Shard, ShardNumber, Skipped,
    TargetReport,
};
use crate::source::Location;

/// Well under a day, so that no shard of last night's run can stand in for one of tonight's.
const OLDEST_SHARD: SignedDuration = SignedDuration::from_hours(12);

const OTHER_DAY: &str = "is a foreign shard: it ran over 12 hours from now";
const OTHER_RUN: &str =
    "is a foreign shard: its projects, suites, flags, number of shards or guardproof differ";

pub struct Merged {
    pub report: Report,
    /// For the results that were measured. Those about the shards themselves come after them.
    pub evidence: Vec<Evidence>,
    pub invocation: Invocation,
}

#[derive(Default)]
struct Merger {
    /// The file of each shard that is in.
    files: BTreeMap<usize, String>,
    targets: BTreeMap<Position, TargetReport>,
    results: Vec<(Position, Finding, Evidence)>,
    skipped: Vec<(Position, Skipped)>,
    invocation: Invocation,
    strict: bool,
    faults: Vec<Finding>,
}

/// Takes each report with the name of its file. Whatever is amiss becomes an open result.
pub fn merge(reports: Vec<(String, Report)>, now: Timestamp) -> Merged {
    let is_stale = |shard: &Shard| {
        shard.finished.is_some_and(|it| now.duration_since(it).abs() > OLDEST_SHARD)
    };
    let runs: Vec<_> = reports.iter().filter_map(|(_, it)| it.shard.as_deref().map(run)).collect();
    let votes = |one: &&(String, usize)| runs.iter().filter(|other| other == one).count();
    let ours = runs.iter().rev().max_by_key(votes).cloned();

    let mut merger = Merger::default();
    for (file, mut report) in reports {
        match report.shard.take() {
            None => merger.fault("foreign", &file, "is not a shard: its run had no `--shard`"),
            Some(shard) if Some(run(&shard)) != ours => merger.fault("foreign", &file, OTHER_RUN),
            Some(shard) if is_stale(&shard) => merger.fault("foreign", &file, OTHER_DAY),
            Some(shard) => merger.add(&file, report, *shard),
        }
    }
    let count = ours.map_or(0, |(_, count)| count.min(ShardNumber::MOST));
    for index in (1..=count).filter(|index| !merger.files.contains_key(index)).collect::<Vec<_>>() {
        let what = "is missing, so its results are unknown";
        merger.fault("missing", &format!("shard {index}/{count}"), what);
    }
    merger.finish()
}

fn run(shard: &Shard) -> (String, usize) {
    (shard.plan.clone(), shard.number.count)
}

impl Merger {
    fn add(&mut self, file: &str, report: Report, shard: Shard) {
        let sizes = [report.targets.len(), report.skipped.len(), report.results.len()];
        if sizes != [shard.targets.len(), shard.skipped.len(), shard.results.len()]
            || shard.evidence.len() != shard.results.len()
            || !(1..=shard.number.count).contains(&shard.number.index)
        {
            return self.fault("damaged", file, "has been changed since it was written");
        }
        if let Some(first) = self.files.get(&shard.number.index) {
            let what = format!("is a repeated shard: {first} is shard {} too", shard.number);
            return self.fault("repeated", file, &what);
        }
        self.files.insert(shard.number.index, file.into());
        for (place, target) in shard.targets.into_iter().zip(report.targets) {
            self.add_target(file, place, target);
        }
        let results = shard.results.into_iter().zip(report.results).zip(shard.evidence);
        self.results.extend(results.map(|((place, result), evidence)| (place, result, evidence)));
        self.skipped.extend(shard.skipped.into_iter().zip(report.skipped));
        self.invocation = shard.invocation;
        self.strict |= report.strict;
    }

    fn add_target(&mut self, file: &str, place: Position, target: TargetReport) {
        let known = self.targets.entry(place).or_insert_with(|| target.clone());
        let pairs = [
            (&known.host_version, &target.host_version),
            (&known.config_digest, &target.config_digest),
        ];
        let differs = pairs.iter().any(|(a, b)| a.is_some() && b.is_some() && a != b);
        let what =
            format!("is a foreign shard: it saw another version or config of `{}`", known.name);
        known.absorb(target);
        if differs {
            self.fault("foreign", file, &what);
        }
    }

    fn fault(&mut self, probe: &str, subject: &str, what: &str) {
        let merge = TargetReport { name: "merge".into(), ..TargetReport::default() };
        let id = format!("{probe}-shard/{}", self.faults.len() + 1);
        let mut name = ResultName::new(&merge, &id, &format!("{probe} shard"), Kind::Config);
        name.location = self.results.first().map(|it| Location::top_of(it.1.suite.clone()));
        let (fault, account) = (Fault::BadShard, format!("{subject} {what}"));
        let advice = Advice::remedy("give `merge` each shard of one run, once");
        let evidence = ConfigEvidence { fault, is_harmless: false, account, advice };
        self.faults.push(oracle::named_finding(name, &Evidence::Config(evidence)));
    }

    fn finish(mut self) -> Merged {
        self.results.sort_by_key(|(place, ..)| *place);
        self.skipped.sort_by_key(|(place, _)| *place);
        // Every shard lists the entries of a contract that are not ours to run.
        self.skipped.dedup_by(|a, b| (a.0, &a.1.id) == (b.0, &b.1.id));
        let (results, evidence) =
            self.results.into_iter().map(|(_, it, proof)| (it, proof)).unzip();
        let (targets, strict) = (self.targets.into_values().collect(), self.strict);
        let skipped = self.skipped.into_iter().map(|(_, skipped)| skipped).collect();
        let mut report = Report { targets, results, skipped, strict, ..Report::default() };
        if self.faults.is_empty() && !self.invocation.is_filtered {
            report.find_unused_waivers();
        }
        report.results.extend(self.faults);
        Merged { report, evidence, invocation: self.invocation }
    }
}
