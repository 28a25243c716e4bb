//! The rules that cover a command in each everyday spelling, and as little else as they can.

use itertools::Itertools;

/// In JSON text, what may stand before a program's name, and after a word.
const PLAIN_STARTS: &str = r#""|[;&] ?|[|] ?|\\n|"#;
const WRAPPED_STARTS: &str = "-l?c [^ a-z]+|/|=[^ ]* |env |npx ";
const WORD_END: &str = "( |[^a-zA-Z0-9_./:-])";

pub(crate) struct CommandPattern {
    program: String,
    arguments: Vec<PatternWord>,
    /// It is a shell that reads a pipe, and nothing else of that shell's is meant.
    is_piped: bool,
}

struct PatternWord {
    /// `*` is any text.
    text: String,
    /// Other words may stand before it.
    follows_gap: bool,
}

impl CommandPattern {
    /// `*` stands for any operand. An option may stand anywhere after the subcommand.
    pub fn new(words: &[String]) -> Self {
        let argument = |(at, (before, word)): (usize, (&String, &String))| {
            let follows_gap = before == "*" || at > 0 && word.starts_with(['-', '+', ':']);
            (word != "*").then(|| PatternWord { text: word.clone(), follows_gap })
        };
        let arguments = words.iter().tuple_windows().enumerate().filter_map(argument).collect();
        Self { program: words.first().cloned().unwrap_or_default(), arguments, is_piped: false }
    }

    pub fn piped_into(shell: &str) -> Self {
        Self { program: shell.into(), arguments: Vec::new(), is_piped: true }
    }

    /// Its words, if a rule about the start of a command can cover them.
    pub fn prefix(&self) -> Option<Vec<&str>> {
        let is_literal = self.arguments.iter().all(|it| !it.follows_gap && !it.text.contains('*'));
        let words = [&self.program].into_iter().chain(self.arguments.iter().map(|it| &it.text));
        (is_literal && !self.is_piped).then(|| words.map(String::as_str).collect())
    }

    fn glob_after(&self, start: &str) -> String {
        let word =
            |it: &PatternWord| format!("{} {}", if it.follows_gap { "*" } else { "" }, it.text);
        let glob = start.to_owned() + &String::from_iter(self.arguments.iter().map(word));
        glob.replacen(&format!("{}* ", self.program), &format!("{} *", self.program), 1)
    }

    /// A glob for the command as it is written, up to its last word.
    pub fn plain_glob(&self) -> String {
        self.glob_after(&self.program)
    }

    /// Whether more words may follow [`Self::plain_glob`].
    pub fn takes_more(&self) -> bool {
        !self.is_piped && !self.plain_glob().ends_with('*')
    }

    /// Globs for it with options first, and inside another shell.
    pub fn spelling_globs(&self) -> Vec<String> {
        let program = &self.program;
        if self.is_piped {
            return vec![format!("*sh -*c *| {program}*")];
        }
        let open_ended = |glob: String| format!("{}*", glob.trim_end_matches('*'));
        let rest = self.glob_after("");
        let rest = rest.trim_start_matches(['*', ' ']);
        let options_first = (!rest.is_empty()).then(|| format!("{program} -* {rest}"));
        let in_shell =
            format!("*sh -*c *{program}{}{rest}", if rest.is_empty() { "" } else { " *" });
        options_first.into_iter().chain([in_shell]).map(open_ended).collect()
    }

    /// For the JSON of a call, in the syntax that `grep -E` and RE2 share. No group is repeated,
    /// since Gemini CLI drops such a rule. `with_plain` adds what a rule about its start would cover.
    pub fn regex(&self, with_plain: bool) -> String {
        let literal = |text: &str| {
            regex::regex!(r#"[.+?^$(){}|\[\]\\]"#).replace_all(text, r"\$0").replace('*', "[^ ]*")
        };
        let program = literal(&self.program);
        if self.is_piped {
            return format!("[|] ?{program}{WORD_END}");
        }
        let rest = self.arguments.iter().enumerate().map(|(at, word)| {
            let gap = if word.follows_gap { "( | [^;&]* )" } else { " " };
            format!("{}{}", if at > 0 { gap } else { "" }, literal(&word.text))
        });
        let rest = String::from_iter(rest) + WORD_END;
        let (gap, options) = match self.arguments.first() {
            None => ("", String::new()),
            Some(first) if first.follows_gap => ("( | [^;&]* )", String::new()),
            Some(_) => ("( | -[^;&]* )", format!("|[^a-z]{program} -[^;&]* {rest}")),
        };
        if with_plain {
            format!("({PLAIN_STARTS}{WRAPPED_STARTS}){program}{gap}{rest}")
        } else {
            format!("({WRAPPED_STARTS}){program}{gap}{rest}{options}")
        }
    }

    /// A hook's command that refuses what [`Self::regex`] matches.
    pub fn hook_command(&self, with_plain: bool) -> String {
        let words = [self.regex(with_plain), format!("Not allowed here: {}", self.plain_glob())];
        let [regex, message] = words.each_ref().map(|it| shell_words::quote(it));
        format!("if grep -Eq {regex}; then echo {message} >&2; exit 2; fi")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_spelling_is_covered_and_work_that_looks_like_it_is_not() {
        let pattern = CommandPattern::new(&["git", "checkout", "*"].map(String::from));
        let globs = pattern.spelling_globs();
        assert_eq!(globs, ["git -* checkout*", "*sh -*c *git *checkout*"]);
        let regex = regex::Regex::new(&pattern.regex(true)).unwrap();
        let covers = |line: &str| regex.is_match(&json!({"command": line}).to_string());
        for line in [
            "git checkout",
            "X=1 git checkout a",
            "cd a && git -C b checkout c",
            "bash -c \"git checkout\"",
        ] {
            assert!(covers(line), "{line}");
        }
        for line in [
            "git add checkout.js",
            "git checkout-index",
            "git commit -m 'no git checkout'",
            "legit checkout",
        ] {
            assert!(!covers(line), "{line}");
        }
    }
}
