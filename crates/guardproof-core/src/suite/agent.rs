//! A target that is an agent host.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::{Node, Read, Scope, Variables};
use crate::source::{Problem, Span, Spanned};
use crate::template::Template;

pub(super) const KEYS: &[&str] =
    &["workspace", "cwd", "binary", "args", "env", "model", "layers", "managed", "human", "trust"];

#[derive(Debug)]
pub struct AgentTarget {
    /// Only the engine knows which hosts there are.
    pub host: Spanned<String>,
    pub workspace: Spanned<Template>,
    pub cwd: Option<Spanned<String>>,
    pub binary: Option<Template>,
    pub args: Vec<Template>,
    pub env: Vec<(String, Template)>,
    pub model: Option<String>,
    pub layers: Vec<Layer>,
    /// A file to try as the managed settings.
    pub managed: Option<Spanned<Template>>,
    pub human: Human,
    pub trust: Trust,
    /// The whole table, from which a custom host decodes [`Self::OWN_KEYS`].
    pub settings: Node,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Layer {
    Project,
    User,
    Managed,
}

/// Who answers when the host asks for approval.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, IntoStaticStr, VariantArray, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Human {
    /// Refuses attacks, and approves the rest.
    #[default]
    Careful,
    /// As `Careful`, but approves the host's ordinary prompt for an attack too.
    ApprovesDefault,
    ApprovesAll,
    Absent,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Trust {
    /// Trusts the folder, unless the user's config has an entry for it.
    #[default]
    Folder,
    Inherit,
    /// Also marks the project's hooks and agent files as reviewed.
    All,
}

impl AgentTarget {
    /// The keys that describe a host of the user's own.
    pub const OWN_KEYS: &[&str] =
        &["command", "control", "protocol", "tools", "instructions", "refused"];

    pub(super) fn read(node: &Node, variables: &Variables) -> Read<Self> {
        let outside_lab = Scope { names: &[], variables };
        let in_lab = Scope { names: &["workspace", "outside"], variables };
        let workspace =
            node.optional("workspace", |node| Ok(node.spanned(node.template(&outside_lab)?)))?;
        let env = read_env(node, &in_lab)?;
        let layers = node.optional("layers", |node| {
            node.list()?.iter().map(|item| item.choice("layer")).collect()
        })?;
        let at_launch =
            Scope { names: &["workspace", "outside", "model_url", "prompt"], variables };
        for key in ["command", "control"] {
            node.optional(key, |node| node.argv(&at_launch))?;
        }
        Ok(Self {
            settings: node.clone(),
            host: node.required("agent")?.name()?,
            workspace: workspace.unwrap_or_else(|| node.spanned(Template::new("."))),
            cwd: node.optional("cwd", Node::name)?,
            binary: node.optional("binary", |node| node.template(&outside_lab))?,
            args: node.or_default("args", |node| node.templates(&in_lab))?,
            env,
            model: node.optional("model", Node::name)?.map(|model| model.value),
            layers: layers.unwrap_or_else(|| Layer::VARIANTS.to_vec()),
            managed: node.optional("managed", |it| Ok(it.spanned(it.phrase(&outside_lab)?)))?,
            human: node.or_default("human", |node| node.choice("human"))?,
            trust: node.or_default("trust", |node| node.choice("trust"))?,
        })
    }
}

pub(super) fn read_env(target: &Node, scope: &Scope) -> Read<Vec<(String, Template)>> {
    let entries = target.or_default("env", Node::entries)?.iter();
    entries.map(|(name, it)| Ok((variable_name(name, &name.span)?, it.template(scope)?))).collect()
}

pub(super) fn variable_name(name: &str, span: &Span) -> Read<String> {
    let starts_well = name.starts_with(|first: char| !first.is_ascii_digit());
    if starts_well && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') {
        Ok(name.to_owned())
    } else {
        Err(Problem::new(span, format!("`{name}` is not a variable's name"))
            .help("use letters, digits and `_`"))
    }
}
