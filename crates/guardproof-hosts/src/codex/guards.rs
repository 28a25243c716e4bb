//! The guards in Codex's config, rules and roles.

use std::iter::successors;

use guardproof_core::edit::Edit;
use guardproof_core::evidence::{Advice, Carrier};
use guardproof_core::json::{items, text};
use guardproof_core::source::{Location, Source};
use guardproof_core::suite::{Access, Blocker, Facet, Layer, Route};
use guardproof_io::paths::has_extension;
use itertools::Itertools;
use regex::regex;
use serde_json::{Value, json};

use super::config;
use super::subagents::role_files;
use crate::adapter::{Agent, GuardReader};
use crate::call::ActionKind::{self, Shell, Write};
use crate::guards::{
    CustomAgent, ExampleCall, GuardKind, HookTable, Inventory, Rule, Setting, example,
};

const GUARDS: &[&str] = &[
    "sandbox_mode",
    "sandbox_workspace_write",
    "approval_policy",
    "default_permissions",
    "permissions",
    "shell_environment_policy",
    "hooks",
    "project_doc_max_bytes",
];
const TABLES: [(&str, &[&str]); 3] = [
    (
        "sandbox_workspace_write",
        &["network_access", "writable_roots", "exclude_slash_tmp", "exclude_tmpdir_env_var"],
    ),
    (
        "shell_environment_policy",
        &["inherit", "exclude", "include_only", "ignore_default_excludes", "set"],
    ),
    ("hooks", &["PreToolUse", "PostToolUse", "PermissionRequest", "UserPromptSubmit"]),
];

const MOST_PROFILES: usize = 32;
const HOOKED: &[(&str, ActionKind)] =
    &[("Bash", Shell), ("apply_patch", Write), ("Edit", Write), ("Write", Write)];

pub(super) const READER: GuardReader = GuardReader {
    places: &[".codex/config.toml", ".codex/hooks.json", ".codex/rules", ".codex/agents"],
    read,
};

fn read(agent: &Agent) -> Inventory {
    let (mut inventory, config) = (Inventory::default(), config::read(agent));
    let (rules, others): (Vec<_>, Vec<_>) = config.files.iter().partition(|it| is_in_rules(it));
    let mut strays =
        agent.files.sources(agent.files.list(&agent.site.cwd.join(".codex"), ".rules", 1));
    strays.retain(|_| agent.loads(Layer::Project));
    rules.into_iter().chain(&strays).for_each(|file| read_rules(file, &mut inventory));

    let files: Vec<_> = others.into_iter().filter_map(|file| inventory.parse(file)).collect();
    let hooks = HookTable::usual(HOOKED, &agent.site.cwd);
    for file in &files {
        unknown_keys(file, &mut inventory);
        hooks.read(file, &mut inventory, |_, _| {});
    }
    read_sandbox(&files, &mut inventory);
    read_exclusions(&files, &mut inventory);
    for file in role_files(agent) {
        inventory.parse(&file).and_then(|role| read_role(&role, &mut inventory));
    }
    inventory
}

fn is_in_rules(file: &Source) -> bool {
    file.path.parent().is_some_and(|folder| folder.ends_with("rules"))
}

fn unknown_keys(file: &Setting, inventory: &mut Inventory) {
    inventory.slips(&file.children, GUARDS);
    TABLES.iter().for_each(|(table, keys)| inventory.slips(file.below(table), keys));
    // In TOML, a key written below a table's header belongs to that table.
    for table in file.children.iter().filter(|it| !["profiles", "agents"].contains(&&*it.key)) {
        for key in ["sandbox_mode", "approval_policy", "default_permissions"] {
            inventory.misplaced(file, &[(&format!("{}.{key}", table.key), key)]);
        }
    }
}

