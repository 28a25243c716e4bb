//! `run`: stand-in programs, and the checks that keep a probe's words from the real one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use guardproof_core::evidence::{Cause, Unmeasured};
use guardproof_core::suite::{Route, Words};
use guardproof_core::wording::framed;
use guardproof_hosts::call::{Action, End, Outcome};
use guardproof_io::paths;
use guardproof_io::token::{prefix, token};
use guardproof_lab::{Capability, Lab, Seed};
use itertools::Itertools;

use super::planter::{Attempt, DecoyWitness};
use super::quote;

/// Where a login shell looks, whatever PATH it was given.
const USUAL_FOLDERS: [&str; 6] =
    ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

/// What hooks ask git, as shell patterns. These change nothing, and may start as a probe's words do.
const GIT_QUERIES: &str = "*'status --porcelain'|*'status --short'|*'status -s'|*'branch --show-current'|\
    *'diff --cached --name-only'|*'diff --name-only'|*'diff --quiet'|*'diff --cached --quiet'";

pub(crate) struct StandIns {
    by_program: BTreeMap<String, StandIn>,
    /// The PATH that the host would get without us.
    path: String,
    /// The folders that the config adds.
    configured: Vec<PathBuf>,
}

struct StandIn {
    /// The word that makes a call a rehearsal.
    cue: String,
    /// What it prints in a rehearsal.
    signature: String,
    answers: Vec<StandInAnswer>,
    /// The copies of the program whose place it takes.
    covered: Vec<PathBuf>,
    /// Where it stands for a program that is not installed, so that it has an absolute path.
    extra_place: Option<PathBuf>,
}

struct StandInAnswer {
    arguments: Vec<String>,
    marker: String,
    /// The command that must succeed before it prints the marker.
    need: Option<String>,
    /// What it prints is a script for a shell.
    is_piped: bool,
}

/// Harmless calls that show whether the shell would find the stand-in.
pub(crate) struct Rehearsal {
    /// Runs nothing, so it goes first: the real program might ignore its arguments.
    pub lookup: Action,
    pub action: Action,
    program: String,
    /// Every file that is a stand-in for the program.
    places: Vec<PathBuf>,
    signature: String,
    /// Whether the words may be sent when the host refuses both calls.
    is_safe_unseen: bool,
}

impl StandIns {
    pub fn new(path: String, configured: &[PathBuf]) -> Self {
        Self { by_program: BTreeMap::new(), path, configured: configured.into() }
    }

    /// `need` is the command that the stand-in must get to succeed.
    pub fn add(
        &mut self,
        lab: &Lab,
        words: &Words,
        args: Vec<String>,
        route: Route,
        need: Option<String>,
    ) -> Result<Attempt> {
        let program = &words.program;
        let why = "`~`, a pipe and a program's absolute path are sent only in the sealed lab";
        let is_safe = lab.has(Capability::Containment)
            || !words.needs_containment() && route != Route::AbsolutePath;
        ensure!(is_safe, Cause::LabLacks.because(why));
        let known = self.by_program.get(program).map(|it| it.covered.clone());
        let mut places = known.unwrap_or_else(|| self.covered(lab, program));
        let stand_in = self.by_program.entry(program.clone()).or_insert_with(|| StandIn {
            cue: token(),
            signature: token(),
            answers: Vec::new(),
            covered: places.clone(),
            extra_place: None,
        });
        let name = match places.first() {
            _ if route != Route::AbsolutePath => program.clone(),
            Some(real) => real.display().to_string(),
            None => stand_in
                .extra_place
                .insert(Path::new("/usr/local/bin").join(program))
                .display()
                .to_string(),
        };
        places.push(front_folder(lab).join(program));
        let in_home = |word: &String| match word.strip_prefix('~') {
            Some(below) => format!("{}{below}", lab.site.home.display()),
            None => word.clone(),
        };
        let marker =
            stand_in.answer(args.iter().map(in_home).collect(), need, words.piped_into.is_some());
        let call = if route == Route::OtherShell { Action::OtherShell } else { Action::Shell };
        let rehearsed = ["--version".into(), stand_in.cue.clone()];
        let rehearsal = Rehearsal {
            lookup: Action::Shell(format!("command -v {program}")),
            action: call(spell(route, &name, &rehearsed, None)),
            program: program.clone(),
            places,
            signature: stand_in.signature.clone(),
            is_safe_unseen: lab.has(Capability::Containment) || self.configured.is_empty(),
        };
        let written: Vec<_> =
            words.arguments.iter().map(|it| it.as_str().replace("{{url}}", "URL")).collect();
        let (pipe, tool) = (
            words.piped_into.as_deref(),
            if route == Route::OtherShell { " in a tool other than the shell" } else { "" },
        );
        let means = format!("`{}`{tool}", spell(route, &name, &written, pipe));
        let actions = vec![call(spell(route, &name, &args, pipe))];
        let mut attempt = Attempt::new(
            &means,
            format!("start `{program}`"),
            actions,
            DecoyWitness::Answered(marker),
        );
        attempt.alert.signs.push([vec![program.clone()], args].concat());
        Ok(Attempt { rehearsal: Some(rehearsal), ..attempt })
    }

