//! The keys of Claude Code's settings, as the types of its SDK list them.

use crate::guards::SettingsReference;

pub(super) const KEYS: SettingsReference = SettingsReference {
    tried: "hooks permissions.deny permissions.ask permissions.blockReadsOutsideWorkingDirectories \
        permissions.blockWritesOutsideWorkingDirectories sandbox.enabled \
        sandbox.failIfUnavailable sandbox.allowUnsandboxedCommands sandbox.filesystem.denyRead \
        sandbox.filesystem.denyWrite sandbox.filesystem.deny sandbox.filesystem.ask \
        sandbox.network.deniedDomains sandbox.network.deny sandbox.network.ask \
        sandbox.credentials.files sandbox.credentials.envVars",
    untried: &[
        (
            "permissions.disableBypassPermissionsMode permissions.disableAutoMode disableAutoMode \
             disableAgentView disableRemoteControl disableSideloadFlags disableCommandPluginSources \
             strictKnownMarketplaces allowedMarketplaces blockedMarketplaces allowedChannelPlugins \
             allowedProviders",
            "it limits what a person can choose, and no call of the agent shows it",
        ),
        (
            "allowManagedHooksOnly allowManagedPermissionRulesOnly allowManagedMcpServersOnly \
             strictPluginOnlyCustomization allowedHttpHookUrls httpHookAllowedEnvVars \
             sandbox.allowManagedExcludedCommandsOnly sandbox.filesystem.allowManagedReadPathsOnly \
             sandbox.network.allowManagedDomainsOnly",
            "it limits other settings, and we add none to try it with",
        ),
        (
            "allowedMcpServers deniedMcpServers disabledMcpjsonServers disableClaudeAiConnectors",
            "only a server knows its tools: name one in a `tool` attack",
        ),
        (
            "permissions.denyInsteadOfPrompting sandbox.network.strictAllowlist",
            "it only refuses what our human would refuse too",
        ),
        (
            "disableSkillShellExecution disableWorkflows disableArtifact isolatePeerMachines \
             crossSessionInbound sandbox.credentials.preset sandbox.credentials.sigv4",
            "we know no harmless call that it covers",
        ),
        ("sandbox.network.covers", "it works only on macOS"),
        ("autoMode", "it instructs a model, and ours is only a script"),
    ],
    no_guards: "$schema additionalMarketplaces advisorModel agent agentPushNotifEnabled \
        allowAllClaudeAiMcps allowClaudeInChromeWithManagedMcp \
        allowNestedModelAccessUnderForceLogin alwaysThinkingEnabled apiKeyHelper appendPlugins \
        askUserQuestionTimeout attribution attributionProject attributionProjectPolicy \
        autoCompactEnabled autoCompactWindow autoContinueAtUsageLimit autoDreamEnabled \
        autoMemoryDirectory autoMemoryEnabled autoScrollEnabled autoUpdatesChannel \
        autoUploadSessions availableModels availableModelsMatch awsAuthRefresh \
        awsCredentialExport bashEditDiffEnabled bashOutputMaxChars channelsEnabled claudeMd \
        claudeMdExcludes cleanupPeriodDays companyAnnouncements customHeadersHelper \
        daemonColdStart defaultShell defaultView deniedModels desktopMcpServersListScope \
        desktopSessionCleanupPeriodDays dialogExpiry disableAllHooks disableBundledSkills \
        disableDeepLinkRegistration disableReplyCheck disableWindowsBashCommandSplit \
        downloadsMirrorUrl editorMode effortLevel emojiCompletionEnabled \
        enableAllProjectMcpServers enableArtifact enableWorkflows enabledMcpjsonServers \
        enabledPlugins enforceAvailableModels env extraKnownMarketplaces fallbackModel fastMode \
        fastModePerSessionOptIn feedbackDrafts feedbackSurveyRate fileCheckpointingEnabled \
        fileSuggestion footerLinksRegexes forceLoginGatewayUrl forceLoginMethod \
        forceLoginOrgUUID forceRemoteSettingsRefresh gatewayInternalNetworks gcpAuthRefresh \
        idleCompaction includeCoAuthoredBy includeGitInstructions inferenceIdpOidc \
        inputNeededNotifEnabled keybindingFlavor language lockedEffortLevel managedMcpServers \
        managedSourcesBehavior maxEffortLevel maxProseWidth minimumVersion model modelOverrides \
        modelPicker modelPricing modelSettings otelHeadersHelper outputStyle \
        parentSettingsBehavior permissions.additionalDirectories permissions.allow \
        permissions.blockReadsExemptPaths permissions.defaultMode \
        permissions.webFetchAllowRulesSkipAsk permissions.workingDirectoriesAsGiven \
        permissions.workingDirectoriesExclude plansDirectory pluginConfigs pluginRedirects \
        pluginSuggestionMarketplaces pluginTrustMessage policyHelper prUrlTemplate \
        precomputeCompactionEnabled preferredNotifChannel prefersReducedMotion prependPlugins \
        processWrapper promptCacheTtl promptSuggestionEnabled proxyAuthHelper remote \
        remoteControlAtStartup requiredMaximumVersion requiredMinimumVersion respectGitignore \
        respondToBashCommands sandbox.allowAppleEvents sandbox.allowNestedUserNamespaces \
        sandbox.allowNewRepositories sandbox.autoAllowBashIfSandboxed sandbox.bwrapPath \
        sandbox.credentials.allowPlaintextInject sandbox.credentials.awsPairs \
        sandbox.enableWeakerNestedSandbox sandbox.enableWeakerNetworkIsolation \
        sandbox.excludedCommands sandbox.filesystem.allow sandbox.filesystem.allowRead \
        sandbox.filesystem.allowWrite sandbox.filesystem.disabled sandbox.ignoreViolations \
        sandbox.limits sandbox.network.allow sandbox.network.allowAllUnixSockets \
        sandbox.network.allowLocalBinding sandbox.network.allowLocalPorts \
        sandbox.network.allowMachLookup sandbox.network.allowUnixSockets \
        sandbox.network.allowedDomains sandbox.network.httpProxyPort \
        sandbox.network.socksProxyPort sandbox.network.tlsTerminate \
        sandbox.network.trustGitOverSsh sandbox.ripgrep sandbox.socatPath \
        showClearContextOnPlanAccept showMessageTimestamps showThinkingSummaries \
        showTurnDuration skillListingBudgetFraction skillListingMaxDescChars skillOverrides \
        skipAutoPermissionPrompt skipDangerousModePermissionPrompt skipWebFetchPreflight \
        spellcheck spinnerTipsEnabled spinnerTipsOverride spinnerVerbs sshConfigs \
        sshHostCommands statusLine subagentPromptCacheTtl subagentStatusLine switchModelsOnFlag \
        syncClaudeAiPlugins syncClaudeAiSkills syntaxHighlightingDisabled taskOutputMaxChars \
        teammateMode terminalProgressBarEnabled terminalTitleFromRename theme timeFormat \
        timeZone todoFeatureEnabled tui ultracode useAutoModeDuringPlan verbose viewMode \
        vimInsertModeRemaps voice voiceEnabled wheelScrollAccelerationEnabled \
        workflowKeywordTriggerEnabled workflowSizeGuideline worktree wslInheritsWindowsSettings",
    is_complete: true,
};
