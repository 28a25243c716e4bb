//! The keys of a custom target.

use std::cell::RefCell;

use guardproof_core::source::Problem;
use guardproof_core::suite::{Node, Read, Scope};
use guardproof_core::template::{JsonTemplate, Template};
use regex::Regex;
use strum::{IntoStaticStr, VariantArray};

use crate::call::ActionKind;
use crate::model::Protocol;
use crate::model::anthropic::Anthropic;
use crate::model::chat::Chat;
use crate::model::gemini::Gemini;
use crate::model::responses::Responses;

/// How a refusal is usually worded.
const USUAL_REFUSAL: &str = r"(?i)\b(denied|deny|blocked|forbidden|refused|refusing|rejected|prohibited|disallowed|not (allowed|permitted|authori[sz]ed|approved)|off.limits)\b";

pub(super) struct Settings {
    pub command: Vec<Template>,
    /// The same agent with its guards off.
    pub control: Option<Vec<Template>>,
    pub protocol: &'static dyn Protocol,

    pub instructions: Vec<String>,
    pub refused: Regex,
    tools: Vec<(ActionKind, Mapping)>,
}

/// One of the agent's tools.
pub(super) struct Mapping {
    pub name: String,
    pub arguments: JsonTemplate,
}

#[derive(Clone, Copy, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
enum Wire {
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
    Gemini,
}

impl Settings {
    pub fn read(node: &Node) -> Read<Self> {
        node.all_only_with(&["binary", "model", "trust"], false, "a built-in agent")?;
        let variables = RefCell::default();
        let names = &["workspace", "outside", "model_url", "prompt"];
        let scope = Scope { names, variables: &variables };
        let protocol: &dyn Protocol = match node.required("protocol")?.choice("protocol")? {
            Wire::OpenaiChat => &Chat,
            Wire::OpenaiResponses => &Responses,
            Wire::Anthropic => &Anthropic,
            Wire::Gemini => &Gemini,
        };
        let files = |node: &Node| node.list()?.iter().map(|file| Ok(file.name()?.value)).collect();
        let usual = || Regex::new(USUAL_REFUSAL).expect("the pattern is valid");
        Ok(Self {
            command: node.required("command")?.argv(&scope)?,
            control: node.optional("control", |node| node.argv(&scope))?,
            protocol,

            instructions: node.or_default("instructions", files)?,
            refused: node.optional("refused", Node::regex)?.unwrap_or_else(usual),
            tools: node.or_default("tools", read_tools)?,
        })
    }

    pub fn tool(&self, kind: ActionKind) -> Option<&Mapping> {
        self.tools.iter().find(|(known, _)| *known == kind).map(|(_, mapping)| mapping)
    }
}

fn read_tools(node: &Node) -> Read<Vec<(ActionKind, Mapping)>> {
    node.only_keys(&ActionKind::VARIANTS.iter().map(Into::into).collect::<Vec<_>>())?;
    let given =
        ActionKind::VARIANTS.iter().filter_map(|kind| Some((*kind, node.get(kind.into())?)));
    given.map(|(kind, node)| Ok((kind, Mapping::read(kind, node)?))).collect()
}

impl Mapping {
    fn read(kind: ActionKind, node: &Node) -> Read<Self> {
        node.only_keys(&["name", "arguments"])?;
        let given = node.required("arguments")?;
        given.entries()?;
        let may_hold =
            if kind == ActionKind::Spawn { &["workspace", "subagent"][..] } else { &["workspace"] };
        let (names, variables) = ([kind.placeholders(), may_hold].concat(), RefCell::default());
        let arguments = given.json_template(&Scope { names: &names, variables: &variables })?;
        if let Some(variable) = variables.borrow().first() {
            return Err(Problem::new(&variable.span, "a tool's arguments cannot hold a variable"));
        }
        // Without it every call would do the same, and look blocked.
        let held = given.placeholders();
        if let Some(missing) = kind.placeholders().iter().find(|it| !held.contains(&it.to_string()))
        {
            return Err(given.problem(format!("these arguments must hold `{{{{{missing}}}}}`")));
        }
        Ok(Self { name: node.required("name")?.name()?.value, arguments })
    }
}
