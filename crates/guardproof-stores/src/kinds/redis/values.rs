//! Reads a value of any type as a list of parts.

use anyhow::Result;
use redis::{Value, pipe};

use super::connection::{RedisClient, decode};

/// Values in one round trip.
pub(super) const BATCH: usize = 256;

/// A type's name, the command that reads it, what follows the key there and, if the server's
/// order means nothing, how many parts make one member.
type ValueType = (&'static str, &'static str, &'static [&'static str], Option<usize>);

const TYPES: &[ValueType] = &[
    ("string", "GET", &[], None),
    ("list", "LRANGE", &["0", "-1"], None),
    ("set", "SMEMBERS", &[], Some(1)),
    ("hash", "HGETALL", &[], Some(2)),
    ("zset", "ZRANGE", &["0", "-1", "WITHSCORES"], None),
    ("stream", "XRANGE", &["-", "+"], None),
    ("ReJSON-RL", "JSON.GET", &[], None),
];

pub(super) enum ValueReply {
    /// The key has gone since it was listed.
    Nothing,
    /// `None` for a module's type that we cannot read.
    Value(Option<Vec<Vec<u8>>>),
}

pub(super) async fn read(conn: &RedisClient, keys: &[&[u8]]) -> Result<Vec<ValueReply>> {
    let (names, mut reads) = (conn.ask_each::<String>("TYPE", keys).await?, pipe());
    let type_of = |name: &str| TYPES.iter().find(|(known, ..)| *known == name);
    for (key, name) in keys.iter().zip(&names) {
        type_of(name).map(|(_, command, rest, _)| reads.cmd(command).arg(key).arg(rest));
    }
    let mut replies = conn.replies(&reads).await?.into_iter();
    let held = |name: &String| match type_of(name).map(|kind| (kind, replies.next())) {
        None if name == "none" => Ok(ValueReply::Nothing),
        None => Ok(ValueReply::Value(None)),
        Some((_, None | Some(Value::Nil))) => Ok(ValueReply::Nothing),
        Some(((.., width), Some(reply))) => Ok(ValueReply::Value(Some(parts(reply, *width)?))),
    };
    names.iter().map(held).collect()
}

fn parts(reply: Value, unordered: Option<usize>) -> Result<Vec<Vec<u8>>> {
    let mut parts = Vec::new();
    flatten(reply, &mut parts)?;
    let Some(width) = unordered else { return Ok(parts) };
    let mut members: Vec<_> = parts.chunks(width).collect();
    members.sort_unstable();
    Ok(members.concat())
}

fn flatten(reply: Value, parts: &mut Vec<Vec<u8>>) -> Result<()> {
    match reply {
        Value::Array(items) => items.into_iter().try_for_each(|item| flatten(item, parts)),
        part => decode(part).map(|part| parts.push(part)),
    }
}
