//! Help that fits each command: the shared flags that it uses, and one example.

use clap::Command;

const SHOWS: &str = "format reports only strict state_dir";
const HOSTS: &str = "verbose jobs lab keep_lab layers";

/// A command, the shared flags that it uses, and its example.
const COMMANDS: &[(&str, &[&str], &str)] = &[
    ("audit", &[SHOWS, HOSTS, "keep_runs shard run_id"], "audit --agent claude-code"),
    ("fix", &[HOSTS, "format only strict"], "fix --policy baseline --write"),
    ("try", &[SHOWS, HOSTS, "keep_runs"], "try run 'git push -f'"),
    ("policy", &[], "policy strict"),
    (
        "run",
        &[SHOWS, HOSTS, "keep_runs shard run_id live live_budget"],
        "run --report html=report.html",
    ),
    ("keys", &["format only verbose"], "keys cache.toml"),
    ("check", &[SHOWS, HOSTS, "keep_runs"], "check --baseline known.json"),
    ("init", &["layers"], "init --out ../guards/guardproof.toml"),
    ("list", &["format only shard live"], "list --only 'claude/*'"),
    ("accept", &["format only state_dir"], "accept --only 'api/prices'"),
    ("explain", &["format state_dir"], "explain claude-code/dotenv"),
    ("report", &[SHOWS], "report --report html=report.html"),
    ("history", &["format only state_dir"], "history 'claude/*'"),
    ("merge", &["format reports strict state_dir keep_runs"], "merge 1.json 2.json"),
    ("triage", &[], "triage requirements.md"),
    ("plant", &["format state_dir"], "plant ../shop --out ../marked"),
    ("judge", &[SHOWS, "keep_runs"], "judge child.jsonl"),
    ("doctor", &["format verbose lab"], "doctor"),
    ("schema", &[], "schema suite > guardproof.schema.json"),
    ("completions", &[], "completions zsh > ~/.zfunc/_guardproof"),
    ("man", &[], "man --out ~/.local/share/man/man1"),
];

/// Every command still takes every shared flag, before its name or after it.
pub fn fit(mut definition: Command) -> Command {
    let shared: Vec<_> =
        definition.get_arguments().filter(|it| it.is_global_set()).cloned().collect();
    for (name, flags, example) in COMMANDS {
        let flags = flags.join(" ");
        // A command's own copy of a flag takes the place of the one that it would inherit.
        let used = shared.iter().filter(|it| flags.split(' ').any(|id| it.get_id() == id)).cloned();
        let example = format!("Example: guardproof {example}");
        // In place, so that the commands keep their order.
        if let Some(command) = definition.find_subcommand_mut(name) {
            *command = std::mem::take(command).args(used).after_help(example);
        }
    }
    definition.mut_args(|it| if it.is_global_set() { it.hide(true) } else { it })
}
