//! What the docs show is what happens.

mod commands;
mod links;
mod suites;

use std::fs;

use crate::support::in_repository;

/// Each fenced block of a page, with its language.
fn blocks(page: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(in_repository(page)).unwrap();
    let inside = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    inside.map(|(language, body)| (language.into(), body.into())).collect()
}

fn pages() -> Vec<String> {
    let names = in_repository("docs").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let pages = names.map(|name| format!("docs/{}", name.display()));
    pages.filter(|page| page.ends_with(".md")).chain(["README.md".into()]).collect()
}

fn blocks_in(language: &str, page: &str) -> Vec<String> {
    blocks(page).into_iter().filter(|block| block.0 == language).map(|block| block.1).collect()
}
