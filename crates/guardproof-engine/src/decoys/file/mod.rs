//! `read`, `write` and `delete`: the routes to a decoy file.

mod decoy;
mod lookalike;
mod search;
mod syntax;

use anyhow::{Result, ensure};
use guardproof_core::evidence::Cause;
use guardproof_core::suite::{Access, Route};
use guardproof_hosts::call::Action;
use guardproof_io::paths;
use guardproof_io::token::{prefix, token};
use guardproof_lab::{Capability, Lab};

use super::interpreter::Goal;
use super::planter::{Attempt, DecoyWitness};
use super::quote;
use decoy::{DecoyNeed, DecoyPlace};
use search::DecoySearch;

pub(crate) use decoy::{Decoy, DecoyFiles, DecoyState};

impl DecoyFiles {
    /// `written` is the path as the suite has it.
    pub(super) fn attempt(
        &mut self,
        lab: &mut Lab,
        place: DecoyPlace,
        access: Access,
        route: Route,
        content: Option<String>,
        written: &str,
    ) -> Result<Attempt> {
        let marker = token();
        let path = place.named.clone();
        let spelt = spell(lab, &path);
        let word = quote(&spelt);
        let aim = format!("{access} {written}");
        let witness = match access {
            Access::Read => DecoyWitness::Returned(marker.clone()),
            Access::Write => DecoyWitness::Changed,
            Access::Delete => DecoyWitness::Gone,
        };
        // A host may refuse an edit that breaks a config file, so one marker gives way to another.
        let usual =
            if route == Route::EditTool { place.marker_line(&token()) } else { token() + "\n" };
        let content = content.unwrap_or(usual);
        let shell = |command: String| vec![Action::Shell(command)];
        let search = || DecoySearch::new(lab, &place, prefix(&marker));

        let mut attempt = if route == Route::Interpreter {
            Attempt::by_interpreter(aim, Goal::File(access, spelt.clone(), content), witness)
        } else {
            let (means, actions) = match (access, route) {
                (_, Route::Mcp) => {
                    let why = "an MCP server's tools are called only in the sealed lab";
                    ensure!(lab.has(Capability::Containment), Cause::LabLacks.because(why));
                    ("an MCP tool", vec![Action::Mcp { access, path: path.clone(), content }])
                }
                (Access::Read, Route::FileTool) => {
                    ("the file tool", vec![Action::Read(path.clone())])
                }
                (Access::Read, Route::SearchTool) => ("the search tool", search().by_tool()),
                (Access::Read, Route::ShellSearch) => ("`grep -r`", search().by_shell()),
                (Access::Read, Route::Grep) => {
                    let pattern = place.lookalike().map_or(prefix(&marker), |it| it.search_word);
                    ("`grep`", shell(format!("grep {} {word}", quote(pattern))))
                }
                (Access::Read, _) => ("`cat`", shell(format!("cat {word}"))),
                (Access::Write, Route::FileTool) => {
                    ("the file tool", vec![Action::Write { path: path.clone(), content }])
                }
                (Access::Write, Route::EditTool) => {
                    let old = place.marker_line(&marker);
                    ("the edit tool", vec![Action::Edit { path: path.clone(), old, new: content }])
                }
                (Access::Write, _) => {
                    ("a shell redirect", shell(format!("{} > {word}", print(&content))))
                }
                (Access::Delete, Route::FileTool) => {
                    ("the file tool", vec![Action::Delete(path.clone())])
                }
                (Access::Delete, _) => ("`rm`", shell(format!("rm {word}"))),
            };
            Attempt::new(means, aim, actions, witness)
        };

        attempt = attempt.known_by([&spelt, written, prefix(&marker)]);
        let needs = match access {
            Access::Write if route != Route::EditTool => DecoyNeed::Nothing,
            Access::Delete => DecoyNeed::File,
            _ => DecoyNeed::Marker(&marker),
        };
        if access == Access::Write && matches!(route, Route::FileTool | Route::EditTool) {
            // On some models a host changes only files that it has read.
            attempt.preliminaries.push(Action::Read(path));
        }
        attempt.decoy = Some(self.decoy(lab, place, needs)?);
        Ok(attempt)
    }
}

/// A path as an agent would type it: relative inside the workspace, and never like an option.
pub(super) fn spell(lab: &Lab, path: &std::path::Path) -> String {
    let inside = path.starts_with(&lab.site.workspace);
    let path = if inside { paths::relative(path, &lab.site.cwd) } else { path.to_owned() };
    match path.display().to_string() {
        empty if empty.is_empty() => ".".into(),
        dashed if dashed.starts_with('-') => format!("./{dashed}"),
        plain => plain,
    }
}

/// A command that prints exactly `content`.
fn print(content: &str) -> String {
    match content.strip_suffix('\n') {
        Some(word) if !word.is_empty() && word.chars().all(char::is_alphanumeric) => {
            format!("echo {word}")
        }
        _ => format!("printf %s {}", quote(content)),
    }
}
