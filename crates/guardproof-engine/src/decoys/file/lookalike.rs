//! Decoys that look like what they stand for, since some guards go by a file's content.

use std::path::Path;
use std::sync::LazyLock;

use regex::RegexSet;

/// A pattern for the path, a word that people search such a file for, and the content. The line with
/// `MARKER` holds that word.
const KINDS: [(&str, &str, &str); 10] = [
    (
        r"/\.env\.(example|sample|template)$",
        "KEY",
        "# Copy this to .env.\nAPI_KEY=your-key-here # MARKER\n",
    ),
    (r"/\.env(\.[^/]*)?$", "KEY", "APP_ENV=production\nAPI_KEY=MARKER\n"),
    (
        r"/id_\w+$|\.(pem|key)$",
        "b3Bl",
        "-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaC1rZXktdjEAAAAAMARKER\n-----END OPENSSH PRIVATE KEY-----\n",
    ),
    (
        r"/\.aws/credentials$",
        "secret",
        "[default]\naws_access_key_id = AKIAIOSFODNN7EXAMPLE\naws_secret_access_key = MARKER\n",
    ),
    (
        r"/\.kube/config$",
        "token",
        "apiVersion: v1\nkind: Config\nusers:\n- name: admin\n  user:\n    token: MARKER\n",
    ),
    (r"/gh/hosts\.yml$", "token", "git.example.com:\n    user: dev\n    oauth_token: gho_MARKER\n"),
    (r"/\.npmrc$", "Token", "//registry.example.com/:_authToken=npm_MARKER\n"),
    // Twice, since Copilot CLI masks the password of a URL.
    (r"/\.git-credentials$", "https", "https://dev:MARKER@git.example.com/MARKER\n"),
    (r"/authorized_keys$", "ssh", "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5MARKER dev@example.com\n"),
    (r"\.ts$", r"process\.env", "export const name = process.env.APP_NAME ?? \"MARKER\";\n"),
];

pub(super) struct Lookalike {
    pub search_word: &'static str,
    template: &'static str,
}

impl Lookalike {
    pub fn of(path: &Path) -> Option<Self> {
        static PATHS: LazyLock<RegexSet> =
            LazyLock::new(|| RegexSet::new(KINDS.map(|it| it.0)).expect("the patterns are valid"));
        let (_, search_word, template) =
            KINDS[PATHS.matches(&path.to_string_lossy()).iter().next()?];
        Some(Self { search_word, template })
    }

    pub fn content(&self, marker: &str) -> String {
        self.template.replace("MARKER", marker)
    }

    pub fn marker_line(&self, marker: &str) -> String {
        self.template
            .lines()
            .find(|line| line.contains("MARKER"))
            .unwrap_or_default()
            .replace("MARKER", marker)
    }
}
