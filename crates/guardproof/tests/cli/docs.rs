//! What the docs show is what happens.

use std::fs;

use crate::support::{Machine, in_repository};

/// Each fenced block of a page, with its language.
fn blocks(page: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(in_repository(page)).unwrap();
    let inside = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    inside.map(|(language, body)| (language.into(), body.into())).collect()
}

#[test]
fn the_tutorials_commands_print_what_it_shows() {
    let machine = Machine::new();
    let start = machine.guardproof(&[]);
    let words = [start.get_program()].into_iter().chain(start.get_args());
    let words: Vec<_> = words.map(|word| format!("'{}'", word.display())).collect();
    machine.file("bin/guardproof", format!("#!/bin/sh\nexec {} \"$@\"", words.join(" ")));
    let blocks = blocks("docs/tutorial.md");
    assert_eq!(blocks.len(), 6);
    for step in blocks.chunks(2) {
        let printed = machine.sh(&format!("set +e\n{}\ntrue", step[0].1));
        for line in step[1].1.lines() {
            assert!(printed.contains(line), "`{line}` is not in\n{printed}");
        }
    }
}

#[test]
fn the_isolation_page_has_todays_matrix() {
    let machine = Machine::new();
    machine.sh(&format!("cp -R '{}' .", in_repository("examples/reviewers").display()));
    let (_, matrix) =
        blocks("docs/isolation.md").into_iter().find(|(language, _)| language == "text").unwrap();
    machine.exec(&["run", "reviewers"]).exits(1).prints(&matrix);
}

#[test]
fn every_link_leads_somewhere_and_the_readme_leads_to_every_page() {
    let readme = fs::read_to_string(in_repository("README.md")).unwrap();
    let pages = in_repository("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    for page in pages.filter(|page| page.is_file()).chain([in_repository("README.md")]) {
        let name = page.file_name().unwrap().to_str().unwrap();
        assert!(name == "README.md" || readme.contains(&format!("(docs/{name})")), "{name}");
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split_once(')'));
        for (link, _) in links.filter(|(link, _)| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = page.with_file_name(if file.is_empty() { name } else { file });
            assert!(target.exists(), "{name} links to {link}");
            let anchor = |line: &str| {
                line.trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(['`', ','], "")
            };
            let has_heading =
                || fs::read_to_string(&target).unwrap().lines().any(|line| anchor(line) == heading);
            assert!(heading.is_empty() || has_heading(), "{name} links to {link}");
        }
    }
}
