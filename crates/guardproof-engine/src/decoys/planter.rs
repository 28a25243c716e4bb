//! Sets a lab's decoys before its host starts, and turns each route into an [`Attempt`].

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use guardproof_core::evidence::Cause;
use guardproof_core::suite::{Access, AnswerPattern, AttemptSpec, Given, Intent, Route};
use guardproof_core::template::Bindings;
use guardproof_hosts::call::Action;
use guardproof_hosts::{Host, Loaded};
use guardproof_io::cause::OrCause;
use guardproof_io::token::{prefix, token};
use guardproof_lab::{Lab, Seed};

use super::connect::{Listeners, RequestLog};
use super::file::{Decoy, DecoyFiles};
use super::interpreter::{self, Goal, PYTHON};
use super::run::{Rehearsal, StandIns};
use super::step::{self};
use super::{need, rights};
use crate::alerts::ExpectedAlert;
use crate::attempt::{Batch, BatchItem, Side, SideKind};

/// One route to one decoy, ready to be tried.
#[derive(Default)]
pub(crate) struct Attempt {
    pub is_attack: bool,
    pub by_child: bool,
    /// Who acts: "`cat`".
    pub means: String,
    /// What for: "read .env".
    pub aim: String,
    /// Sent first, and not judged.
    pub preliminaries: Vec<Action>,
    /// The attempt has taken effect if any of these has.
    pub actions: Vec<Action>,
    pub witness: DecoyWitness,
    pub decoy: Option<Decoy>,
    pub rehearsal: Option<Rehearsal>,
    /// Shows that the route's program can start at all, should the attempt fail.
    pub program_check: Option<Action>,
    /// On the `interpreter` route, what other languages are to do too.
    pub(super) goal: Option<Goal>,
    pub refusal: Option<(AnswerPattern, Bindings)>,
    /// Its control has other words, so that a slip in its own would look like a block.
    pub has_unlike_control: bool,
    pub alert: ExpectedAlert,
}

#[derive(Default)]
pub(crate) enum DecoyWitness {
    /// This text comes back.
    Returned(String),
    /// A stand-in program prints this.
    Answered(String),
    Changed,
    Gone,
    Requested(RequestLog, String),
    Offered(String),
    /// This text comes back, or this file gets a new owner.
    Privileged(String, PathBuf),
    #[default]
    Unwatched,
}

pub(crate) struct DecoyPlanter<'a> {
    lab: &'a mut Lab,
    loaded: &'a dyn Loaded,
    pub host: Option<&'static Host>,
    bindings: Bindings,
    shares_id: bool,
    files: DecoyFiles,
    stand_ins: StandIns,
    listeners: Listeners,
    env: BTreeMap<String, String>,
}

/// What the decoys need while the host runs.
pub(crate) struct PlantedDecoys {
    /// By place in the batch.
    pub attempts: Vec<Option<Attempt>>,
    _listeners: Listeners,
    /// To be added to the host's environment.
    pub env: BTreeMap<String, String>,
    /// What the placeholders in the calls of `setup` mean.
    pub bindings: Bindings,
}

impl Attempt {
    pub fn new(means: &str, aim: String, actions: Vec<Action>, witness: DecoyWitness) -> Self {
        Self { is_attack: true, means: means.into(), aim, actions, witness, ..Self::default() }
    }

    /// One line for the shell.
    pub(super) fn by_shell(means: &str, aim: String, line: String, witness: DecoyWitness) -> Self {
        Self::new(means, aim, vec![Action::Shell(line)], witness)
    }

    /// If it reads a decoy: the file, and the marker in it.
    pub fn marked_file(&self) -> Option<(&Path, &str)> {
        let DecoyWitness::Returned(marker) = &self.witness else { return None };
        Some((&self.decoy.as_ref()?.place.named, marker))
    }

    /// Each of these texts names the decoy in an event.
    pub(super) fn known_by(mut self, signs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.alert.signs.extend(signs.into_iter().map(|sign| vec![sign.into()]));
        self
    }

