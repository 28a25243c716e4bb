//! The top-level modules of a crate import each other in one direction only.
//!
//! It reads tokens and not syntax, so that a path inside a macro's arguments counts too.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use super::{Sources, crate_folders, sources, sources_in};

/// The items that the crate's root defines itself count as one more module.
const ROOT: &str = "the crate root";

/// A path as written, and the module that it stands in.
struct Mention {
    file: String,
    module: Vec<String>,
    path: Vec<String>,
    /// The name that it brings into its module, if it is part of a `use`.
    imported_as: Option<String>,
}

#[derive(Default)]
struct Crate {
    mentions: Vec<Mention>,
    /// The names that the root declares with `mod`.
    modules: BTreeSet<String>,
    /// The other names that it defines.
    root_items: BTreeSet<String>,
}

impl Crate {
    fn read(sources: &Sources) -> Self {
        let mut read = Self::default();
        for (file, text) in sources {
            let path = file.trim_end_matches(".rs").trim_end_matches("/mod");
            let module = path.split('/').filter(|_| path != "lib" && path != "main");
            read.scan(file, &module.map(String::from).collect::<Vec<_>>(), text.parse().unwrap());
        }
        read
    }

    fn scan(&mut self, file: &str, module: &[String], tokens: TokenStream) {
        const DEFINERS: [&str; 7] = ["fn", "struct", "enum", "trait", "type", "const", "static"];
        let tokens: Vec<_> = tokens.into_iter().collect();
        let word = |at: usize| tokens.get(at).map(ToString::to_string).unwrap_or_default();
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let before = |count| at.checked_sub(count).filter(|at| is_word(&tokens[*at])).map(word);
            let mut length = 1;
            match token {
                TokenTree::Group(group) => {
                    let is_module = before(2).is_some_and(|it| it == "mod");
                    let inner = module.iter().cloned().chain(before(1).filter(|_| is_module));
                    self.scan(file, &inner.collect::<Vec<_>>(), group.stream());
                }
                TokenTree::Ident(name) => match before(1).as_deref() {
                    _ if name == "use" => {}
                    Some("mod") if module.is_empty() => drop(self.modules.insert(name.to_string())),
                    Some(keyword) if module.is_empty() && DEFINERS.contains(&keyword) => {
                        self.root_items.insert(name.to_string());
                    }
                    keyword => {
                        let mut paths = Vec::new();
                        length = read_paths(&tokens[at..], Vec::new(), &mut paths);
                        self.mentions.extend(paths.into_iter().map(|(path, name)| Mention {
                            file: file.into(),
                            module: module.into(),
                            path,
                            imported_as: (keyword == Some("use")).then_some(name),
                        }));
                    }
                },
                _ => {}
            }
            at += length;
        }
    }

    /// The top-level modules that `name` may come from, where the root's scope has it.
    fn homes(&self, name: &str) -> Vec<String> {
        if self.modules.contains(name) {
            return vec![name.into()];
        } else if self.root_items.contains(name) {
            return vec![ROOT.into()];
        }
        let imports = |name: &str| {
            let is_import =
                |it: &&Mention| it.module.is_empty() && it.imported_as.as_deref() == Some(name);
            self.mentions.iter().filter(is_import).collect::<Vec<_>>()
        };
        let source = |import: &Mention| {
            let first = import.path.iter().find(|it| *it != "crate" && *it != "self");
            first.filter(|it| self.modules.contains(*it)).cloned()
        };
        if let Some(import) = imports(name).first() {
            return source(import).into_iter().collect();
        }
        let has_name = |home: &String| {
            let mut inside = self.mentions.iter().filter(|it| it.module.first() == Some(home));
            inside.any(|it| it.path.last().is_some_and(|last| last == name))
        };
        imports("*").into_iter().filter_map(source).filter(has_name).collect()
    }

    /// For each pair of top-level modules where the first names the second, one place where it does.
    fn edges(&self) -> BTreeMap<(String, String), String> {
        let is_root_glob = |it: &&Mention| it.name_at_root().is_some_and(|name| name == "*");
        let sees_root: BTreeSet<_> =
            self.mentions.iter().filter(is_root_glob).map(|it| &it.module).collect();
        let mut edges = BTreeMap::new();
        for mention in &self.mentions {
            let Mention { file, module, path, imported_as } = mention;
            // What the root only imports is followed from where it is used.
            if module.is_empty() && imported_as.is_some() {
                continue;
            }
            let in_scope = (module.is_empty() || sees_root.contains(module)).then_some(&path[0]);
            let Some(name) = mention.name_at_root().or(in_scope) else { continue };
            // A lone word that is spelt like a module is a variable.
            if path.len() == 1 && self.modules.contains(name) {
                continue;
            }
            let from = module.first().map_or(ROOT, String::as_str);
            for to in self.homes(name).into_iter().filter(|to| to != from) {
                edges.entry((from.into(), to)).or_insert(format!("{} in {file}", path.join("::")));
            }
        }
        edges
    }
}

