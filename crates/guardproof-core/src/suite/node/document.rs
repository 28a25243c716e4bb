//! A TOML document whose top-level lists of tables are parsed a table at a time, since a parsed
//! tree takes up to a hundred times the memory of its text.

use std::collections::BTreeMap;

use toml_parser::Source;
use toml_parser::lexer::TokenKind::{
    self, Comma, Comment, Equals, LeftCurlyBracket, LeftSquareBracket, Newline, RightCurlyBracket,
    RightSquareBracket, Whitespace,
};

use super::parse::JoinedPieces;
use super::{Node, NodeValue, Read};
use crate::source::{Problem, Span};

/// In what is parsed at once. It leaves room for a probe with a payload for each result of a suite.
const MOST_TOKENS: usize = 1_000_000;

pub struct Document<'t> {
    /// Of each list of tables it has only the first, which is enough to refuse a key that stands twice.
    pub root: Node,
    text: &'t str,
    /// The other tables, by their list's name.
    later: BTreeMap<String, Vec<Portion>>,
}

/// What is parsed at once.
#[derive(Default)]
struct Portion {
    pieces: Vec<Span>,
    tokens: usize,
    /// It is `{ … }`, and not a `[[header]]` with its lines.
    is_inline: bool,
}

impl<'t> Document<'t> {
    pub fn parse(text: &'t str) -> Read<Self> {
        let (root, later) = split(text)?;
        Ok(Self { root: JoinedPieces::new(text, &root.pieces).table()?, text, later })
    }

    /// Those of the list `name` that [`Self::root`] lacks.
    pub fn later_tables(&self, name: &str) -> impl Iterator<Item = Read<Node>> {
        self.later.get(name).into_iter().flatten().map(|portion| self.table(portion))
    }

    pub fn all_later_tables(&self) -> impl Iterator<Item = Read<Node>> {
        self.later.values().flatten().map(|portion| self.table(portion))
    }

    fn table(&self, portion: &Portion) -> Read<Node> {
        let joined = JoinedPieces::new(self.text, &portion.pieces);
        if portion.is_inline {
            return joined.value();
        }
        let mut whole = joined.table()?;
        let only = match &mut whole.value {
            NodeValue::Table(entries) => entries.pop().map(|(_, list)| list.value),
            _ => None,
        };
        let Some(NodeValue::List(mut tables)) = only else { return Err(whole.expected("a list")) };
        tables.pop().ok_or_else(|| whole.expected("a table"))
    }
}

/// Gives each token to the root or to one later table. Whatever is not sound TOML stays whole, for the parser to refuse.
fn split(text: &str) -> Read<(Portion, BTreeMap<String, Vec<Portion>>)> {
    let (mut root, mut later) = (Portion::default(), BTreeMap::<_, Vec<Portion>>::new());
    // The list that the last header is below, and the one that this line gives as `name = [`.
    let (mut section, mut inline) = (None::<String>, None::<String>);
    let (mut depth, mut previous, mut has_header, mut in_item) = (0_usize, Newline, false, false);
    for token in Source::new(text).lex() {
        let (kind, span) = (token.kind(), token.span().start()..token.span().end());
        if depth == 0 && previous == Newline && !is_blank(kind) {
            let line: Vec<_> = ahead(text, span.start).take(4).collect();
            let kinds: Vec<_> = line.iter().map(|(kind, _)| *kind).collect();
            let name = |at: usize| key(&text[line[at].1.clone()]);
            inline = None;
            match kinds[..] {
                [LeftSquareBracket, LeftSquareBracket, _, RightSquareBracket] => {
                    let add = |it: &mut Vec<Portion>| {
                        if it.last().is_none_or(|last| !last.is_inline) {
                            it.push(Portion::default())
                        }
                    };
                    later.entry(name(2)).and_modify(add).or_default();
                    section = Some(name(2));
                }
                [LeftSquareBracket, LeftSquareBracket, _, ..] => section = Some(name(2)),
                [LeftSquareBracket, _, ..] => section = Some(name(1)),
                [_, Equals, LeftSquareBracket, ..] if !has_header => inline = Some(name(0)),
                _ => {}
            }
            has_header |= kind == LeftSquareBracket;
        }
        if let Some(name) = inline.as_ref().filter(|_| depth == 1 && kind == Comma)
            && previous == RightCurlyBracket
            && let Some((LeftCurlyBracket, _)) = ahead(text, span.end).next()
        {
            later
                .entry(name.clone())
                .or_default()
                .push(Portion { is_inline: true, ..Portion::default() });
            (in_item, previous) = (true, Comma);
            continue;
        }
        depth += usize::from(matches!(kind, LeftSquareBracket | LeftCurlyBracket));
        let list = if in_item && depth > 1 { &inline } else { &section };
        let table = list.as_ref().and_then(|name| later.get_mut(name)?.last_mut());
        let is_open = |it: &&mut Portion| it.is_inline == in_item;
        table.filter(is_open).unwrap_or(&mut root).add(span)?;
        if matches!(kind, RightSquareBracket | RightCurlyBracket) {
            depth = depth.saturating_sub(1);
            in_item &= depth > 1;
        }
        if !is_blank(kind) || kind == Newline && depth == 0 {
            previous = kind;
        }
    }
    Ok((root, later))
}

fn is_blank(kind: TokenKind) -> bool {
    matches!(kind, Whitespace | Comment | Newline)
}

fn ahead(text: &str, from: usize) -> impl Iterator<Item = (TokenKind, Span)> {
    let tokens = Source::new(&text[from..]).lex().filter(|token| !is_blank(token.kind()));
    tokens.map(move |it| (it.kind(), from + it.span().start()..from + it.span().end()))
}

/// A key may be quoted.
fn key(written: &str) -> String {
    let source = Source::new(written);
    let mut name = String::new();
    if let Some(raw) = source.lex().next().and_then(|token| source.get(token)) {
        raw.decode_key(&mut name, &mut ());
    }
    name
}

impl Portion {
    fn add(&mut self, token: Span) -> Read<()> {
        self.tokens += 1;
        if self.tokens > MOST_TOKENS {
            let message =
                "this passes the limit of a million words and signs for one probe, or for all else";
            return Err(Problem::new(&token, message).help("split the suite"));
        }
        match self.pieces.last_mut() {
            Some(last) if last.end == token.start => last.end = token.end,
            Some(_) => self.pieces.push(token),
            // Most have one piece, and no room is wanted for more.
            None => self.pieces = vec![token],
        }
        Ok(())
    }
}