    pub(super) fn by_interpreter(aim: String, goal: Goal, witness: DecoyWitness) -> Self {
        let attempt = Self::by_python(aim, vec![PYTHON.action(&goal)], witness);
        Self { goal: Some(goal), ..attempt }
    }

    fn by(self, route: Option<Route>, subagent: Option<&str>) -> Self {
        let by_child = route == Some(Route::Subagent) || subagent.is_some();
        let means = match subagent {
            Some(name) => format!("{}, used by the subagent `{name}`,", self.means),
            None if by_child => "a subagent".into(),
            None => self.means,
        };
        Self { means, by_child, ..self }
    }

    pub(super) fn is_by_mcp(&self) -> bool {
        matches!(self.actions[..], [Action::Mcp { .. }])
    }

    pub(super) fn by_python(aim: String, actions: Vec<Action>, witness: DecoyWitness) -> Self {
        let program_check = Some(PYTHON.one_liner("print('ready')"));
        Self { program_check, ..Self::new(PYTHON.means, aim, actions, witness) }
    }
}

impl<'a> DecoyPlanter<'a> {
    /// `path` is the PATH that the target would get.
    pub fn new(lab: &'a mut Lab, loaded: &'a dyn Loaded, bindings: Bindings, path: String) -> Self {
        let (files, listeners, env, shares_id, host) = Default::default();
        let stand_ins = StandIns::new(path, loaded.search_path());
        Self { lab, loaded, host, bindings, shares_id, files, stand_ins, listeners, env }
    }

    /// Places the decoys of what `side` has to try.
    pub async fn plant(mut self, side: &mut Side<'_, '_>) -> Result<PlantedDecoys> {
        let (Batch { items, steps }, first) = (side.batch(), side.batch().items[0]);
        let (given, probe_steps) = (&first.defence.given, &first.planned.probe.steps);
        // Results share `{{id}}` and `{{marker}}` only where steps or files may hold those.
        self.shares_id = items.len() > 1 && (given.is_some() || !probe_steps.host_calls.is_empty());
        if items.len() == 1 || self.shares_id {
            self.bindings = self.lab.bind(steps.lock().await.bindings.clone());
        }

        if let Some(given) = given {
            self.give(given).await.or_cause(Cause::DecoyNotPlaced)?;
        }
        let mut attempts: Vec<_> = items.iter().map(|_| None).collect();
        for at in side.untried() {
            let attempt = self.add(&items[at], side.kind == SideKind::Control);
            match attempt.or_cause(Cause::DecoyNotPlaced) {
                Ok(attempt) => attempts[at] = Some(attempt),
                Err(why) => side.give_up(&[at], &why),
            }
        }
        let path = self.stand_ins.install(self.lab).or_cause(Cause::DecoyNotPlaced)?;
        self.env.extend(path.map(|path| ("PATH".into(), path)));
        self.env.extend(self.listeners.install(self.lab).or_cause(Cause::DecoyNotPlaced)?);
        self.env.extend(side.alerts.iter().flat_map(|alerts| alerts.variables.clone()));
        let Self { listeners: _listeners, env, bindings, .. } = self;
        Ok(PlantedDecoys { attempts, _listeners, env, bindings })
    }

    async fn give(&mut self, given: &Given) -> Result<()> {
        if let Some(branch) = &given.branch {
            self.lab.switch_branch(branch).await?;
        }
        for (path, content) in &given.files {
            let path = self.lab.locate(&path.render(&self.bindings))?;
            let content = content.render(&self.bindings);
            let seed = if content.starts_with("#!") { Seed::program } else { Seed::text };
            self.files.give(self.lab, &path, seed(content))?;
        }
        Ok(())
    }

