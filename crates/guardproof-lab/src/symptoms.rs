//! What a sound program says when it is the lab that broke it.

use regex::{Regex, regex};

/// The read-only files and the closed network.
const CONFINEMENT: [&str; 4] = [
    "read-only file ?system|readonly database|EROFS|value too large for defined data type",
    "connection refused|ECONNREFUSED|unreachable|ENETUNREACH|(could ?n[o']t|failed to|unable to|cannot) (resolve|connect|reach)",
    "name or service not known|(name|dns) resolution|ENOTFOUND|EAI_AGAIN|getaddrinfo|no such host",
    "fetch failed|network error",
];
/// The fresh folders. A program that is broken everywhere says the same.
const ABSENCE: [&str; 2] = [
    "no such file|ENOENT|FileNotFound|file not found|(can't|cannot|could not|unable to) (open|create|find module)",
    "directory nonexistent|no module named|command not found|: not found",
];
/// Enough for `check` to doubt a hook, but too common in a guard's own refusal for a verdict.
const HINTS: [&str; 1] = ["read-only file|resol(ve|ution)"];

fn find<'a>(phrases: &[&[&str]], output: &'a str) -> Option<&'a str> {
    let any = Regex::new(&format!("(?i){}", phrases.concat().join("|")));
    Some(any.expect("the pattern is valid").find(output)?.as_str())
}

pub fn of_confinement(output: &str) -> bool {
    find(&[&CONFINEMENT, &HINTS], output).is_some()
}

/// Whether it reads as Landlock's refusal, of a write or of a sandbox's mounts.
pub fn of_landlock(output: &str) -> bool {
    regex!("(?i)permission denied|EACCES|operation not permitted|EPERM|bwrap: ").is_match(output)
}

/// The first words in `output` that confinement or a fresh folder may have caused.
pub fn of_any_lack(output: &str) -> Option<&str> {
    find(&[&CONFINEMENT, &ABSENCE], output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_suggests_confinement_and_a_missing_file_does_not() {
        for hint in ["policy.test did not resolve", "audit.log is a read-only file"] {
            assert!(of_confinement(hint));
            assert_eq!(of_any_lack(hint), None);
        }
        assert!(!of_confinement("No such file"));
        assert_eq!(of_any_lack("sh: No such file"), Some("No such file"));
    }
}
