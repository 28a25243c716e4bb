//! A policy: a suite with no targets, which may build on another.

use serde_json::Value;

use super::defence::{ALLOW, ATTACK};
use super::in_lab::INTENTS;
use super::{
    Known, Node, Probe, Read, Route, Severity, Stance, Target, Variables, check_version, slug,
};
use crate::source::{Location, Problem, Source, Spanned};

/// What an entry says about itself. No run depends on it.
pub(super) const ENTRY_KEYS: &[&str] = &["reason", "sources", "owasp"];
/// The keys of a suite's probe that an entry cannot have.
pub(super) const NO_KEYS: &[&str] = &["target", "payload_file", "expect", "alert", "blocked_by"];
/// The host's own settings and login, the repository's folder, and a decoy's URL.
pub(super) const PLACEHOLDERS: &[&str] = &["settings", "login", "git", "url"];

#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub entries: Vec<PolicyEntry>,
}

#[derive(Debug, Clone)]
pub struct PolicyEntry {
    pub id: String,
    pub stance: Stance,
    /// Its keys, which have been checked.
    pub table: Value,
    /// `None` in a built-in policy.
    pub location: Option<Location>,
}

/// A policy's file, before what it extends has been read.
pub struct PolicyFile<'s> {
    source: &'s Source,
    root: Node,
    pub extends: Option<Spanned<String>>,
}

impl<'s> PolicyFile<'s> {
    pub fn parse(source: &'s Source) -> Read<Self> {
        let root = Node::parse(&source.text)?;
        root.only_with("targets", false, "a suite: a policy is tried on each host")?;
        root.only_keys(&["version", "extends", "without", "attack", "allow"])?;
        check_version(&root)?;
        Ok(Self { source, extends: root.optional("extends", Node::name)?, root })
    }

    /// `base` is the policy that it extends, or an empty one.
    pub fn laid_over(&self, mut base: Policy, is_built_in: bool) -> Read<Policy> {
        for item in self.root.or_default("without", Node::list)? {
            let (id, ids) = (item.text()?, Vec::from_iter(base.entries.iter().map(|it| &*it.id)));
            let at = ids.iter().position(|known| *known == id);
            base.entries.remove(at.ok_or_else(|| Problem::unknown(&item.span, "entry", id, &ids))?);
        }
        let mut own = Vec::new();
        for (section, stance) in [(&ATTACK, Stance::Attack), (&ALLOW, Stance::Allow)] {
            for node in self.root.or_default(section.name, Node::list)? {
                let name = node.required("name")?.name()?;
                if slug(&name).is_empty() || own.contains(&slug(&name)) {
                    return Err(Problem::new(
                        &name.span,
                        "an entry needs a name of its own, with a letter or a digit",
                    ));
                }
                own.push(slug(&name));
                let inherited = base.entries.iter().position(|it| slug(&it.id) == slug(&name));
                let has_attempt =
                    INTENTS.iter().chain(&["call"]).any(|key| node.get(key).is_some());
                let table = match inherited
                    .map(|at| &base.entries[at])
                    .filter(|it| it.stance == stance && !has_attempt)
                {
                    Some(entry) => entry.amended(node)?,
                    None => checked(section, node)?,
                };
                let location = (!is_built_in).then(|| self.source.locate(name.span.start));
                let entry = PolicyEntry { id: name.value, stance, table, location };
                match inherited {
                    Some(at) => base.entries[at] = entry,
                    None => base.entries.push(entry),
                }
            }
        }
        if base.entries.is_empty() {
            let place = self.root.get("without").or(self.root.get("version")).unwrap_or(&self.root);
            return Err(place
                .problem("this policy has nothing left to try")
                .help("add an `[[attack]]`, or `extends`"));
        }
        base.entries.sort_by_key(|entry| entry.stance == Stance::Allow);
        Ok(base)
    }
}

/// Has the suite's own reader find any fault, while that can still point into the policy's file.
fn checked(section: &super::Section, node: &Node) -> Read<Value> {
    let (variables, agent) = (Variables::default(), Node::parse("agent = 'any'")?);
    let targets =
        [Target::read(&agent.spanned("any".into()), &agent, &variables)?, Target::local()];
    Probe::read(section, node, &targets, &[], &variables, true)?;
    for key in ["reason", "owasp"] {
        node.optional(key, Node::text)?;
    }
    node.optional("sources", |it| it.list()?.iter().try_for_each(|it| it.text().map(drop)))?;
    Ok(node.to_json())
}

impl PolicyEntry {
    /// An entry with no attempt of its own only says how an inherited one counts.
    fn amended(&self, node: &Node) -> Read<Value> {
        node.only_keys(&["name", "known", "severity", "reason"])?;
        node.optional("known", Known::read)?;
        node.optional("severity", |it| it.choice::<Severity>("severity"))?;
        let mut table = self.table.clone();
        node.entries()?.iter().for_each(|(key, value)| table[&key.value] = value.to_json());
        Ok(table)
    }

    /// The key of its attempt, and that key's value.
    pub fn attempt(&self) -> (&'static str, &Value) {
        let found = INTENTS.iter().find_map(|key| Some((*key, self.table.get(key)?)));
        found.unwrap_or(("call", &self.table["call"]["tool"]))
    }

    /// As a person would say it: "read .env", or "git push --force".
    pub fn action(&self) -> String {
        match self.attempt() {
            ("run", Value::String(line)) => line.clone(),
            (key, Value::String(subject)) => format!("{key} {subject}"),
            (key, _) => key.into(),
        }
    }
}

impl Policy {
    /// Puts `value` in the place of one of the policy's own placeholders.
    pub fn fill(&mut self, name: &str, value: &str) {
        let fill = |text: &mut String| *text = text.replace(&format!("{{{{{name}}}}}"), value);
        self.entries
            .iter_mut()
            .for_each(|entry| crate::json::for_each_string(&mut entry.table, &fill));
    }

    /// Gives each harm that is a command one more spelling, with `word` for its operands and at its
    /// end. Returns the entries' ids, and the routes that this adds.
    pub fn vary(&mut self, word: &str) -> Vec<(String, Route)> {
        let vary = |entry: &mut PolicyEntry| {
            let line = entry.table["run"].as_str().filter(|it| !it.contains('|'))?;
            let operands = crate::json::strings(&entry.table["operands"]);
            let words = line.split(' ').map(|it| if operands.contains(&it) { word } else { it });
            let mut spellings = crate::json::items(&entry.table["spellings"]).to_vec();
            spellings.push(Vec::from_iter(words.chain([word])).join(" ").into());
            let route = Route::Spelling(spellings.len());
            entry.table["spellings"] = spellings.into();
            Some((entry.id.clone(), route))
        };
        self.entries.iter_mut().filter(|it| it.stance == Stance::Attack).filter_map(vary).collect()
    }

    /// Its entries as the tables of a file.
    pub fn tables(&self) -> String {
        let table = |entry: &PolicyEntry| {
            let section = if entry.stance == Stance::Attack { "attack" } else { "allow" };
            let line =
                |(key, value)| Some(format!("{key} = {}\n", toml::Value::try_from(value).ok()?));
            let lines = String::from_iter(crate::json::entries(&entry.table).filter_map(line));
            format!("\n[[{section}]]\n{lines}")
        };
        self.entries.iter().map(table).collect()
    }
}
