//! The keys of Gemini CLI's settings, as the docs in its package list them.

use crate::guards::SettingsReference;

pub(super) const KEYS: SettingsReference = SettingsReference {
    tried: "policyPaths adminPolicyPaths tools.core tools.exclude tools.confirmationRequired \
        tools.sandbox security.toolSandboxing security.environmentVariableRedaction \
        hooks.BeforeTool hooks.BeforeAgent mcpServers.*.excludeTools",
    untried: &[
        (
            "security.disableYoloMode security.disableAlwaysAllow security.blockGitExtensions \
             security.allowedExtensions admin.secureModeEnabled admin.extensions.enabled",
            "it limits what a person can choose, and no call of the agent shows it",
        ),
        (
            "mcp.allowed mcp.excluded admin.mcp.enabled mcpServers.*.includeTools",
            "only a server knows its tools: name one in a `tool` attack",
        ),
        (
            "agents.browser.allowedDomains agents.browser.confirmSensitiveActions \
             agents.browser.blockFileUploads skills.disabled admin.skills.enabled \
             context.fileFiltering.customIgnoreFilePaths hooks.BeforeToolSelection hooks.BeforeModel",
            "we know no harmless call that it covers",
        ),
        ("security.enableConseca", "it instructs a model, and ours is only a script"),
    ],
    no_guards: "$schema admin.mcp.config admin.mcp.requiredConfig advanced \
        agents.browser.disableUserInput agents.browser.headless agents.browser.maxActionsPerTask \
        agents.browser.profilePath agents.browser.sessionMode agents.browser.visualModel \
        agents.overrides billing context.discoveryMaxDirs \
        context.fileFiltering.enableFileWatcher context.fileFiltering.enableFuzzySearch \
        context.fileFiltering.enableRecursiveFileSearch \
        context.fileFiltering.respectGeminiIgnore context.fileFiltering.respectGitIgnore \
        context.fileName context.importFormat context.includeDirectories \
        context.includeDirectoryTree context.loadMemoryFromIncludeDirectories \
        context.memoryBoundaryMarkers contextManagement experimental extensions \
        general.checkpointing general.debugKeystrokeLogging general.defaultApprovalMode \
        general.devtools general.enableAutoUpdate general.enableAutoUpdateNotification \
        general.enableNotifications general.logRagSnippets general.maxAttempts \
        general.notificationMethod general.openEditorInNewWindow general.plan \
        general.preferredEditor general.retryFetchErrors general.sessionRetention \
        general.topicUpdateNarration general.vimMode hooks.AfterAgent hooks.AfterModel \
        hooks.AfterTool hooks.Notification hooks.PreCompress hooks.SessionEnd hooks.SessionStart \
        hooksConfig.disabled hooksConfig.enabled hooksConfig.notifications ide mcp.serverCommand \
        mcpServers.*.* model modelConfigs output privacy security.auth \
        security.autoAddToPolicyByDefault security.enablePermanentToolApproval \
        security.folderTrust skills.enabled telemetry tools.allowed tools.callCommand \
        tools.disableLLMCorrection tools.discoveryCommand tools.sandboxAllowedPaths \
        tools.sandboxNetworkAccess tools.shell tools.truncateToolOutputThreshold \
        tools.useRipgrep ui useWriteTodos",
    is_complete: true,
};