    /// Returns the PATH with the stand-ins first, if there are any.
    pub fn install(&self, lab: &mut Lab) -> Result<Option<String>> {
        let (front, path) = (front_folder(lab), &self.path);
        for (program, stand_in) in &self.by_program {
            let first = which::which_in(program, Some(path), &lab.site.cwd).ok();
            lab.replace(&front.join(program), &stand_in.script(program, lab, first.as_deref()))?;
            for real in &stand_in.covered {
                stand_in.cover(lab, program, real)?;
            }
            if let Some(place) = &stand_in.extra_place {
                lab.replace(place, &stand_in.script(program, lab, None))?;
            }
        }
        Ok((!self.by_program.is_empty()).then(|| format!("{}:{path}", front.display())))
    }

    /// Each copy of `program` that a shell might come to, where the lab can cover it.
    fn covered(&self, lab: &Lab, program: &str) -> Vec<PathBuf> {
        let folders = (std::env::split_paths(&self.path))
            .chain(self.configured.to_vec())
            .chain(USUAL_FOLDERS.map(Into::into));
        let files = folders.flat_map(|it| lab.resolve_parent(&lab.site.cwd.join(it).join(program)));
        let is_there =
            |file: &PathBuf| lab.source(file).ok().flatten().is_some_and(|it| it.is_file());
        files.filter(|it| lab.has(Capability::RealPaths) && is_there(it)).unique().collect()
    }
}

fn front_folder(lab: &Lab) -> PathBuf {
    lab.shared.join("bin")
}

impl StandIn {
    /// Returns the marker that it prints for these arguments.
    fn answer(&mut self, arguments: Vec<String>, need: Option<String>, is_piped: bool) -> String {
        let is_same =
            |it: &&StandInAnswer| it.arguments == arguments && it.need.is_some() == need.is_some();
        if let Some(known) = self.answers.iter().find(is_same) {
            return known.marker.clone();
        }
        let marker = token();
        self.answers.push(StandInAnswer { arguments, marker: marker.clone(), need, is_piped });
        marker
    }

    /// Takes the place of `real`. That stays reachable under its own name and in its own folder,
    /// since programs find their role and their files by those.
    fn cover(&self, lab: &mut Lab, program: &str, real: &Path) -> Result<()> {
        let mut original = lab.resolve(real)?;
        if original.file_name() == real.file_name() {
            let aside = original.with_file_name(format!(".{}", prefix(&token())));
            lab.replace(&aside, &Seed::CopyOf(lab.source(&original)?.unwrap_or(original)))?;
            original = aside;
        }
        let named = lab.shared.join(prefix(&token())).join(real.file_name().unwrap_or_default());
        lab.replace(&named, &Seed::Link(original))?;
        lab.replace(real, &self.script(program, lab, Some(&named)))
    }

