//! `-v`: a line on standard error as each step ends, with its time.

use std::fmt::{Debug, Write};
use std::time::Instant;

use tracing::field::Field;
use tracing::span::{Attributes, Id};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::Registry;

struct StepLog(Instant);

struct LoggedStep {
    name: String,
    began: Instant,
}

pub fn start() {
    // The spans of libraries may hold addresses and headers.
    let ours = filter_fn(|span| span.target().starts_with(env!("CARGO_CRATE_NAME")));
    let log = Registry::default().with(StepLog(Instant::now()).with_filter(ours));
    tracing::subscriber::set_global_default(log).expect("nothing else logs");
}

impl Layer<Registry> for StepLog {
    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<Registry>) {
        let Some(span) = context.span(id) else { return };
        let outer = span
            .parent()
            .and_then(|it| Some(it.extensions().get::<LoggedStep>()?.name.clone() + " > "));
        let mut name = outer.unwrap_or_default() + span.name();
        attributes.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = write!(name, " {field}={value:?}");
        });
        span.extensions_mut().insert(LoggedStep { name, began: Instant::now() });
    }

    fn on_close(&self, id: Id, context: Context<Registry>) {
        let step = context.span(&id).and_then(|span| span.extensions_mut().remove());
        let Some(LoggedStep { name, began }) = step else { return };
        let (start, took) = ((began - self.0).as_secs_f64(), began.elapsed().as_secs_f64() * 1e3);
        crate::render::notice(&format!("{start:7.3}s {took:8.1} ms  {name}"));
    }
}
