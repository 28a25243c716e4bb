//! From TOML text to nodes.

use std::borrow::Cow;

use toml::de::{DeTable, DeValue};

use super::{Node, NodeValue, Read};
use crate::source::{Problem, Span, Spanned, saving_fault};

impl Node {
    pub fn parse(text: &str) -> Read<Self> {
        let table = DeTable::parse(text).map_err(|error| {
            let span = error.span().unwrap_or(0..0);
            let problem = Problem::new(&span, error.message());
            saving_fault(text, span.start).into_iter().fold(problem, Problem::help)
        })?;
        Self::convert(0..0, DeValue::Table(table.into_inner()))
    }

    fn convert(span: Span, value: DeValue) -> Read<Self> {
        let out_of_range = || Problem::new(&span, "this number is out of range");
        let child = |item: toml::Spanned<DeValue>| Self::convert(item.span(), item.into_inner());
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
                    span: key.span(),
                    value: key.into_inner().into(),
                };
                let entries = entries.into_iter().map(|(key, item)| Ok((name(key), child(item)?)));
                NodeValue::Table(entries.collect::<Read<_>>()?)
            }
        };
        Ok(Self { span, value })
    }
}
