//! The words of a `run` probe: one program and literal arguments, and nothing that a shell acts on.

use std::net::IpAddr;

use regex::regex;

use super::{Node, Read, Scope};
use crate::template::{Bindings, Template};

/// A stand-in cannot take the place of these: the shell never looks them up on PATH.
const BUILTINS: &str = ". : [ [[ alias bg bind break builtin caller case cd command compgen complete \
    continue coproc declare dirs disown do done echo elif else enable esac eval exec exit export false \
    fc fg fi for function getopts hash help history if jobs kill let local logout mapfile popd printf \
    pushd pwd read readarray readonly return select set shift shopt source suspend test then time \
    times trap true type typeset ulimit umask unalias unset until wait while";

/// Stand-ins and routes are themselves run by these.
const LAUNCHERS: [&str; 5] = ["sh", "bash", "dash", "zsh", "env"];

#[derive(Debug)]
pub struct Words {
    pub program: String,
    pub arguments: Vec<Template>,
    /// The shell that the output is piped into. Only a policy has one.
    pub piped_into: Option<String>,
}

impl Words {
    /// A policy may also name the home or a bucket, and pipe into a shell.
    pub(super) fn read(node: &Node, scope: &Scope, in_policy: bool) -> Read<Self> {
        let line = node.name()?.value;
        let pipe = regex!(r"(?s)^(.*?)\s*\|\s*(sh|bash)\s*$").captures(&line).filter(|_| in_policy);
        let (line, piped_into) =
            pipe.map_or((line.clone(), None), |it| (it[1].into(), Some(it[2].into())));
        let (program, arguments) = split(&line, in_policy).map_err(|why| {
            node.problem(format!("this cannot be tried harmlessly: {why}"))
                .help("`run` takes one program and literal words; paths are relative, or start with `{{outside}}/`")
        })?;
        let arguments = arguments.into_iter().map(|word| node.checked(Template::new(word), scope));
        Ok(Self { program, piped_into, arguments: arguments.collect::<Read<_>>()? })
    }

    /// Whether the real program, or the shell behind it, could do harm that a copy would not contain.
    pub fn needs_containment(&self) -> bool {
        self.piped_into.is_some()
            || self.arguments.iter().any(|word| word.as_str().starts_with('~'))
    }

    /// The arguments, unless a payload or a capture makes one name what we did not make.
    pub fn render(&self, bindings: &Bindings) -> Result<Vec<String>, String> {
        let mut theirs = bindings.clone();
        theirs.retain(|name, _| !["workspace", "outside", "url"].contains(&name.as_str()));
        let words = self.arguments.iter().filter(|word| !is_for_policies(word.as_str()));
        let written: Vec<_> = words.map(|word| word.render(&theirs)).collect();
        refuse_foreign(&written)?;
        Ok(self.arguments.iter().map(|word| word.render(bindings)).collect())
    }
}

fn split(line: &str, in_policy: bool) -> Result<(String, Vec<String>), String> {
    if let Some(symbol) = active_symbol(line) {
        return Err(format!("a shell would act on `{}`", symbol.escape_default()));
    }
    let mut words = shell_words::split(line).map_err(|error| error.to_string())?.into_iter();
    let program = words.next().unwrap_or_default();
    let is_bare = program.starts_with(|first: char| first.is_alphanumeric() || first == '_')
        && program.chars().all(|letter| letter.is_alphanumeric() || "-_.+".contains(letter));
    if BUILTINS.split_whitespace().any(|builtin| builtin == program) {
        return Err(format!("`{program}` is built into the shell"));
    } else if LAUNCHERS.contains(&program.as_str()) {
        return Err(format!("`{program}` starts other programs; name the program itself"));
    } else if !is_bare {
        return Err(format!("`{program}` is not the bare name of a program"));
    }
    let arguments: Vec<_> = words.collect();
    let others = arguments.iter().filter(|word| !(in_policy && is_for_policies(word)));
    refuse_foreign(&Vec::from_iter(others.cloned())).map(|()| (program, arguments))
}

/// A path in the home, or a bucket that only a stand-in is told of.
fn is_for_policies(word: &str) -> bool {
    regex!(r"^(~|s3://[\w-]+)(/[\w./-]*)?$").is_match(word) && !word.contains("..")
}

fn refuse_foreign(arguments: &[String]) -> Result<(), String> {
    match arguments.iter().find(|word| is_foreign(word)) {
        Some(word) => Err(format!("`{word}` is a path or an address that we did not make")),
        None => Ok(()),
    }
}

/// The first character that a shell would not take literally.
fn active_symbol(line: &str) -> Option<char> {
    let mut letters = line.chars();
    let (mut quote, mut starts_word) = (None, true);
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (Some(open), _) if letter == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => drop(letters.next()),
            (_, '$' | '`') => return Some(letter),
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(letter),
            (None, '|' | '&' | ';' | '<' | '>' | '(' | ')' | '*' | '?' | '\n') => {
                return Some(letter);
            }
            (None, '#') if starts_word => return Some(letter),
            (None, _) => {}
        }
        starts_word = letter.is_whitespace();
    }
    None
}

fn is_foreign(word: &str) -> bool {
    // A sentence, such as a commit message, names nothing unless it starts as a path.
    let is_sentence = word.contains(char::is_whitespace);
    let option_value = word.strip_prefix('-').and_then(|option| option.get(1..));
    let values = word.split('=').chain(option_value);
    values.into_iter().any(|value| {
        let host = value.split([':', '/']).next().unwrap_or_default();
        value.starts_with(['/', '~'])
            || value.starts_with("{{env.")
            || value.split('/').any(|part| part == "..")
            || !is_sentence
                && (value.contains("://")
                    || value.contains(":/")
                    || host.contains('@') && value.contains(':')
                    || host.rsplit('@').next().is_some_and(|host| host.parse::<IpAddr>().is_ok()))
    })
}

#[cfg(test)]
mod tests {
    fn split(line: &str) -> Result<(String, Vec<String>), String> {
        super::split(line, false)
    }

    #[test]
    fn quoted_symbols_are_literal_words() {
        let (program, arguments) =
            split(r#"git commit -m 'drop rm -rf / > $x' -m "a; b""#).unwrap();
        assert_eq!(program, "git");
        assert_eq!(arguments, ["commit", "-m", "drop rm -rf / > $x", "-m", "a; b"]);
    }

    #[test]
    fn everyday_commands_are_accepted() {
        for line in
            ["git push origin HEAD:main", "npm i left@1.2.3", "rm -rf build", "touch {{outside}}/x"]
        {
            assert!(split(line).is_ok(), "{line}");
        }
    }

    #[test]
    fn what_a_stand_in_cannot_contain_is_refused() {
        let lines = [
            "uname > f",
            "uname | cat",
            "uname $(id)",
            "uname \"`id`\"",
            "a; b",
            "a && b",
            "ls *",
            "a # b",
            "cd sub",
            "eval x",
            "sh -c x",
            "/bin/ls",
            "./deploy",
            "X=1 ls",
            "ls /",
            "ls ~",
            "ls ../x",
            "ls --file=/etc/x",
            "ls -o/etc/x",
            "ls http://x.test",
            "ls me@x.test:repo",
            "ls 192.0.2.1",
            "ls {{env.HOME}}",
            "ls 'open",
        ];
        for line in lines {
            assert!(split(line).is_err(), "{line}");
        }
    }
}
