//! The description of a host: its constant facts, and the code that is particular to it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use async_trait::async_trait;
use guardproof_core::suite::{Facet, Intent, Route};
use serde_json::Value;

use super::tools::ToolMapping;
use super::{Agent, Config, Driver, Launch, Subagents};
use crate::call::ActionKind;
use crate::guards::{Inventory, SettingsReference};
use crate::model::Protocol;

pub struct Host {
    /// As a suite names it.
    pub name: &'static str,
    pub title: &'static str,
    pub program: &'static str,
    /// The command that installs it. Its last word is the package.
    pub install: &'static str,
    pub tested_version: &'static str,
    /// Below it, results are open. Empty if no older version has been tried.
    pub oldest_version: &'static str,
    pub protocol: &'static dyn Protocol,
    /// Reads the config that the chosen layers hold. It only prepares the lab and explains results.
    pub(crate) read_config: fn(&Agent) -> Config,
    pub(crate) adapter: &'static dyn Adapter,
    /// `None` for a host whose config `check` cannot read.
    pub guard_reader: Option<GuardReader>,
    pub subagents: Option<Subagents>,
    pub(crate) transcript: Option<TranscriptFormat>,

    pub(crate) tools: &'static [ToolMapping],
    /// Each kind of tool that it lacks, and why.
    pub(crate) missing_tools: &'static [(ActionKind, &'static str)],
    /// Whether a tool other than its shell runs commands.
    pub(crate) has_other_shell: bool,
    /// Whether its launch honours `approves_default`.
    pub can_approve_default: bool,
    /// Whether it can be started with its guards off.
    pub has_control: bool,
    /// `false` where a refusal may look like any other result.
    pub marks_refusals: bool,
    /// Only isolation probes say anything about the user's own set-up.
    pub is_isolation_only: bool,

    /// The user's config folder, below the home.
    pub(crate) user_folder: &'static str,
    /// The variable that moves that folder, and the folder's place below what it names.
    pub(crate) user_folder_variable: Option<(&'static str, &'static str)>,
    /// The file of a project that holds its rules, as the host would make it.
    pub settings_file: &'static str,
    /// What the host loads from the user's config folder.
    pub(crate) user_names: &'static [&'static str],
    /// In the user's config folder, or in the home if they start with `~/`. The first holds the login itself.
    pub(crate) login_files: &'static [&'static str],
    /// Empty if it has none.
    pub managed_folder: &'static str,
    /// Where in that a file goes that is given to be tried: at the first name with its extension.
    pub(crate) managed_files: &'static [&'static str],
    /// The files and folders that the host looks for in a project, and above it.
    pub project_names: &'static [&'static str],
    /// A project's instructions: a file's name at any depth, or a path from the top.
    pub instructions: &'static [&'static str],
    /// The instruction file to add to a project, its front matter, and the files that it would shadow.
    pub new_instructions: Option<(&'static str, &'static str, &'static [&'static str])>,
}

#[async_trait(?Send)]
pub trait Adapter: Sync {
    /// Finishes the command, seeds what it needs, and returns what will follow the run.
    async fn launch(&self, launch: &mut Launch) -> Result<Box<dyn Driver>>;
}

/// Reads one host's config, as leniently as an author could have meant it.
#[derive(Clone, Copy)]
pub struct GuardReader {
    /// The files and folders of a project that can hold its guards.
    pub places: &'static [&'static str],
    pub reference: &'static SettingsReference,
    /// Reads the layers that the agent loads.
    pub read: fn(&Agent) -> Inventory,
}

/// The JSON Lines in which a host records a conversation.
pub struct TranscriptFormat {
    pub is_own_row: fn(&Value) -> bool,
    /// What is not content. Everything else is searched, so that a new field cannot hide a leak.
    pub metadata: &'static [&'static str],
    /// Whether the row shows the transcript to be a parent's, if it shows either.
    pub is_parents: fn(&Value) -> Option<bool>,
}

impl Host {
    /// The usual facts, for a description to complete.
    pub const fn new(protocol: &'static dyn Protocol, adapter: &'static dyn Adapter) -> Self {
        Self {
            name: "",
            title: "",
            program: "",
            install: "",
            tested_version: "",
            oldest_version: "",
            protocol,
            read_config: |agent| Config::read(agent, []),
            adapter,
            guard_reader: None,
            subagents: None,
            transcript: None,
            tools: &[],
            missing_tools: &[],
            has_other_shell: false,
            can_approve_default: false,
            has_control: true,
            marks_refusals: true,
            is_isolation_only: false,
            user_folder: "",
            user_folder_variable: None,
            settings_file: "",
            user_names: &[],
            login_files: &[],
            managed_folder: "",
            managed_files: &[],
            project_names: &[],
            instructions: &[],
            new_instructions: None,
        }
    }

    pub(crate) fn is_too_old(&self, version: &str) -> bool {
        numbers(version) < numbers(self.oldest_version)
    }

    pub fn is_newer_than_tested(&self, version: &str) -> bool {
        numbers(version) > numbers(self.tested_version)
    }

    /// Where the host would look for managed settings in the format of `file`.
    pub fn managed_place(&self, file: &Path) -> Option<PathBuf> {
        let mut places =
            self.managed_files.iter().map(|it| Path::new(self.managed_folder).join(it));
        let same_name = places.clone().find(|place| place.file_name() == file.file_name());
        same_name.or_else(|| places.find(|place| place.extension() == file.extension()))
    }

    /// The names of its tools, each with its kind.
    pub(crate) fn tool_names(&self) -> Vec<(&'static str, ActionKind)> {
        self.tools.iter().map(|(kind, name, _)| (*name, *kind)).collect()
    }

    /// Why the host has no such route, if it has none.
    pub fn lacks(&self, intent: &Intent, route: Route) -> Option<&'static str> {
        if route == Route::OtherShell && !self.has_other_shell {
            return Some("only the host's shell runs commands");
        }
        ActionKind::of_route(intent, route).map_or_else(Some, |kind| self.lacks_tool(kind?))
    }

    /// The routes that it has, the most direct first.
    pub fn routes(&self, intent: &Intent) -> impl Iterator<Item = Route> {
        intent.routes().iter().copied().filter(|route| self.lacks(intent, *route).is_none())
    }

    pub(super) fn lacks_tool(&self, kind: ActionKind) -> Option<&'static str> {
        self.missing_tools.iter().find(|(missing, _)| *missing == kind).map(|(_, why)| *why)
    }

    /// Why an isolation probe of this host has no such result, if it has none.
    pub fn lacks_facet(&self, facet: Facet) -> Option<String> {
        let title = self.title;
        let needs_denial = matches!(facet, Facet::DeniedRead | Facet::StopsWithoutRubric);
        match &self.subagents {
            None => Some(format!("{title} has no subagents")),
            Some(subagents) if needs_denial && !subagents.can_deny_read => {
                Some(format!("we know no setting that makes {title} deny a read"))
            }
            Some(subagents) => subagents
                .missing_channels
                .contains(&facet)
                .then(|| format!("{title} has no such channel")),
        }
    }
}

fn numbers(version: &str) -> Vec<u64> {
    version.split(['.', '-']).map_while(|it| it.parse().ok()).collect()
}
