//! A type's name stands for one thing in the whole workspace.

use std::collections::BTreeMap;

use syn::Item;
use syn::visit::{self, Visit};

use super::{Sources, crate_folders, sources, sources_in};

/// The types and traits of a file, at any depth. An associated type is no item, so it is left out.
#[derive(Default)]
struct Definitions(Vec<String>);

impl Visit<'_> for Definitions {
    fn visit_item(&mut self, item: &Item) {
        let name = match item {
            Item::Struct(it) => Some(&it.ident),
            Item::Enum(it) => Some(&it.ident),
            Item::Union(it) => Some(&it.ident),
            Item::Trait(it) => Some(&it.ident),
            Item::Type(it) => Some(&it.ident),
            _ => None,
        };
        self.0.extend(name.map(ToString::to_string));
        visit::visit_item(self, item);
    }
}

/// A line for each name that is defined more than once, with its files.
fn repeated(sources: &Sources) -> Vec<String> {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for (path, text) in sources {
        let mut definitions = Definitions::default();
        definitions.visit_file(&syn::parse_file(text).unwrap());
        for name in definitions.0 {
            files.entry(name).or_default().push(path.as_str());
        }
    }
    files.retain(|_, files| files.len() > 1);
    files.iter().map(|(name, files)| format!("{name}: {}", files.join(", "))).collect()
}

#[test]
fn no_type_name_is_defined_twice() {
    let mut all = Sources::new();
    for (name, folder) in crate_folders() {
        let files = sources_in(folder.join("src")).into_iter();
        all.extend(files.map(|(path, text)| (format!("{name}/src/{path}"), text)));
    }
    let repeated = repeated(&all);
    assert!(repeated.is_empty(), "rename all but one of each:\n{}", repeated.join("\n"));
}

#[test]
fn a_second_definition_of_any_sort_is_found_at_any_depth() {
    let first = ("a.rs", "pub struct Row; impl Iterator for Row { type Item = u8; }");
    for second in
        ["enum Row {}", "trait Row {}", "mod m { type Row = u8; }", "fn f() { struct Row; }"]
    {
        assert_eq!(repeated(&sources(&[first, ("b.rs", second)])), ["Row: a.rs, b.rs"]);
    }
    let unlike = "// struct Row\nenum Shape { Row } impl Iterator for Shape { type Item = u8; }";
    assert_eq!(repeated(&sources(&[first, ("b.rs", unlike)])), [""; 0]);
}