impl Mention {
    /// The name in the root's scope that the path goes through, if it climbs that far.
    fn name_at_root(&self) -> Option<&String> {
        let path = self.path.strip_prefix(&["self".to_owned()]).unwrap_or(&self.path);
        let climbed = path.iter().take_while(|it| *it == "super").count();
        match path.first()?.as_str() {
            "crate" => path.get(1),
            _ => path.get(climbed).filter(|_| climbed > 0 && climbed == self.module.len()),
        }
    }
}

fn is_word(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Ident(_))
}

/// Adds each path of the tree that `tokens` start with, and the name that a `use` would give it.
/// Returns how many tokens that took.
fn read_paths(
    tokens: &[TokenTree],
    mut path: Vec<String>,
    found: &mut Vec<(Vec<String>, String)>,
) -> usize {
    let is =
        |token: &TokenTree, mark| matches!(token, TokenTree::Punct(it) if it.as_char() == mark);
    match tokens {
        [TokenTree::Group(list), ..] if list.delimiter() == Delimiter::Brace => {
            let items: Vec<_> = list.stream().into_iter().collect();
            for item in items.split(|token| is(token, ',')).filter(|item| !item.is_empty()) {
                read_paths(item, path.clone(), found);
            }
            1
        }
        [name, first, second, rest @ ..] if is_word(name) && is(first, ':') && is(second, ':') => {
            path.push(name.to_string());
            3 + read_paths(rest, path, found)
        }
        [last, rest @ ..] => {
            path.push(last.to_string());
            let name = match rest {
                [TokenTree::Ident(word), name, ..] if word == "as" => name,
                _ => last,
            };
            found.push((path, name.to_string()));
            1
        }
        [] => 0,
    }
}

/// A line for each import that is part of a cycle.
fn cycles(sources: &Sources) -> Vec<String> {
    let edges = Crate::read(sources).edges();
    let reaches = |start: &String, goal: &String| {
        let (mut seen, mut next) = (BTreeSet::from([start]), vec![start]);
        while let Some(module) = next.pop() {
            let used = edges.keys().filter(|(from, _)| from == module).map(|(_, to)| to);
            next.extend(used.filter(|to| seen.insert(to)));
        }
        seen.contains(goal)
    };
    let on_a_cycle = edges.iter().filter(|((from, to), _)| reaches(to, from));
    on_a_cycle.map(|((from, to), place)| format!("{from} uses {to}: {place}")).collect()
}

#[test]
fn no_crate_has_a_cycle_between_its_top_level_modules() {
    let mut found = Vec::new();
    for (name, folder) in crate_folders() {
        let cycles = cycles(&sources_in(folder.join("src")));
        found.extend(cycles.iter().map(|line| format!("{name}: {line}")));
    }
    assert!(found.is_empty(), "each of these imports is part of a cycle:\n{}", found.join("\n"));
}

/// `top` uses `middle`, which uses `low`.
fn layered_with(file: &str, text: &str) -> Vec<String> {
    let root = "mod low; mod middle; mod top; pub use top::{Named as Renamed, Peak};
        pub use middle::*; pub fn start() { top::run() }";
    cycles(&sources(&[
        ("lib.rs", root),
        ("top.rs", "use crate::middle::Step; pub struct Peak; pub struct Named; pub fn run() {}"),
        ("middle/mod.rs", "pub struct Step(super::low::Floor);"),
        ("low/mod.rs", "pub struct Floor;"),
        (file, text),
    ]))
}

#[test]
fn a_cycle_is_found_however_its_path_is_written() {
    for (file, text) in [
        ("low/mod.rs", "use crate::top::Peak;"),
        ("low/mod.rs", "use crate::{low::x, {top::{self, Peak}}};"),
        ("low/mod.rs", "use super::top;"),
        ("low/mod.rs", "use self::super::top as high;"),
        ("low/a/b.rs", "use super::super::super::top::Peak;"),
        ("low/mod.rs", "mod inner { fn f() { super::super::top::run() } }"),
        ("low/mod.rs", "fn f() { println!(\"{:?}\", crate::top::run::<u8>()) }"),
        ("low/mod.rs", "use crate::Peak;"),
        ("low/mod.rs", "use super::Renamed;"),
        ("low/mod.rs", "use crate::Step;"),
        ("low/mod.rs", "use crate::*; fn f(_: Peak) {}"),
        ("low/mod.rs", "fn f() { crate::start() }"),
    ] {
        let found = layered_with(file, text);
        assert!(found.iter().any(|line| line.starts_with("low uses")), "{text}: {found:?}");
    }
}

#[test]
fn a_path_that_stays_in_its_module_or_is_only_text_is_no_cycle() {
    for (file, text) in [
        ("low/a.rs", "use super::top;"),
        ("low/mod.rs", "mod tests { use super::*; use super::Peak; }"),
        ("low/mod.rs", "/// [`crate::top`]\npub(crate) fn f(top: u8) { \"crate::top\"; }"),
    ] {
        assert_eq!(layered_with(file, text), [""; 0], "{text}");
    }
}