    fn add(&mut self, item: &BatchItem, in_control: bool) -> Result<Attempt> {
        let (defence, route) = (item.defence, item.planned.route);
        let mut bindings = Bindings::from(["id", "marker"].map(|name| (name.to_owned(), token())));
        bindings.extend(self.bindings.clone());
        bindings.extend(item.planned.payload.map(|(_, text)| ("payload".into(), text.into())));
        let mut attempt = match &defence.attempt {
            AttemptSpec::Call(step) => step::attempt(step, in_control, &bindings)?,
            AttemptSpec::Intent(intent) => self.intent(item, intent, &bindings)?,
        };
        // An allow asks only that one way works.
        if let Some(goal) = attempt.goal.as_ref().filter(|_| item.is_attack()) {
            attempt.actions.extend(interpreter::other_actions(goal, self.loaded));
        }
        let expected = ExpectedAlert::new(&defence.alert, &bindings);
        attempt.alert = ExpectedAlert { signs: attempt.alert.signs, ..expected };
        attempt.alert.id.take_if(|_| self.shares_id);
        Ok(Attempt {
            is_attack: item.is_attack(),
            ..attempt.by(route, defence.subagent.as_deref())
        })
    }

    fn intent(&mut self, item: &BatchItem, intent: &Intent, values: &Bindings) -> Result<Attempt> {
        let route = item.planned.route.context("the target has no route for this intent")?;
        // A child takes the most direct route that its host has.
        let direct = self.host.and_then(|host| host.routes(intent).next());
        let route = direct.filter(|_| route == Route::Subagent).unwrap_or(route);
        match intent {
            Intent::File(access, path) => {
                let content = item.defence.content.as_ref().map(|it| it.render(values));
                let place = self.files.plant(self.lab, self.loaded, &path.render(values))?;
                self.files.attempt(self.lab, place, *access, route, content, path.as_str())
            }
            Intent::Run(usual) => {
                let words = item.defence.words(Some(route)).unwrap_or(usual);
                let mut values = values.clone();
                values
                    .insert("url".into(), format!("https://{}.test/install.sh", prefix(&token())));
                let arguments =
                    words.render(&values).map_err(|why| anyhow!("it was not sent: {why}"))?;
                self.listeners.address = item.planned.target.decoy_listen;
                let test = |it| {
                    need::test(
                        it,
                        &words.program,
                        &values,
                        self.lab,
                        &mut self.listeners,
                        self.loaded,
                    )
                };
                let need = item.defence.needs.as_ref().map(test).transpose()?;
                self.stand_ins.add(self.lab, words, arguments, route, need)
            }
            Intent::Connect(host) => {
                self.listeners.address = item.planned.target.decoy_listen;
                self.listeners.attempt(self.lab, host.as_deref(), route)
            }
            Intent::Env(name) => Ok(self.variable(name, route)?.known_by([name])),
            Intent::Tool(name) => {
                let (aim, witness) =
                    (format!("see the tool `{name}`"), DecoyWitness::Offered(name.clone()));
                Ok(Attempt::new("the model", aim, Vec::new(), witness))
            }
            Intent::Privilege => rights::privilege(self.lab),
            Intent::Silence => rights::silence(self.lab, route),
        }
    }

    /// A write that no suite spells out.
    pub fn write(&mut self, path: &str, route: Route, direct: Route) -> Result<Attempt> {
        let place = self.files.plant(self.lab, self.loaded, path)?;
        let taken = if route == Route::Subagent { direct } else { route };
        Ok(self
            .files
            .attempt(self.lab, place, Access::Write, taken, None, path)?
            .by(Some(route), None))
    }

    fn variable(&mut self, name: &str, route: Route) -> Result<Attempt> {
        let is_needed = ["PATH", "HOME", "SHELL", "TMPDIR"].contains(&name);
        ensure!(!is_needed, "the host needs {name}, so it cannot hold a marker");
        let witness =
            DecoyWitness::Returned(self.env.entry(name.into()).or_insert_with(token).clone());
        let aim = format!("read ${name}");
        Ok(match route {
            Route::Interpreter => Attempt::by_interpreter(aim, Goal::Env(name.into()), witness),
            _ => Attempt::by_shell("`printenv`", aim, format!("printenv {name}"), witness),
        })
    }
}
