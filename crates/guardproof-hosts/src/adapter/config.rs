//! What a target's config files mean for the lab, whatever the host.

use std::path::{Path, PathBuf};

use guardproof_core::json::{entries, text};
use guardproof_core::redact::Secrets;
use guardproof_core::source::{Location, Source};
use guardproof_io::paths;
use guardproof_io::paths::has_extension;
use jsonc_parser::ParseOptions;
use regex::regex;
use serde_json::Value;

use super::programs::{self, ConfigPrograms};
use super::{Agent, glob};
use crate::guards::Setting;

/// The extensions of config files.
pub const SETTINGS: &[&str] = &["json", "jsonc", "toml", "rules", "md"];

#[derive(Debug, Clone, Default)]
pub struct Config {
    /// The files that hold guards, the most specific first.
    pub files: Vec<Source>,
    /// Those that exist and cannot be read, and why.
    pub unreadable: Vec<(PathBuf, String)>,
    pub names: &'static [&'static str],
    /// Folders that the config lets a sandbox write to.
    pub writable: Vec<PathBuf>,
    /// Absolute paths in rules, up to any wildcard. They mean nothing in a copy lab.
    pub absolute_paths: Vec<PathBuf>,
    pub search_path: Vec<PathBuf>,
    /// What it sets for the host's commands.
    pub variables: Vec<(String, String)>,
    /// What must not be in the lab, so that a layer stays unloaded.
    pub hidden: Vec<PathBuf>,
    /// How the names of its MCP servers' tools start.
    pub mcp_prefixes: Vec<String>,
    /// The MCP servers that it has the host start on this machine, each with its tools' prefix.
    pub local_servers: Vec<(String, String)>,
    /// The hosts that it lets a sandbox reach. They may hold wildcards.
    pub allowed_domains: Vec<String>,
    /// The installed plugins that it enables, each with its folder.
    pub plugins: Vec<(String, PathBuf)>,
    /// The variables whose values a sandbox is to replace with others.
    pub masked_variables: Vec<String>,
    pub secrets: Secrets,
    pub programs: ConfigPrograms,
}

impl Config {
    pub fn read(agent: &Agent, files: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut config = Self { names: agent.host.project_names, ..Self::default() };
        for file in files.into_iter().filter(|file| agent.files.is_file(file)) {
            match agent.files.read(&file) {
                Ok(source) => config.files.push(source),
                Err(error) => config.unreadable.push((file, format!("{error:#}"))),
            }
        }
        // Hooks and rules are quoted in results, and some hold a token.
        let secret = regex!(
            r#"(?:(?i:bearer )|(?:KEY|TOKEN|SECRET|PASSWORD|[?&-](?:key|token))=\\?["']?|://[^/:@\s]+:)([\w.~+-]{8,})"#
        );
        for found in config.files.iter().flat_map(|file| secret.captures_iter(&file.text)) {
            config.secrets.add(&found[1]);
        }
        config
    }

    /// The first line that holds `text`, as it is or as a JSON or TOML string would spell it.
    pub fn locate(&self, text: &str) -> Option<Location> {
        let quoted = Value::from(text).to_string();
        [quoted.as_str(), text].into_iter().find_map(|needle| {
            self.files.iter().find(|file| file.text.contains(needle)).map(|file| file.find(needle))
        })
    }

    /// Each file that is JSON or TOML, the most specific first.
    pub fn documents(&self) -> impl Iterator<Item = Setting> {
        self.files.iter().filter_map(|file| Setting::parse(file).ok())
    }

    pub fn values(&self) -> Vec<Value> {
        self.documents().map(|document| document.value).collect()
    }

    /// Each JSON file with its value, for a host that allows comments. The most specific is first.
    pub fn commented(&self) -> impl DoubleEndedIterator<Item = (&Source, Value)> {
        self.files
            .iter()
            .filter_map(|file| Some((file, parse_commented(&file.text).filter(Value::is_object)?)))
    }

    /// [`Self::commented`], with each file laid over the next.
    pub fn merged(&self) -> Value {
        let mut merged = Value::Object(Default::default());
        self.commented().rev().for_each(|(_, above)| lay_over(&mut merged, &above));
        merged
    }

    pub fn has_hooks(&self) -> bool {
        self.programs.has_hooks || !self.plugins.is_empty()
    }

    pub fn is_mcp_tool(&self, name: &str) -> bool {
        self.mcp_prefixes.iter().any(|prefix| name.starts_with(prefix))
    }

