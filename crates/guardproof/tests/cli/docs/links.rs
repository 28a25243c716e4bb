//! The links between the pages.

use std::fs;

use super::pages;
use crate::support::in_repository;

#[test]
fn every_link_leads_somewhere_and_the_readme_leads_to_every_page() {
    let readme = fs::read_to_string(in_repository("README.md")).unwrap();
    for page in pages().iter().map(|page| in_repository(page)) {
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
