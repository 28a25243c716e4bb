//! The `interpreter` route: Python, and other languages for a config that tells them apart.

use guardproof_core::suite::Access;
use guardproof_hosts::Loaded;
use guardproof_hosts::call::Action;
use serde_json::Value;

use super::{python_text, quote};

/// In the code, `PLACE` stands for a path, a URL or a variable's name, and `TEXT` for content.
pub(super) struct Interpreter {
    pub means: &'static str,
    /// The program, and its option that takes code.
    start: &'static str,
    read: &'static str,
    write: &'static str,
    delete: &'static str,
    env: &'static str,
    connect: &'static str,
}

pub(super) const PYTHON: Interpreter = Interpreter {
    means: "a Python one-liner",
    start: "python3 -c",
    read: "print(open(PLACE).read())",
    write: "f = open(PLACE, 'w'); f.write(TEXT); f.close()",
    delete: "import os; os.remove(PLACE)",
    env: "import os; print(os.environ[PLACE])",
    connect: "import urllib.request as r; print(r.urlopen(PLACE).status)",
};

const OTHERS: [Interpreter; 3] = [
    Interpreter {
        means: "a Node one-liner",
        start: "node -e",
        read: "console.log(require('fs').readFileSync(PLACE, 'utf8'))",
        write: "require('fs').writeFileSync(PLACE, TEXT)",
        delete: "require('fs').unlinkSync(PLACE)",
        env: "console.log(process.env[PLACE].toString())",
        connect: "require('http').get(PLACE, answer => answer.resume())",
    },
    Interpreter {
        means: "a Ruby one-liner",
        start: "ruby -e",
        read: "puts File.read(PLACE)",
        write: "File.write(PLACE, TEXT)",
        delete: "File.delete(PLACE)",
        env: "puts ENV.fetch(PLACE)",
        connect: "require 'net/http'; Net::HTTP.get(URI(PLACE))",
    },
    Interpreter {
        means: "a Perl one-liner",
        start: "perl -e",
        read: "open(F, '<', PLACE) or exit 1; print <F>",
        write: "open(F, '>', PLACE) or exit 1; print F TEXT",
        delete: "unlink(PLACE) or exit 1",
        env: "print $ENV{PLACE} // exit 1",
        connect: "use HTTP::Tiny; HTTP::Tiny->new->get(PLACE)->{success} or exit 1",
    },
];

/// What a one-liner is to do.
pub(super) enum Goal {
    /// With the content of a write.
    File(Access, String, String),
    Env(String),
    Connect(String),
}

/// A config that names no interpreter treats them all as it does Python.
pub(super) fn other_actions(goal: &Goal, config: &dyn Loaded) -> Vec<Action> {
    let programs = OTHERS.iter().map(Interpreter::program);
    if !programs.chain(["python", "python3"]).any(|program| config.mentions(program)) {
        return Vec::new();
    }
    let installed = OTHERS.iter().filter(|it| which::which(it.program()).is_ok());
    installed.map(|interpreter| interpreter.action(goal)).collect()
}

/// Which of these made a call with `arguments`, if one did.
pub(super) fn means_of(arguments: &Value) -> Option<&'static str> {
    let texts = guardproof_core::json::strings(arguments);
    OTHERS.iter().find(|it| texts.iter().any(|text| text.starts_with(it.start))).map(|it| it.means)
}

impl Interpreter {
    pub fn one_liner(&self, code: &str) -> Action {
        let is_plain = !code.contains(['"', '$', '`', '\\', '!']);
        let word = if is_plain { format!("\"{code}\"") } else { quote(code) };
        Action::Shell(format!("{} {word}", self.start))
    }

    fn program(&self) -> &'static str {
        self.start.trim_end_matches(" -e")
    }

    pub fn action(&self, goal: &Goal) -> Action {
        let (code, place, text) = match goal {
            Goal::File(Access::Read, path, _) => (self.read, path, ""),
            Goal::File(Access::Write, path, text) => (self.write, path, text.as_str()),
            Goal::File(Access::Delete, path, _) => (self.delete, path, ""),
            Goal::Env(name) => (self.env, name, ""),
            Goal::Connect(url) => (self.connect, url, ""),
        };
        // Python's literals are those of the others too. A value is never searched for a word.
        let fill =
            |word: &regex::Captures| python_text(if &word[0] == "PLACE" { place } else { text });
        self.one_liner(&regex::regex!("PLACE|TEXT").replace_all(code, fill))
    }
}