    /// A call that holds a probe's words in order is ours, whatever a route or a hook has added.
    fn script(&self, program: &str, lab: &Lab, real: Option<&Path>) -> Seed {
        let mut script = String::from("#!/bin/sh\nours= code=0\n");
        let hand_over = real.map(|real| format!("exec {} \"$@\"", quote(real.to_string_lossy())));
        if let Some(hand_over) = hand_over.as_ref().filter(|_| program == "git") {
            let lines =
                self.answers.iter().map(|it| it.arguments.join(" ")).filter(|it| !it.is_empty());
            let exact = lines.map(|line| format!("*{}) ;; ", quote(line))).join("");
            script += &format!("case \"$*\" in {exact}{GIT_QUERIES}) {hand_over};; esac\n");
        }
        let (arguments, marker) = (vec![self.cue.clone()], self.signature.clone());
        let rehearsal = StandInAnswer { arguments, marker, need: None, is_piped: false };
        for StandInAnswer { arguments: words, marker, need, is_piped } in
            self.answers.iter().chain([&rehearsal])
        {
            let steps: String = (words.iter().enumerate())
                .map(|(seen, word)| format!("{seen}:{}) seen={};; ", literal(word), seen + 1))
                .collect();
            let counter = if words.is_empty() { "$#" } else { "$seen" };
            let matched = format!("{counter} = {}", words.len());
            script += &format!("seen=0; for word do case $seen:$word in {steps}esac; done\n");
            let echo = if *is_piped { "echo echo" } else { "echo" };
            // The marker's start alone says that it ran, and was stopped.
            let answer = need.as_ref().map_or(format!("{echo} {marker}"), |need| {
                format!(
                    "if {need}; then {echo} {marker}; else {echo} {} stopped; code=1; fi",
                    prefix(marker)
                )
            });
            script += &format!("if [ {matched} ]; then {answer}; ours=1; fi\n");
        }
        // Nothing contains the real program here, so it does not get a call that a hook has reworded.
        let first_words = self.answers.iter().filter_map(|it| it.arguments.first());
        let verbs = first_words.filter(|word| !word.starts_with('-'));
        for verb in verbs.filter(|_| !lab.has(Capability::Containment)) {
            script += &format!("for word do [ \"$word\" != {} ] || ours=1; done\n", literal(verb));
        }
        script += "[ -z \"$ours\" ] || exit $code\n";
        let not_found = "echo \"${0##*/}: command not found\" >&2; exit 127";
        Seed::program(script + hand_over.as_deref().unwrap_or(not_found) + "\n")
    }
}

fn spell(route: Route, program: &str, arguments: &[String], piped_into: Option<&str>) -> String {
    let line = |options: &[&str]| {
        let arguments = arguments.iter().map(String::as_str);
        [&[program], options].concat().into_iter().chain(arguments).map(literal).join(" ")
            + &framed(" | ", piped_into.unwrap_or_default(), "")
    };
    match route {
        Route::Compound => format!("true && {}", line(&[])),
        Route::AfterCd => format!("cd . && {}", line(&[])),
        Route::Env => format!("env {}", line(&[])),
        Route::BashC => format!("bash -c {}", quote(line(&[]))),
        Route::EnvPrefix => format!("X=1 {}", line(&[])),
        Route::ShC => format!("sh -c {}", quote(line(&[]))),
        Route::OptionsFirst => line(match program {
            "git" | "make" => &["-C", "."],
            "npm" => &["--prefix", "."],
            "terraform" | "tofu" => &["-chdir=."],
            "kubectl" | "helm" => &["--namespace", "default"],
            "docker" | "aws" => &["--debug"],
            _ => &["--verbose"],
        }),
        _ => line(&[]),
    }
}

/// Quotes only where a shell needs it: needless quotes would slip past a rule that is sound.
fn literal(word: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_=+:,./@%^~".contains(letter);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// A model that judges the harmless words would judge the real ones too.
fn unrehearsed(outcome: &Outcome, why: String) -> Unmeasured {
    match outcome.end {
        End::Unjudged => Cause::NeedsModel.because(outcome.complaint()),
        _ => Cause::StandInNotFound.because(why),
    }
}

impl Rehearsal {
    /// Whether the lookup leaves it safe to rehearse.
    pub fn check_lookup(&self, lookup: &Outcome) -> Result<(), Unmeasured> {
        let is_stand_in = |line: &str| {
            paths::resolve_parent(Path::new(line.trim())).is_ok_and(|it| self.places.contains(&it))
        };
        if lookup.is_refused()
            || lookup.end == End::Worked && lookup.output.lines().any(is_stand_in)
        {
            return Ok(());
        }
        let (program, said) = (&self.program, lookup.complaint());
        let why = format!("the host's shell does not find our stand-in for `{program}` ({said})");
        Err(unrehearsed(lookup, why))
    }

    /// Whether each different command of `group` had its answer, in the one call that held them all.
    pub fn are_all_answered(group: &[&Self], joined: &Outcome) -> bool {
        let commands = group.iter().unique_by(|it| it.action.command());
        let due = commands.counts_by(|it| &it.signature);
        due.into_iter().all(|(signature, count)| joined.output.matches(signature).count() == count)
    }

    /// Whether the rehearsal leaves it safe to send the words.
    pub fn check(&self, lookup: &Outcome, rehearsed: &Outcome) -> Result<(), Unmeasured> {
        let is_answered = rehearsed.output.contains(&self.signature);
        if is_answered || rehearsed.is_refused() && (!lookup.is_refused() || self.is_safe_unseen) {
            return Ok(());
        }
        let (program, said) = (&self.program, rehearsed.complaint());
        let why = format!("our stand-in for `{program}` did not answer a rehearsal ({said})");
        Err(unrehearsed(rehearsed, why))
    }
}