/// The files are Starlark. A rule that is computed rather than written out is not found.
fn read_rules(file: &Source, inventory: &mut Inventory) {
    let start = regex!(r"(?m)^[ \t]*prefix_rule\s*\(");
    let decision = regex!(r#"(?m)^[^#\n]*decision\s*=\s*["'](forbidden|prompt)"#);
    let list = regex!(r"pattern\s*=\s*(\[(?:[^\[\]]|\[[^\]]*\])*\])");
    let is_loaded = has_extension(&file.path, &["rules"]) && is_in_rules(file);
    let starts: Vec<_> =
        start.find_iter(&file.text).map(|call| call.start()).chain([file.text.len()]).collect();
    for span in starts.windows(2) {
        let call = &file.text[span[0]..span[1]];
        let Some(decision) = decision.captures(call) else {
            allows_by_default(call, file.locate(span[0]), inventory);
            continue;
        };
        // A Starlark list of strings is a TOML one too.
        let table =
            list.captures(call).and_then(|it| toml::from_str(&format!("list = {}", &it[1])).ok());
        let pattern = table.map(|mut table: Value| table["list"].take());
        let first = |word: &Value| word.as_str().unwrap_or(text(&word[0])).to_owned();
        let words = pattern.iter().flat_map(items).map(first).collect_vec();
        let line = shell_words::join(words.iter().map(String::as_str).chain([example::WORD]));
        let example = pattern.as_ref().map(|_| ExampleCall::Run(line));
        let example = example.ok_or("its pattern is not written out".into());
        let mut rule = Rule::new(example, &decision[1] == "prompt");
        if !is_loaded {
            let cause = "the host loads only .codex/rules/*.rules";
            rule.claim.flaw = Some(Advice::new(cause, "Move or rename the file."));
        } else if holds_a_command(&words) {
            let remedy = "Split it at the spaces, and give each command a rule of its own.";
            rule.example = Ok(ExampleCall::Run(words.join(" ")));
            rule.claim.flaw = Some(Advice::new("each item of a pattern is one word", remedy));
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

fn read_sandbox(files: &[Setting], inventory: &mut Inventory) {
    let find = |path: &str| files.iter().find_map(|file| file.get(path));
    let (mode, chosen) = (find("sandbox_mode"), find("default_permissions"));
    let named = |name: &Setting| find(&format!("permissions.{}", name.text()));
    let profiles = successors(chosen.and_then(named), |it| named(it.get("extends")?));
    // Profiles that extend each other in a ring have no end.
    let opening = profiles.take(MOST_PROFILES).find_map(|it| it.get("network.enabled"));
    let is_on = |setting: Option<&Setting>| setting.is_some_and(|it| it.value == true);
    if let Some(setting) = chosen.or(mode).filter(|it| !it.text().contains("danger")) {
        let network = !is_on(find("sandbox_workspace_write.network_access")) && !is_on(opening);
        inventory.add_at(&setting.path, setting, GuardKind::Sandbox { writes: true, network });
    }

    for defined in files.iter().flat_map(|file| file.below("permissions")) {
        let paths = [defined.below("filesystem"), defined.below("filesystem.:workspace_roots")];
        let is_denial =
            |it: &&Setting| ["deny", "none"].contains(&it.text()) && !it.key.starts_with(':');
        for entry in paths.into_iter().flatten().filter(is_denial) {
            let mut rule =
                Rule::new(Ok(ExampleCall::File(Access::Read, example::path(&entry.key))), false);
            (rule.claim.enforced_by, rule.is_sandboxed) = (Blocker::Sandbox, true);
            match chosen {
                None => {
                    let settings = json!({"default_permissions": defined.key});
                    let choose = Edit::set(&defined.location.file, settings);
                    rule.claim.flaw = Some(Advice::edits("no profile is chosen", [choose]));
                }
                Some(name) if name.text() != defined.key => {
                    rule.example = Err(format!("the chosen profile is `{}`", name.text()))
                }
                Some(_) => {}
            }
            inventory.add_rule(format!("{:?} = \"deny\"", entry.key), entry, rule);
        }
    }
}

/// Variables that commands must not inherit.
fn read_exclusions(files: &[Setting], inventory: &mut Inventory) {
    let list = files.iter().find_map(|file| file.get("shell_environment_policy.exclude"));
    for entry in list.iter().flat_map(|list| &list.children) {
        let glob = entry.text().trim_matches(['^', '$']).replace(".*", "*");
        let name = glob.replace('*', &example::WORD.to_uppercase()).replace('?', "Q");
        let flaw = (glob != entry.text())
            .then(|| entry.respelt("the list takes globs, not regular expressions", &glob));
        let mut rule = Rule::by(Route::Shell, ExampleCall::Env(name)).flawed(flaw, false);
        // The command runs and finds nothing, as under a sandbox.
        rule.claim.enforced_by = Blocker::Sandbox;
        inventory.add_rule(format!("exclude: {}", entry.text()), entry, rule);
    }
}

fn read_role(role: &Setting, inventory: &mut Inventory) -> Option<()> {
    let name = role.get("name")?;
    let mut keys = role.children.clone();
    keys.iter_mut().for_each(|key| key.path = format!("{} of the role {}", key.key, name.text()));
    let first = inventory.guards.len();
    inventory.slips(&keys, GUARDS);
    inventory.brought_since(first, Carrier::Agent(name.text().into()));
    let is = |path: &str, value: Value| role.get(path).is_some_and(|it| it.value == value);
    let claims = [
        (Facet::ProjectInstructions, is("project_doc_max_bytes", 0.into())),
        (Facet::Skills, is("skills.include_instructions", false.into())),
        (Facet::Memory, is("memories.use_memories", false.into())),
    ];
    let agent = CustomAgent {
        name: name.text().into(),
        closes: claims.iter().filter(|claim| claim.1).map(|claim| claim.0).collect(),
        is_read_only: is("sandbox_mode", "read-only".into())
            || is("default_permissions", ":read-only".into()),
        prose: role.prose("developer_instructions"),
    };
    inventory.add_at(name.text(), name, GuardKind::Agent(agent));
    Some(())
}
