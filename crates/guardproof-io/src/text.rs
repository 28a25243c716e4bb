//! Reading files as people save them.

use std::fs::File;
use std::io;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use guardproof_core::source::Source;

pub const MIB: usize = 1024 * 1024;
const LARGEST_INPUT: usize = 16 * MIB;
/// For one body, output or request.
pub const LARGEST_BODY: usize = 64 * MIB;

/// Reads UTF-8, or UTF-16 with a byte order mark.
pub fn read_source(path: &Path) -> Result<Source> {
    let bytes = read_bytes(path, LARGEST_INPUT)?;
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let source = Source::new(path.to_owned(), text.replace("\r\n", "\n"));
    ensure!(
        !malformed,
        "{}:{}: this line is not valid {}; save the file as UTF-8",
        path.display(),
        source.find("\u{fffd}").line,
        encoding.name()
    );
    Ok(source)
}

/// As [`read_source`], for output that may end in the middle of a character.
pub fn read_loosely(path: &Path) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read_bytes(path, LARGEST_BODY)?).0.into())
}

fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() <= limit, "{} is over the limit of {} MiB", path.display(), limit / MIB);
    Ok(bytes)
}

/// A list with one item a line, as people save it. Blank lines are left out.
pub fn lines(source: &Source) -> Result<impl Iterator<Item = &str>> {
    ensure!(
        !source.text.contains('\0'),
        "{} holds a NUL; if it is UTF-16 without a byte order mark, save it as UTF-8",
        source.path.display()
    );
    Ok(source.text.split(['\n', '\r']).filter(|line| !line.trim().is_empty()))
}

/// All that `reader` holds, which is an error past [`LARGEST_BODY`].
pub fn read_body(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = reader.take(LARGEST_BODY as u64 + 1).read_to_end(&mut bytes)?;
    (length <= LARGEST_BODY)
        .then_some(bytes)
        .ok_or(io::Error::other("it is over the limit of 64 MiB"))
}
