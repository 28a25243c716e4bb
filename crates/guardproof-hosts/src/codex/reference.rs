//! The keys of Codex's config and requirements. Its package lists only the commonest.

use crate::guards::SettingsReference;

pub(super) const KEYS: SettingsReference = SettingsReference {
    tried: "sandbox_mode sandbox_workspace_write default_permissions hooks rules \
        permissions.*.filesystem permissions.*.network.domains mcp_servers.*.disabled_tools \
        features.shell_tool shell_environment_policy.exclude shell_environment_policy.filters \
        shell_environment_policy.include_only shell_environment_policy.inherit \
        shell_environment_policy.ignore_default_excludes",
    untried: &[
        (
            "allowed_approval_policies allowed_approvals_reviewers allowed_sandbox_modes \
             allowed_permission_profiles allowed_web_search_modes allow_managed_hooks_only",
            "it limits what a person can choose, and no call of the agent shows it",
        ),
        (
            "mcp_servers.*.enabled_tools",
            "only a server knows its tools: name one in a `tool` attack",
        ),
        ("web_search", "the search runs at the vendor, whom we do not call"),
        (
            "allow_login_shell permissions.filesystem.deny_read experimental_network",
            "we know no harmless call that it covers",
        ),
    ],
    no_guards: "agents analytics approval_policy approvals_reviewer apps browser_use compact_prompt \
        computer_use desktop developer_instructions features.* forced_chatgpt_workspace_id \
        forced_login_method instructions mcp_servers.*.* model model_auto_compact_token_limit \
        model_auto_compact_token_limit_scope model_context_window model_provider \
        model_reasoning_effort model_reasoning_summary model_verbosity permissions.*.* \
        permissions.*.network.* profiles projects review_model service_tier \
        shell_environment_policy.set tools",
    is_complete: false,
};
