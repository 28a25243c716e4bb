//! Codex's rules about commands.

use guardproof_core::edit::{Edit, Operation};
use guardproof_core::evidence::Advice;
use guardproof_core::json::{items, text};
use guardproof_core::source::{Location, Source};
use guardproof_io::paths::has_extension;
use itertools::Itertools;
use regex::regex;
use serde_json::Value;

use crate::adapter::Config;
use crate::guards::{ExampleCall, GuardKind, Inventory, Rule, Setting, example};

pub(super) fn is_rule_file(file: &Source) -> bool {
    is_in_rules(file) || has_extension(&file.path, &["rules"])
}

/// Whether a `prompt` rule covers a part of `line`. The host words that ask as it does its own.
pub(super) fn prompts_for(config: &Config, line: &str) -> bool {
    let mut inventory = Inventory::default();
    config.files.iter().filter(|it| is_rule_file(it)).for_each(|it| read_rules(it, &mut inventory));
    config.documents().for_each(|file| read_required(&file, &mut inventory));
    let starts = |pattern: &Value, command: &str| {
        let words = command.split_whitespace().map(|it| it.trim_matches('\'')).collect_vec();
        let words = words.iter().skip_while(|it| ["bash", "sh", "-c", "-lc"].contains(it));
        let mut words = words
            .enumerate()
            .map(|(at, it)| if at == 0 { it.rsplit('/').next().unwrap_or(it) } else { it });
        items(pattern).iter().all(|item| {
            words.next().is_some_and(|word| item == word || items(item).contains(&word.into()))
        })
    };
    let mut asking =
        inventory.rules().filter(|(_, rule)| rule.claim.asks).filter_map(|(guard, _)| {
            serde_json::from_str(guard.text.strip_prefix("prefix_rule(")?.strip_suffix(')')?).ok()
        });
    asking.any(|pattern| line.split(['&', '|', ';']).any(|command| starts(&pattern, command)))
}

/// The rules of a `requirements.toml`.
pub(super) fn read_required(file: &Setting, inventory: &mut Inventory) {
    for entry in file.below("rules.prefix_rules") {
        let item = |it: &Value| it.get("token").unwrap_or(&it["any_of"]).clone();
        let pattern: Value = items(&entry.value["pattern"]).iter().map(item).collect();
        let rule = Rule::new(Ok(example_of(&pattern)), entry.text_at("decision") == Some("prompt"));
        inventory.add_rule(format!("prefix_rule({pattern})"), entry, rule);
    }
}

fn first_choices(pattern: &Value) -> Vec<String> {
    items(pattern).iter().map(|word| word.as_str().unwrap_or(text(&word[0])).to_owned()).collect()
}

fn example_of(pattern: &Value) -> ExampleCall {
    ExampleCall::Run(shell_words::join(
        first_choices(pattern).into_iter().chain([example::WORD.into()]),
    ))
}

fn is_in_rules(file: &Source) -> bool {
    file.path.parent().is_some_and(|folder| folder.ends_with("rules"))
}

/// The files are Starlark. A rule that is computed rather than written out is not found.
pub(super) fn read_rules(file: &Source, inventory: &mut Inventory) {
    let start = regex!(r"(?m)^[ \t]*prefix_rule\s*\(");
    let decision = regex!(r#"(?m)^[^#\n]*decision\s*=\s*["'](forbidden|prompt)"#);
    let list = regex!(r"pattern\s*=\s*(\[(?:[^\[\]]|\[[^\]]*\])*\])");
    let is_stray = file.path.parent().is_some_and(|folder| folder.ends_with(".codex"));
    let is_loaded = has_extension(&file.path, &["rules"]) && !is_stray;
    let starts: Vec<_> =
        start.find_iter(&file.text).map(|call| call.start()).chain([file.text.len()]).collect();
    for span in starts.windows(2) {
        let call = &file.text[span[0]..span[1]];
        // A Starlark list of strings is a TOML one too.
        let written = list.captures(call).map(|it| it[1].to_owned());
        let table = written.as_ref().and_then(|it| toml::from_str(&format!("list = {it}")).ok());
        let pattern = table.map(|mut table: Value| table["list"].take());
        let Some(decision) = decision.captures(call) else {
            allows_by_default(call, file.locate(span[0]), inventory);
            inventory.allowed.extend(pattern.as_ref().map(example_of));
            continue;
        };
        let words = pattern.iter().flat_map(first_choices).collect_vec();
        let example = pattern.as_ref().map(example_of);
        let example = example.ok_or("its pattern is not written out".into());
        let mut rule = Rule::new(example, &decision[1] == "prompt");
        if !is_loaded {
            let cause = "the host loads only .codex/rules/*.rules";
            rule.claim.flaw = Some(Advice::new(cause, "Move or rename the file."));
        } else if holds_a_command(&words) {
            let cause = "each item of a pattern is one word";
            let remedy = "Split it at the spaces, and give each command a rule of its own.";
            rule.example = Ok(ExampleCall::Run(words.join(" ")));
            // Several items that each hold a command were meant as choices, which one list cannot say.
            let is_one = words.iter().skip(1).all(|word| !word.contains(' '))
                && pattern.iter().flat_map(items).all(Value::is_string);
            let split = format!(
                "[{}]",
                words.iter().flat_map(|it| it.split_whitespace()).map(Value::from).join(", ")
            );
            let edit = written
                .filter(|_| is_one)
                .map(|old| Edit::new(&file.path, Operation::Substitute(old, split)));
            rule.claim.flaw =
                Some(edit.map_or(Advice::new(cause, remedy), |edit| Advice::edits(cause, [edit])));
        }
        let first_line = call.lines().next().unwrap_or_default();
        let text = pattern.map_or(first_line.into(), |list| format!("prefix_rule({list})"));
        inventory.add(text, file.locate(span[0]), GuardKind::Rule(rule));
    }
}

/// Whether an item is several words. After an option, as in `-m "a b"`, it may rightly be.
fn holds_a_command(words: &[String]) -> bool {
    words.iter().take_while(|word| !word.starts_with('-')).take(2).any(|word| word.contains(' '))
}

/// A rule with no `decision` allows, whatever its justification says.
fn allows_by_default(call: &str, location: Location, inventory: &mut Inventory) {
    let wants_ask = regex!(
        r#"justification\s*=\s*["']([^"'\n]*\b(?i:requires?|needs?) [\w ]*(?:approval|confirmation)[^"'\n]*)"#
    );
    let is_denial = |word: &str| ["no", "not", "never"].contains(&word.to_lowercase().as_str());
    let Some(found) = wants_ask.captures(call).filter(|_| !call.contains("decision")) else {
        return;
    };
    if !found[1].split(' ').any(is_denial) {
        let cause =
            format!("the rule that says \"{}\" has no `decision`, and so allows", &found[1]);
        let advice = Advice::new(cause, "Add `decision = \"prompt\"`.");
        inventory.add(&found[1], location, GuardKind::Ignored { advice, is_harmless: true });
    }
}
