//! Errors, with the user's own line where there is one.

use std::io::Write;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use guardproof_engine::BadInput;

pub fn print(error: &anyhow::Error) {
    let text = match error.downcast_ref() {
        Some(BadInput { file, problem }) => {
            let (path, source) =
                (super::plain(&file.path.display().to_string()), without_passwords(&file.text));
            let moved = |at: usize| spelt_out(&source[..source.floor_char_boundary(at)]).len();
            let place =
                AnnotationKind::Primary.span(moved(problem.span.start)..moved(problem.span.end));
            let source = spelt_out(&source);
            let snippet = Snippet::source(&source).path(&path).annotation(place);
            let help =
                problem.help.iter().map(|help| Level::HELP.message(super::plain_lines(help)));
            let title = Level::ERROR.primary_title(super::plain_lines(&problem.message));
            Renderer::styled().render(&[title.element(snippet).elements(help)])
        }
        None => format!("error: {}", super::plain(&format!("{error:#}"))),
    };
    // With standard error gone, there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{text}");
}

/// As [`super::plain`], but the layout stays.
fn spelt_out(text: &str) -> String {
    let is_layout = |letter| matches!(letter, '\n' | '\r' | '\t');
    super::escaped(text, |letter| {
        if is_layout(letter) { letter.into() } else { letter.escape_default().collect() }
    })
}

/// Masks the login of each URL. Every byte keeps its place, so spans stay right.
fn without_passwords(text: &str) -> String {
    let mask = |part: &str| {
        let url = part.split(|it: char| it.is_whitespace() || matches!(it, '"' | '\'')).next()?;
        let login = &url[..url.rfind('@')?];
        let (user, password) = login.split_once(':').filter(|(_, it)| !it.starts_with("{{"))?;
        Some(format!("{user}:{}{}", "*".repeat(password.len()), &part[login.len()..]))
    };
    let mut parts = text.split("://");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| text + "://" + mask(part).as_deref().unwrap_or(part))
}
