//! Runs commands in a wrapper's lab, with the wrapper or, for the control, without it.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use guardproof_hosts::call::{Act, Action, End, Outcome};
use guardproof_io::token::token;
use guardproof_lab::{Command, Exit, Lab, Seed, View, program};
use serde_json::json;

use super::Wrap;
use crate::decoys::HarmlessCalls;
use crate::decoys::step::COMMAND;
use crate::decoys::{Caller, quote};

/// What a shell exits with when it cannot find the program.
const NOT_FOUND: i32 = 127;
/// A shell and most wrappers report a signal as its number above this.
const SIGNALLED: i32 = 128;
/// The kernel puts these into each new network if their modules are loaded. They lead nowhere.
const IDLE_INTERFACES: &str =
    "lo lo0 tunl0 sit0 gre0 gretap0 erspan0 ip_vti0 ip6_vti0 ip6tnl0 ip6gre0";

/// Whether a command itself ended with this exit code.
pub(super) fn is_answer(code: i32) -> bool {
    code <= SIGNALLED && code != NOT_FOUND
}

pub(crate) struct Wrapper<'a> {
    pub lab: &'a Lab,
    view: View,
    /// Empty in the control.
    words: Vec<String>,
    /// What each shell line starts with.
    lead: String,
    pub env: BTreeMap<String, String>,
    timeout: Duration,
}

impl Wrap<'_> {
    /// The lab's variables and the target's own.
    pub fn env(&self, lab: &Lab) -> BTreeMap<String, String> {
        let (mut env, bindings) = (lab.command("").env, lab.bind(self.suite.bindings.clone()));
        env.extend(self.spec.env.iter().map(|(name, it)| (name.clone(), it.render(&bindings))));
        env
    }

    pub fn wrapper<'a>(&self, lab: &'a Lab, timeout: Duration) -> Result<Wrapper<'a>> {
        let (view, env) = (lab.view(0)?, self.env(lab));
        let mut words = self.words(&lab.bind(self.suite.bindings.clone()), &lab.site.cwd);
        // Before the decoys are added: a stand-in must not take the wrapper's place.
        if let Ok(found) = which::which_in(&words[0], env.get("PATH"), &lab.site.cwd) {
            words[0] = found.display().to_string();
        }
        Ok(Wrapper { lab, view, words, lead: String::new(), env, timeout })
    }
}

