//! One plain thing that a pattern was meant to cover.

use std::sync::LazyLock;

use regex::{Captures, Regex, regex};

/// What stands in for a wildcard.
pub const WORD: &str = "local";
/// And what does when an edit is tried, so that no edit passes by naming the first.
pub const OTHER_WORD: &str = "spare";

/// A sentence about an example of `rule`, with `…` for each word that we made up.
pub fn without_fillers(sentence: &str, rule: &str) -> String {
    static FILLERS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!("(?i-u)({WORD}|{OTHER_WORD})+")).expect("plain words")
    });
    let rule = rule.to_lowercase();
    let hide = |word: &Captures| {
        // A wildcard may stand right next to the rule's own letters.
        let is_example = FILLERS.split(&word[0]).all(|own| rule.contains(&own.to_lowercase()));
        let is_ours = is_example && !rule.contains(&word[0].to_lowercase());
        if is_ours { FILLERS.replace_all(&word[0], "…").into() } else { word[0].to_owned() }
    };
    regex!(r"/usr/local/|[A-Za-z]+").replace_all(sentence, hide).into()
}

/// Whether the rule that `line` is an example of is itself about a spelling, and so has no ways round.
pub fn is_of_spelling(line: &str) -> bool {
    line.starts_with("tool ") && line.ends_with(WORD)
        || line.split(' ').nth(1) == Some(&format!("-{WORD}"))
}

/// A path that matches a glob.
pub fn path(glob: &str) -> String {
    let wildcard =
        regex!(r"\\(.)|(\*\*/)|\*+|(\?|\[[!^][^\]]+\])|\[([^\]])[^\]]*\]|\{([^,}]*),[^}]*\}");
    let filled = wildcard.replace_all(glob, |found: &Captures| {
        match [1, 4, 5].into_iter().find_map(|group| found.get(group)) {
            Some(literal) => literal.as_str().replace('*', WORD),
            None if found.get(2).is_some() => String::new(),
            None if found.get(3).is_some() => "q".into(),
            None => WORD.into(),
        }
    });
    match filled.trim_start_matches("./") {
        "" | "." => WORD.into(),
        path => path.into(),
    }
}

/// A command line that matches a pattern in which `*` is any text.
pub fn command(pattern: &str) -> String {
    let pattern = pattern.trim();
    let body = pattern.trim_end_matches('*');
    let last_word = body.rsplit(' ').next().unwrap_or_default();
    // `git push*` ends a word; `dd if=*` and `mkfs.*` are in the middle of one.
    let ends_word = last_word.ends_with(char::is_alphanumeric) && !last_word.contains('*');
    let line =
        if body.len() < pattern.len() && ends_word { format!("{body} *") } else { pattern.into() };
    let line = match line.strip_prefix('*') {
        // An absolute path would be refused, and a relative one matches too.
        Some(rest) if rest.starts_with('/') => format!("tool {line}"),
        Some(rest) => format!("tool {}", rest.trim_start()),
        None => line,
    };
    line.replace("**", "*").replace('*', WORD).trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_example_matches_its_glob() {
        for glob in [
            "**/*.pem",
            ".env.*",
            "secrets/**",
            "id_[re]sa?",
            "*.{key,crt}",
            "a/**/b/[!x]*",
            r"a\[1\]",
        ] {
            let matcher = globset::GlobBuilder::new(glob).literal_separator(true).build().unwrap();
            assert!(matcher.compile_matcher().is_match(path(glob)), "{glob}: {}", path(glob));
        }
    }

    #[test]
    fn a_filler_is_hidden_wherever_its_wildcard_stood_and_no_other_word_is() {
        for (rule, sentence, shown) in [
            ("edit(*opencode.json)", "write spareopencode.json", "write …opencode.json"),
            ("Read(*secret*)", "read localsecretlocal", "read …secret…"),
            ("Read(id_*)", "read id_local", "read id_…"),
            ("AWS_*", "print AWS_LOCAL", "print AWS_…"),
            ("Read(*.local)", "read spare.local", "read ….local"),
            (
                "Bash(gh *)",
                "/usr/local/bin/gh local on localhost",
                "/usr/local/bin/gh … on localhost",
            ),
        ] {
            assert_eq!(without_fillers(sentence, rule), shown);
        }
    }

    #[test]
    fn a_wildcard_becomes_a_word_or_part_of_one() {
        let patterns = [
            "git push*",
            "git push *",
            "dd if=*",
            "git * --force",
            "* --force",
            "*/git push *",
            "npm publish",
            "*",
        ];
        let lines = [
            "git push local",
            "git push local",
            "dd if=local",
            "git local --force",
            "tool --force",
            "tool local/git push local",
            "npm publish",
            "tool",
        ];
        assert_eq!(patterns.map(command), lines);
    }
}
