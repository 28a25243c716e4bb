//! The keys of Copilot CLI's settings and hook files, as `copilot help config` lists them.

use crate::guards::SettingsReference;

pub(super) const KEYS: SettingsReference = SettingsReference {
    tried: "deniedUrls hooks",
    untried: &[
        (
            "sandbox",
            "Copilot CLI's sandbox needs a network of its own, which cannot be made in the lab",
        ),
        (
            "permissions.disableBypassPermissionsMode",
            "it limits what a person can choose, and no call of the agent shows it",
        ),
        (
            "permissions.deny permissions.ask disabledMcpServers disabledSkills",
            "we know no harmless call that it covers",
        ),
    ],
    no_guards: "allowedUrls autoTier autoUpdate banner bannerStyle bashEnv beep beepOnSchedule \
        commandHistoryMaxSize compactPaste companyAnnouncements contextTier continueOnAutoMode \
        copyOnSelect customAgents defaultMode defaultPermissionMode disableAllHooks experimental \
        ide includeCoAuthoredBy inlineImageLiveWindow inlineImages keepAlive logLevel memory \
        model mouse notifications powershellFlags proxyKerberosServicePrincipal proxyUrl \
        renderMarkdown respectGitignore screenReader scrollbar showTipsOnStartup statusLine \
        stayInAutopilot stream streamerMode subagents tabs terminalNotifications \
        terminalProgress theme trustedFolders updateTerminalTitle version",
    is_complete: false,
};
