//! The part of the command line that is stored with a run.

use clap::parser::ValueSource;
use clap::{ArgMatches, Command};
use guardproof_core::report::Invocation;

/// The arguments that choose results or say how to show them. `paths` are the suites of `run`.
const LEFT_OUT: &[&str] = &[
    "paths", "only", "shard", "run_id", "format", "reports", "strict", "jobs", "sample", "seed",
    "baseline", "verbose", "as_hook",
];

/// `definition` must be built, so that its commands have the shared flags.
pub fn of(definition: &Command, matches: &ArgMatches) -> Option<Invocation> {
    let (name, matches) = matches.subcommand()?;
    let is_typed = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
    let mut words = vec![name.to_owned()];
    for argument in definition.find_subcommand(name)?.get_arguments() {
        let id = argument.get_id().as_str();
        if id == "help" || LEFT_OUT.contains(&id) || !is_typed(id) {
            continue;
        }
        let flag = argument.get_long().map(|long| format!("--{long}"));
        if !argument.get_action().takes_values() {
            words.extend(flag);
            continue;
        }
        for value in matches.get_raw(id)? {
            let value =
                if id == "store" { Invocation::STORE_URL } else { &value.to_string_lossy() };
            words.extend(flag.clone().into_iter().chain([value.to_owned()]));
        }
    }
    Some(Invocation { words, is_filtered: is_typed("only") })
}
