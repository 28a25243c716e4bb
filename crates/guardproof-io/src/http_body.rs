//! HTTP bodies as they are packed for the way: `Content-Encoding`, and what kind they are.

use std::io::Read;

use anyhow::{Context, Result, bail};
use axum::body::{Body, to_bytes};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use hyper::HeaderMap;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE};

use crate::text::{LARGEST_BODY, read_body};

/// The body of a request to one of our listeners, unpacked.
pub async fn receive(headers: &HeaderMap, body: Body) -> Result<Vec<u8>> {
    let sent = to_bytes(body, LARGEST_BODY).await.ok();
    let mut body = sent.context("it was cut off, or is over the limit of 64 MiB")?.into();
    unpack(headers, &mut body)?;
    Ok(body)
}

/// On an error, `body` is still packed.
pub fn unpack(headers: &HeaderMap, body: &mut Vec<u8>) -> Result<()> {
    let lines = headers.get_all(CONTENT_ENCODING).into_iter();
    let lines: Vec<_> = lines.map(|line| String::from_utf8_lossy(line.as_bytes())).collect();
    for encoding in lines.join(",").to_ascii_lowercase().rsplit(',').map(str::trim) {
        let decoder: Box<dyn Read> = match encoding {
            // The answer to `HEAD` names an encoding and has no body.
            _ if body.is_empty() => continue,
            "" | "identity" => continue,
            "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(&body[..])),
            "deflate" => Box::new(ZlibDecoder::new(&body[..])),
            other => bail!("it is packed with {other}, which we cannot unpack"),
        };
        *body =
            read_body(decoder).with_context(|| format!("it cannot be unpacked as {encoding}"))?;
    }
    Ok(())
}

/// Whether its `Content-Type` holds `word`, such as "json".
pub fn is_kind(headers: &HeaderMap, word: &str) -> bool {
    let kind = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    kind.is_some_and(|kind| kind.to_ascii_lowercase().contains(word))
}
