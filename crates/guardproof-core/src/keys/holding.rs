//! The search for the old value in what a store holds or a reader gets, however it is packed.

use std::io::Read;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use flate2::bufread::{GzDecoder, ZlibDecoder};
use itertools::Itertools;
use regex::bytes::{Regex, RegexBuilder, regex};

use crate::unescape::Unescaped;

/// How many bytes one value may unpack to.
const LARGEST: usize = 64 << 20;
/// Base64 of a compressed pickle of a page in gzip is three deep.
const DEEPEST: usize = 4;
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// The text of `holding`, in any letter case.
#[derive(Debug)]
pub struct Holding {
    current: Regex,
    /// The same with any run's random words.
    any_run: Option<Regex>,
}

/// What a value holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Held {
    #[default]
    Nothing,
    /// It is packed in a way that we cannot open.
    Packed,
    /// The text as an earlier run of the probe had it.
    Earlier,
    Text,
}

impl Holding {
    /// Each of `words` is random but for its first half, which every run of the probe shares.
    pub fn new(text: &str, words: &[&str]) -> Result<Self, regex::Error> {
        let current = regex::escape(text).replace(r"\+", "[+ ]");
        let any_run = words.iter().fold(current.clone(), |pattern, word| {
            let (shared, own) = word.split_at(word.len() / 2);
            pattern.replace(word, &format!("{shared}[a-z]{{{}}}", own.len()))
        });
        let build = |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).build();
        Ok(Self {
            any_run: (any_run != current).then(|| build(&any_run)).transpose()?,
            current: build(&current)?,
        })
    }

    pub fn search(&self, value: &[u8]) -> Held {
        self.search_within(value, DEEPEST, &mut { LARGEST }, true)
    }

    fn in_plain(&self, text: &[u8]) -> Held {
        match &self.any_run {
            _ if self.current.is_match(text) => Held::Text,
            Some(any_run) if any_run.is_match(text) => Held::Earlier,
            _ => Held::Nothing,
        }
    }

    /// `is_content` is false for what a word merely decodes to, which is noise more often than not.
    fn search_within(
        &self,
        value: &[u8],
        depth: usize,
        room: &mut usize,
        is_content: bool,
    ) -> Held {
        let unescaped = Unescaped::new(value).map(|it| it.bytes);
        let mut held = self
            .in_plain(value)
            .max(unescaped.as_deref().map_or(Held::Nothing, |it| self.in_plain(it)));
        if held == Held::Text {
            return held;
        }
        let (mut opened_at, mut is_opened) = (0, false);
        let starts =
            regex!(r"(?-u)\x1f\x8b\x08|\x78[\x01\x5e\x9c\xda]|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18")
                .find_iter(value);
        for start in starts.map(|it| it.start()).map(Some).chain([None]).filter(|_| depth > 0) {
            // What is inside a stream only looks like the start of another.
            if start.is_some_and(|at| at < opened_at) || start.is_none() && is_opened {
                continue;
            }
            let Some((inner, end)) = decompress(value, start, room) else { continue };
            held = held.max(self.search_within(&inner, depth - 1, room, true));
            (opened_at, is_opened) = (end.unwrap_or(opened_at), is_opened || end.is_some());
        }
        // A `+` is a letter here, and JSON may have escaped each `/`.
        let runs =
            regex!(r"(?-u)(?:[A-Za-z0-9+/_-]|\\/|%2[BFbf]){8,}(?:(?:\r?\n|\\n)[A-Za-z0-9+/]{2,})*")
                .find_iter(value);
        for run in runs.filter(|_| depth > 0) {
            let is_whole = is_content && run.len() >= 128 && run.len() * 10 >= value.len() * 9;
            let found = decodings(run.as_bytes())
                .map(|it| self.search_within(&it, depth - 1, room, false))
                .max();
            let is_noise = is_whole
                && decodings(run.as_bytes())
                    .all(|it| looks_packed(&it) && decompress(&it, Some(0), room).is_none());
            held = held.max(found.unwrap_or_default()).max(if is_noise {
                Held::Packed
            } else {
                Held::Nothing
            });
        }
        let is_closed = *room == 0 || is_content && !is_opened && looks_packed(value);
        held.max(if is_closed { Held::Packed } else { Held::Nothing })
    }
}

/// What is compressed from `start` on, and where that ends if it is whole. With no `start`, the
/// value may be a block of LZ4 after its size, which has no mark of its own.
fn decompress(
    value: &[u8],
    start: Option<usize>,
    room: &mut usize,
) -> Option<(Vec<u8>, Option<usize>)> {
    let mut inner = Vec::new();
    let Some(start) = start else {
        let (size, block) = value.split_first_chunk()?;
        let size = Some(u32::from_le_bytes(*size) as usize)
            .filter(|it| (1..=(*room).min(block.len() * 255)).contains(it))?;
        inner = lz4_flex::block::decompress(block, size).ok().filter(|it| it.len() == size)?;
        *room -= size;
        return Some((inner, Some(value.len())));
    };
    let mut rest = &value[start..];
    let decoder: Box<dyn Read> = match rest.first()? {
        0x1f => Box::new(GzDecoder::new(&mut rest)),
        0x78 => Box::new(ZlibDecoder::new(&mut rest)),
        0x28 => Box::new(ruzstd::decoding::StreamingDecoder::new(&mut rest).ok()?),
        0x04 => Box::new(lz4_flex::frame::FrameDecoder::new(&mut rest)),
        _ => return None,
    };
    let is_whole = decoder.take(*room as u64).read_to_end(&mut inner).is_ok();
    *room -= inner.len();
    (!inner.is_empty()).then(|| (inner, is_whole.then_some(value.len() - rest.len())))
}

/// A run of letters as Base64, from each of the four places where its groups could start.
fn decodings(run: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let standard = |found: &regex::bytes::Captures| match found[0].to_ascii_uppercase().as_slice() {
        b"-" | b"%2B" => "+",
        b"_" | b"\\/" | b"%2F" => "/",
        _ => "",
    };
    let letters = regex!(r"(?-u)[_\r\n-]|\\[/n]|%2.").replace_all(run, standard).into_owned();
    (0..4).filter_map(move |start| {
        let letters = letters.get(start..)?;
        BASE64.decode(&letters[..letters.len() - usize::from(letters.len() % 4 == 1)]).ok()
    })
}

/// Compressed or encrypted bytes are no text, and hardly repeat. An id or a time is too short for that.
fn looks_packed(value: &[u8]) -> bool {
    const WINDOW: usize = 40;
    let is_noise = |window: &[u8]| {
        let invalid: usize = window.utf8_chunks().map(|it| it.invalid().len()).sum();
        invalid >= 13 && window.iter().unique().count() >= 30
    };
    let has_mark = regex!(r"(?-u)\xfd7zXZ\x00|BZh[1-9]1AY&SY|sNaPpY|PK\x03\x04").is_match(value);
    has_mark || str::from_utf8(value).is_err() && value.windows(WINDOW).step_by(4).any(is_noise)
}
