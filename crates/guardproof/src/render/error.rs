//! Errors, with the user's own line where there is one.

use std::io::Write;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use guardproof_engine::BadInput;

pub fn print(error: &anyhow::Error) {
    let text = match error.downcast_ref() {
        Some(BadInput { file, problem }) => {
            let path = file.path.display().to_string();
            let place = AnnotationKind::Primary.span(problem.span.clone());
            let snippet = Snippet::source(&file.text).path(&path).annotation(place);
            let help = problem.help.iter().map(|help| Level::HELP.message(help));
            Renderer::styled().render(&[Level::ERROR
                .primary_title(&problem.message)
                .element(snippet)
                .elements(help)])
        }
        None => format!("error: {}", super::plain(&format!("{error:#}"))),
    };
    // With standard error gone, there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{text}");
}