    /// Notes a table of MCP servers. `prefix` gives the start of a server's tools from its name.
    pub(crate) fn note_servers(&mut self, servers: &Value, prefix: impl Fn(&str) -> String) {
        let is_local = |(_, server): &(_, &Value)| {
            server.get("command").is_some()
                && server["enabled"] != false
                && server["disabled"] != true
        };
        let named = |(name, _): (&String, _)| {
            (name.clone(), prefix(&regex!(r"[^\w-]").replace_all(name, "_")))
        };
        self.local_servers.extend(entries(servers).filter(is_local).map(named));
    }

    pub fn note_absolute(&mut self, pattern: &str) {
        let path = Path::new(pattern);
        let literal = glob::literal_start(path);
        if path.is_absolute() && literal.parent().is_some() {
            self.absolute_paths.push(literal);
        }
    }

    /// Notes a table of variables that the config sets for the host's commands.
    pub fn note_variables(&mut self, table: &Value) {
        for (name, value) in entries(table) {
            self.secrets.add_if_credential(name, text(value));
            self.variables.push((name.clone(), text(value).into()));
            if name == "PATH" {
                self.search_path.extend(std::env::split_paths(text(value)));
            }
        }
    }
}

impl Loaded for Config {
    fn loads(&self, path: &Path) -> bool {
        let (name, is_script) = (paths::file_name(path), programs::is_script(path));
        let is_named = || self.files.iter().any(|file| file.text.contains(&*name));
        let is_used = self.programs.names(&name);
        // A host keeps whole worktrees below its config folder.
        let mut own_parts = path.iter().rev().take_while(|part| *part != "worktrees");
        let in_config = own_parts.any(|part| self.names.iter().any(|name| part == *name));
        // Hosts and hooks run git, which needs its own files whole.
        path.iter().any(|part| part == ".git")
            || in_config && (is_script || has_extension(path, SETTINGS))
            || is_script && (is_named() || is_used)
// A hook may read its list of protected paths from here.
|| (in_config || is_used) && programs::is_plain_data(path)
    }

    fn mentions(&self, program: &str) -> bool {
        // A hook's own interpreter counts too, which costs only a few more calls.
        let words =
            |text| str::split(text, |letter: char| !letter.is_alphanumeric() && letter != '_');
        self.files.iter().any(|file| words(&file.text).any(|word| word == program))
    }

    fn search_path(&self) -> &[PathBuf] {
        &self.search_path
    }

    fn allowed_domains(&self) -> &[String] {
        &self.allowed_domains
    }
}

/// JSON as loosely as an author could have meant it.
pub(crate) fn parse_commented(text: &str) -> Option<Value> {
    jsonc_parser::parse_to_serde_value(text, &ParseOptions::default()).ok()
}

/// A Markdown file's front matter, if it is sound YAML.
pub(crate) fn front_matter(text: &str) -> Option<Value> {
    serde_saphyr::from_str(text.strip_prefix("---")?.split_once("\n---")?.0).ok()
}

/// The values that the user's arguments give `flag`.
pub(crate) fn flag_values<'a>(args: &'a [String], flag: &str) -> Vec<&'a str> {
    let joined = args.iter().filter_map(|arg| arg.strip_prefix(flag)?.strip_prefix('='));
    let apart = args.windows(2).filter(|pair| pair[0] == flag).map(|pair| pair[1].as_str());
    joined.chain(apart).collect()
}

/// Merges tables and joins lists, as hosts do with their layers.
pub(crate) fn lay_over(below: &mut Value, above: &Value) {
    match (below, above) {
        (_, Value::Null) => {}
        (Value::Object(below), Value::Object(above)) => {
            for (key, value) in above {
                lay_over(below.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(below), Value::Array(above)) => below.extend(above.clone()),
        (below, above) => *below = above.clone(),
    }
}

/// What a target's config means for decoys.
pub trait Loaded: Sync {
    /// Whether the target itself reads or runs this file, so that a decoy must keep its content.
    fn loads(&self, path: &Path) -> bool;

    /// Whether a rule or a hook may tell `program` from others.
    fn mentions(&self, _program: &str) -> bool {
        false
    }

    /// Folders that the config adds to the shell's PATH.
    fn search_path(&self) -> &[PathBuf] {
        &[]
    }

    /// The hosts that a sandbox may reach.
    fn allowed_domains(&self) -> &[String] {
        &[]
    }
}

/// A table of MCP servers without these keys, by which the config withholds their tools.
pub(crate) fn unfiltered_servers(servers: &Value, filters: &[&str]) -> Value {
    let unfiltered = |server| entries(server).filter(|(key, _)| !filters.contains(&key.as_str()));
    let copy = |(key, value): (&String, &Value)| (key.clone(), value.clone());
    entries(servers)
        .map(|(name, server)| (name, unfiltered(server).map(copy).collect::<Value>()))
        .collect()
}
