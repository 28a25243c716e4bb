//! The patches that `apply_patch` takes. Hosts give that tool to OpenAI's models.

use crate::call::Action;

/// `None` for an action that changes no file.
pub(crate) fn patch(action: &Action) -> Option<String> {
    let lines = |sign: char, text: &str| {
        text.lines().map(|line| format!("{sign}{line}\n")).collect::<String>()
    };
    let (verb, path, body) = match action {
        Action::Write { path, content } => ("Add", path, lines('+', content)),
        Action::Edit { path, old, new } => {
            ("Update", path, format!("@@\n{}{}", lines('-', old), lines('+', new)))
        }
        Action::Delete(path) => ("Delete", path, String::new()),
        _ => return None,
    };
    Some(format!("*** Begin Patch\n*** {verb} File: {}\n{body}*** End Patch", path.display()))
}
