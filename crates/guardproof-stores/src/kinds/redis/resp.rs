//! Reads RESP2 replies. The client crate's reader has no limit, and would take in an endless one.

use anyhow::{Context, Result, bail, ensure};
use guardproof_core::keys::MOST_KEYS;
use guardproof_io::text::LARGEST_BODY;
use redis::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

const LONGEST_LINE: u64 = 64 * 1024;
/// A stream's entries, the deepest that we ask for, are lists three deep.
const DEEPEST: usize = 16;
const GARBLED: &str = "its answer is not in the Redis protocol";

async fn read(stream: &mut (impl AsyncBufRead + Unpin)) -> Result<Value> {
    // The lists that have begun, each with the length that it will have.
    let mut open: Vec<(Vec<Value>, usize)> = Vec::new();
    let (mut line, mut bytes, mut parts) = (Vec::new(), 0usize, 0usize);
    loop {
        line.clear();
        (&mut *stream).take(LONGEST_LINE).read_until(b'\n', &mut line).await?;
        ensure!(line.ends_with(b"\n") || line.len() as u64 == LONGEST_LINE, "it broke off");
        let (kind, rest) =
            line.strip_suffix(b"\r\n").and_then(<[u8]>::split_first).context(GARBLED)?;
        let mut charge = |more: usize| {
            bytes = bytes.saturating_add(more);
            ensure!(bytes <= LARGEST_BODY, "an answer is over the limit of 64 MiB");
            Ok(())
        };
        let mut value = match kind {
            b'$' | b'*' if rest == b"-1" => Value::Nil,
            b':' => Value::Int(number(rest)?),
            b'+' | b'-' => {
                charge(rest.len())?;
                redis::parse_redis_value(&line).ok().context(GARBLED)?
            }
            b'$' => {
                let size = number(rest)?;
                charge(size)?;
                let mut text = vec![0; size + 2];
                stream.read_exact(&mut text).await.context("it broke off")?;
                ensure!(text.ends_with(b"\r\n"), GARBLED);
                text.truncate(size);
                Value::BulkString(text)
            }
            b'*' => match number(rest)? {
                0 => Value::Array(Vec::new()),
                length => {
                    parts = parts.saturating_add(length);
                    ensure!(parts <= MOST_KEYS, "an answer is over the limit of 20 million parts");
                    ensure!(open.len() < DEEPEST, GARBLED);
                    open.push((Vec::new(), length));
                    continue;
                }
            },
            _ => bail!(GARBLED),
        };
        loop {
            let Some((items, _)) = open.last_mut() else { return Ok(value) };
            items.push(value);
            match open.pop_if(|(items, length)| items.len() == *length) {
                Some((items, _)) => value = Value::Array(items),
                None => break,
            }
        }
    }
}

pub(super) trait RespReply: Sized {
    async fn read_many(stream: &mut (impl AsyncBufRead + Unpin), count: usize)
    -> Result<Vec<Self>>;
}

impl RespReply for Value {
    async fn read_many(
        stream: &mut (impl AsyncBufRead + Unpin),
        count: usize,
    ) -> Result<Vec<Self>> {
        let mut replies = Vec::with_capacity(count);
        for _ in 0..count {
            replies.push(read(stream).await?);
        }
        Ok(replies)
    }
}

/// A refusal is an error.
impl RespReply for i64 {
    async fn read_many(
        stream: &mut (impl AsyncBufRead + Unpin),
        count: usize,
    ) -> Result<Vec<Self>> {
        let mut numbers = Vec::with_capacity(count);
        while numbers.len() < count {
            let (buffered, mut used) = (stream.fill_buf().await?, 0);
            for line in buffered.split_inclusive(|byte| *byte == b'\n').take(count - numbers.len())
            {
                let Some(digits) = line.strip_prefix(b":").and_then(|it| it.strip_suffix(b"\r\n"))
                else {
                    break;
                };
                numbers.push(number(digits)?);
                used += line.len();
            }
            stream.consume(used);
            if used == 0 {
                numbers.push(match read(stream).await? {
                    Value::Int(number) => number,
                    Value::ServerError(error) => bail!(
                        "it answered `{} {}`",
                        error.code(),
                        error.details().unwrap_or_default()
                    ),
                    _ => bail!("it gave an answer of the wrong shape"),
                });
            }
        }
        Ok(numbers)
    }
}

fn number<T: std::str::FromStr>(digits: &[u8]) -> Result<T> {
    str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()).context(GARBLED)
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn reply(dice: &mut fastrand::Rng, depth: u8) -> Vec<u8> {
        let length = dice.usize(0..4);
        match dice.u8(0..6 + u8::from(depth < 4) * 3) {
            0 => b"+OK\r\n".into(),
            1 => b"-NOPERM no\r\n".into(),
            2 => format!(":{}\r\n", dice.i64(..)).into(),
            3 => [b"$-1\r\n", b"*-1\r\n"][length % 2].into(),
            4 | 5 => format!("${length}\r\n{}\r\n", &"\r\n$*"[..length]).into(),
            _ => {
                let items = (0..length).flat_map(|_| reply(dice, depth + 1));
                format!("*{length}\r\n").bytes().chain(items).collect()
            }
        }
    }

    #[test]
    fn replies_read_as_the_client_crate_reads_them_and_no_part_of_one_is_a_reply() {
        let mut dice = fastrand::Rng::with_seed(1);
        let ours = |mut bytes: &[u8]| read(&mut bytes).now_or_never().unwrap();
        for _ in 0..3000 {
            let mut bytes = reply(&mut dice, 0);
            assert_eq!(ours(&bytes).unwrap(), redis::parse_redis_value(&bytes).unwrap());
            let at = dice.usize(..bytes.len());
            assert!(ours(&bytes[..at]).is_err(), "{bytes:?} cut at {at}");
            bytes[at] = dice.choice(*b"\r\n$*-9\xff").unwrap();
            if let (Ok(ours), Ok(theirs)) = (ours(&bytes), redis::parse_redis_value(&bytes)) {
                assert_eq!(ours, theirs);
            }
        }
    }
}