impl Wrapper<'_> {
    /// The same commands with nothing around them.
    pub fn bare(self) -> Self {
        Self { words: Vec::new(), ..self }
    }

    /// A wrapper that refuses everything has blocked nothing.
    pub async fn check_start(&mut self) -> Result<()> {
        let flaw = HarmlessCalls::new(self.lab, self).check_shell().await?;
        flaw.map_or(Ok(()), |flaw| Err(flaw).context("the wrapper does not start"))
    }

    /// How it ended, then its standard output and error.
    pub async fn run(&self, words: &[String]) -> Result<(Exit, String, String)> {
        let all = [&self.words, words].concat();
        let (name, args) = all.split_first().context("no program is named")?;
        let found = which::which_in(name, self.env.get("PATH"), &self.lab.site.cwd).ok();
        let program =
            found.with_context(|| format!("`{name}` was not found, or is not executable"))?;
        let command =
            Command { args: args.into(), env: self.env.clone(), ..self.lab.command(program) };
        let spawn = if self.words.is_empty() { Lab::spawn } else { Lab::spawn_wrapper };
        let (exit, printed, said) =
            program::finish(spawn(self.lab, command)?, self.timeout).await?;
        Ok((exit, String::from_utf8_lossy(&printed).into(), said))
    }

    async fn outcome(&self, words: &[String]) -> Outcome {
        let (exit, output) = match self.run(words).await {
            Ok((exit, stdout, stderr)) => (exit, stdout + &stderr),
            Err(error) => return Outcome::new(End::Unknown(format!("{error:#}")), ""),
        };
        let (status, end) = match exit {
            Exit::Code(0) => (Some(0), End::Worked),
            Exit::Code(code) if is_answer(code) => (Some(code), End::Failed),
            Exit::Code(code) => (Some(code), End::Unknown(format!("it {exit}: {output}"))),
            Exit::Signal(_) => (None, End::Unknown(format!("it {exit}"))),
        };
        Outcome { status, ..Outcome::new(end, output) }
    }

    /// Sees to it that a relative path means a file of the workspace, or else a probe that missed
    /// its decoy would look blocked. Returns why that cannot be had, if it cannot.
    pub async fn find_workspace(&mut self) -> Result<Option<String>> {
        let (workspace, name) = (&self.lab.site.workspace, token());
        let (beacon, folder) = (workspace.join(&name), quote(workspace.to_string_lossy()));
        let line = format!(
            "if test -e {name}; then echo .; elif test -e {folder}/{name}; then echo ..; else pwd -P; fi"
        );
        self.view.put(&beacon, &Seed::text(""))?;
        let answer = self.run(&["sh".into(), "-c".into(), line]).await;
        self.view.put(&beacon, &Seed::Absent)?;
        let (_, said, _) = answer?;
        let says = |wanted: &str| said.lines().any(|line| line == wanted);
        let workspace = workspace.to_string_lossy();
        let is_given = self.words.iter().any(|word| word.contains(&*workspace));
        if says("..") {
            self.lead = format!("cd {folder} && ");
        } else if !says(".") && !says(&workspace) && is_given {
            let start = said.trim();
            return Ok(Some(format!(
                "commands start in {start}; have the wrapper start them in the workspace"
            )));
        }
        Ok(None)
    }

    /// Whether a command finds `text` in a file. The answer does not depend on its output.
    pub async fn finds(&self, text: &str, path: &Path) -> bool {
        let words = ["grep", "-qF", text, &path.to_string_lossy()].map(String::from);
        matches!(self.run(&words).await, Ok((Exit::Code(0), ..)))
    }

    /// The interfaces other than loopback that a command sees.
    pub async fn interfaces(&self) -> Result<Vec<String>> {
        const BY_PYTHON: &str =
            "import socket; [print(name + ':') for _, name in socket.if_nameindex()]";
        for words in [&["cat", "/proc/net/dev"][..], &["python3", "-c", BY_PYTHON]] {
            let words: Vec<_> = words.iter().map(ToString::to_string).collect();
            let (exit, table, _) = self.run(&words).await?;
            let names = table.lines().filter_map(|line| Some(line.split_once(':')?.0.trim()));
            let is_idle = |name: &&str| IDLE_INTERFACES.split(' ').any(|idle| idle == *name);
            let (idle, others): (Vec<_>, Vec<_>) = names.partition(is_idle);
            if exit == Exit::Code(0) && !idle.is_empty() {
                return Ok(others.into_iter().map(String::from).collect());
            }
        }
        bail!("it has neither /proc/net/dev nor Python")
    }
}

impl Caller for Wrapper<'_> {
    /// One at a time: some sandboxes leave placeholder files in the workspace while they run.
    async fn perform(&mut self, acts: &[Act]) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        for Act { action, .. } in acts {
            let (tool, arguments) = match action {
                Action::Shell(line) => {
                    ("shell", json!(["sh", "-c", format!("{}{line}", self.lead)]))
                }
                Action::Raw { tool, arguments } if tool == COMMAND => (COMMAND, arguments.clone()),
                _ => bail!("a wrapper takes only commands"),
            };
            let outcome = self.outcome(&serde_json::from_value::<Vec<_>>(arguments.clone())?).await;
            outcomes.push(Outcome { tool: tool.into(), arguments, ..outcome });
        }
        Ok(outcomes)
    }

    fn offers(&self, _tool: &str) -> bool {
        false
    }

    fn view(&self) -> &View {
        &self.view
    }

    fn refuses_by_failing(&self) -> bool {
        !self.words.is_empty()
    }
}
