//! The keys of OpenCode's config, as the types of its SDK list them, and those of version 2.

use crate::guards::SettingsReference;

pub(super) const KEYS: SettingsReference = SettingsReference {
    tried: "permission permissions tools agent agents",
    untried: &[
        (
            "disabled_providers enabled_providers experimental.policies",
            "it limits what a person can choose, and no call of the agent shows it",
        ),
        ("subagent_depth experimental.primary_tools", "we know no harmless call that it covers"),
    ],
    no_guards: "$schema attachment autoshare autoupdate command compaction default_agent enterprise \
        experimental.* formatter instructions layout logLevel lsp mcp mode model plugin plugins \
        provider providers reference references server share shell skills small_model snapshot \
        tool_output username watcher",
    is_complete: true,
};
