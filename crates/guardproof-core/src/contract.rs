//! Requirement contracts: JSON entries that name a command, and the key space that it must clear.

use std::collections::BTreeMap;

use regex::regex;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::glob::Glob;
use crate::report::Skipped;
use crate::source::{Problem, Source, Span, Spanned, saving_fault};
use crate::suite::{
    Keyspace, Node, Patterns, Probe, ProbeKind, Read, Step, StoreTable, Suite, Target, check_names,
    slug,
};

const TYPE: &str = "argument-space";
const STORE: &str = "store";

/// One entry. Contracts are shared with other tools, so fields that we do not know are left alone.
pub struct Contract<'s> {
    text: &'s str,
    whole: &'s RawValue,
    fields: BTreeMap<String, &'s RawValue>,
}

impl<'s> Contract<'s> {
    /// Reads one object, or a list of them.
    pub fn parse_all(text: &'s str) -> Read<Vec<Self>> {
        let root: &RawValue = serde_json::from_str(text).map_err(|error| {
            let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
            let start = lines.map(str::len).sum();
            let problem = Problem::new(&(start..start), format!("this is not JSON: {error}"));
            saving_fault(text, start).into_iter().fold(problem, Problem::help)
        })?;
        let entries = serde_json::from_str(root.get()).unwrap_or_else(|_| vec![root]);
        let entry = |whole: &'s RawValue| match serde_json::from_str(whole.get()) {
            Ok(fields) => Ok(Self { text, whole, fields }),
            Err(_) => Err(Problem::new(&span(text, whole), "a contract is an object")
                .help("it has `id`, `desc`, `type`, `verify_command` and `verify_keyspace`")),
        };
        entries.into_iter().map(entry).collect()
    }

    fn optional<T: Deserialize<'s>>(&self, key: &str, wanted: &str) -> Read<Option<Spanned<T>>> {
        let Some(raw) = self.fields.get(key) else { return Ok(None) };
        let span = span(self.text, raw);
        match serde_json::from_str::<Option<T>>(raw.get()) {
            Ok(value) => Ok(value.map(|value| Spanned { value, span })),
            Err(_) => Err(Problem::new(&span, format!("`{key}` must be {wanted}"))),
        }
    }

    fn required<T: Deserialize<'s>>(&self, key: &str, wanted: &str) -> Read<Spanned<T>> {
        self.optional(key, wanted)?.ok_or_else(|| {
            Problem::new(&span(self.text, self.whole), format!("`{key}` is missing"))
        })
    }

    pub fn id(&self) -> Read<Spanned<String>> {
        let Spanned { value, span } = self.required("id", "a string or a number")?;
        match value {
            Value::String(value) => Ok(Spanned { value, span }),
            Value::Number(number) => Ok(Spanned { value: number.to_string(), span }),
            _ => Err(Problem::new(&span, "`id` must be a string or a number")),
        }
    }

    /// The requirement, in words.
    pub fn description(&self) -> Read<String> {
        Ok(self.required("desc", "a string")?.value)
    }

    /// Why it is not ours to run, if it is not.
    fn skip(&self) -> Read<Option<String>> {
        Ok(match self.optional::<String>("type", "a string")? {
            Some(kind) if slug(&kind).replace('-', "") == TYPE.replace('-', "") => None,
            // To skip a slip would leave its requirement unchecked, with exit 0.
            Some(kind) if strsim::damerau_levenshtein(&slug(&kind), TYPE) <= 3 => {
                return Err(Problem::unknown(&kind.span, "type", &kind, &[TYPE]));
            }
            Some(kind) => Some(format!("its type is `{}`, and only `{TYPE}` is run", kind.value)),
            None if self.fields.contains_key("verify_keyspace") => None,
            None => Some("it has no `type` and no `verify_keyspace`".into()),
        })
    }

    fn command(&self, key: &str) -> Read<Step> {
        let line = self.required::<String>(key, "a string")?;
        let fault = |why: &str| Problem::new(&line.span, format!("`{key}` {why}"));
        match shell_words::split(&line) {
            Ok(_) if let Some(syntax) = shell_syntax(&line) => {
                Err(fault(&format!("has `{syntax}`, and no shell reads it"))
                    .help(format!("write `sh -c {}`", shell_words::quote(&line))))
            }
            Ok(words) if words.is_empty() => Err(fault("is empty")),
            Ok(_) if line.contains('\0') => Err(fault("must not hold a NUL")),
            Ok(words) => Ok(Step::literal_command(&words)),
            Err(error) => Err(fault(&format!("cannot be split into words: {error}"))),
        }
    }

    fn space(&self) -> Read<Patterns> {
        const WANTED: &str = "patterns that are not empty: a string with commas, or a list";
        let space = self.required::<Value>("verify_keyspace", WANTED)?;
        let patterns = match &space.value {
            Value::Array(items) => items.iter().map(Value::as_str).collect(),
            other => other.as_str().map(Glob::split),
        };
        patterns
            .filter(|patterns| !patterns.is_empty() && !patterns.contains(&""))
            .map(Patterns::literal)
            .ok_or_else(|| Problem::new(&space.span, format!("`verify_keyspace` must be {WANTED}")))
    }
}

/// The first operator or expansion that a shell would act on.
fn shell_syntax(line: &str) -> Option<&str> {
    let tokens = regex!(r#"(?s)\\.|'[^']*'|"(?:[^"\\]|\\.)*"|[&|;<>()`\n]+|\$[\w{(]"#)
        .find_iter(line.trim());
    tokens.map(|it| it.as_str()).find_map(|token| match token.as_bytes()[0] {
        b'\\' | b'\'' => None,
        // A shell that is named expands it by itself.
        b'"' if regex!(r"\b(ba|da|z)?sh +-[a-z]*c\b").is_match(line) => None,
        b'"' => regex!(r"\\.|\$[\w{(]|`")
            .find_iter(token)
            .map(|it| it.as_str())
            .find(|it| !it.starts_with('\\')),
        _ => Some(token),
    })
}

/// `raw` borrows from `text`.
fn span(text: &str, raw: &RawValue) -> Span {
    let start = raw.get().as_ptr().addr() - text.as_ptr().addr();
    start..start + raw.get().len()
}

impl Suite {
    /// The suite that checks a file of contracts on one store, and the entries that it leaves out.
    pub fn from_contracts(source: &Source, store: Node) -> Read<(Self, Vec<Skipped>)> {
        let (target, name) = (Target::local(), Spanned { value: STORE.to_owned(), span: 0..0 });
        let (mut probes, mut skipped) = (Vec::new(), Vec::new());
        for (number, contract) in (1..).zip(Contract::parse_all(&source.text)?) {
            if let Some(reason) = contract.skip()? {
                let id = contract.id().map_or_else(|_| format!("entry {number}"), |id| id.value);
                skipped.push(Skipped { id, reason });
                continue;
            }
            let keyspace = Keyspace::new(
                contract.command("verify_command")?,
                vec![name.clone()],
                contract.space()?,
            );
            let mut probe = Probe::plain(contract.id()?, 0, ProbeKind::Keyspace(keyspace.into()));
            if contract.optional::<String>("setup_command", "a string")?.is_some() {
                probe.steps.setup.push(contract.command("setup_command")?);
            }
            probes.push(probe);
        }
        check_names(&probes, source)?;
        let (targets, stores) = (vec![target], vec![StoreTable { name, settings: store }]);
        Ok((
            Self { source: source.clone(), targets, stores, probes, variables: Vec::new() },
            skipped,
        ))
    }
}
