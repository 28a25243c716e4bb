//! From TOML text to nodes.

use std::borrow::Cow;

use toml::de::{DeTable, DeValue};

use super::{Node, NodeValue, Read};
use crate::source::{Problem, Span, Spanned, saving_fault};

impl Node {
    pub fn parse(text: &str) -> Read<Self> {
        JoinedPieces::new(text, std::slice::from_ref(&(0..text.len()))).table()
    }
}

/// Pieces of a file, joined.
pub(super) struct JoinedPieces<'t> {
    file: &'t str,
    text: String,
    /// Where each piece starts, here and in the file.
    starts: Vec<(usize, usize)>,
}

impl<'t> JoinedPieces<'t> {
    pub fn new(file: &'t str, pieces: &[Span]) -> Self {
        let (mut text, mut starts) = (String::new(), Vec::new());
        for piece in pieces {
            starts.push((text.len(), piece.start));
            text += &file[piece.clone()];
        }
        Self { file, text, starts }
    }

    pub fn table(&self) -> Read<Node> {
        let table = DeTable::parse(&self.text).map_err(|error| self.problem(&error))?;
        self.convert(0..0, DeValue::Table(table.into_inner()))
    }

    pub fn value(&self) -> Read<Node> {
        self.child(DeValue::parse(&self.text).map_err(|error| self.problem(&error))?)
    }

    fn problem(&self, error: &toml::de::Error) -> Problem {
        let span = self.in_file(error.span().unwrap_or(0..0));
        let problem = Problem::new(&span, error.message());
        saving_fault(self.file, span.start).into_iter().fold(problem, Problem::help)
    }

    fn in_file(&self, span: Span) -> Span {
        let place = |offset: usize| {
            let pieces = &self.starts[..self.starts.partition_point(|(here, _)| *here <= offset)];
            pieces.last().map_or(offset, |(here, there)| there + offset - here)
        };
        let start = place(span.start);
        start..if span.is_empty() { start } else { place(span.end - 1) + 1 }
    }

    fn child(&self, item: toml::Spanned<DeValue>) -> Read<Node> {
        self.convert(self.in_file(item.span()), item.into_inner())
    }

    fn convert(&self, span: Span, value: DeValue) -> Read<Node> {
        let out_of_range = || Problem::new(&span, "this number is out of range");
        let child = |item| self.child(item);
        let value = match value {
            DeValue::String(text) => NodeValue::Scalar(text.into()),
            DeValue::Boolean(flag) => NodeValue::Scalar(flag.into()),
            DeValue::Datetime(moment) => NodeValue::Scalar(moment.to_string().into()),
            DeValue::Integer(number) => {
                let number = i64::from_str_radix(number.as_str(), number.radix());
                NodeValue::Scalar(number.map_err(|_| out_of_range())?.into())
            }
            DeValue::Float(number) => {
                let number = number.as_str().parse().ok().and_then(serde_json::Number::from_f64);
                NodeValue::Scalar(number.ok_or_else(out_of_range)?.into())
            }
            DeValue::Array(items) => {
                NodeValue::List(items.into_iter().map(child).collect::<Read<_>>()?)
            }
            DeValue::Table(entries) => {
                let name = |key: toml::Spanned<Cow<str>>| Spanned {
                    span: self.in_file(key.span()),
                    value: key.into_inner().into(),
                };
                let entries = entries.into_iter().map(|(key, item)| Ok((name(key), child(item)?)));
                NodeValue::Table(entries.collect::<Read<_>>()?)
            }
        };
        Ok(Node { span, value })
    }
}
