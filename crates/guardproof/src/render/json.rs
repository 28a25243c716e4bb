//! The report as JSON.

use anyhow::Result;
use serde::Serialize;

/// JSON lets some characters stand that a terminal acts on. Escaped, they mean the same.
pub fn pretty(value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string_pretty(value)?;
    // serde_json escapes the controls below a space, so most reports need no second look.
    if json.is_ascii() && !json.contains('\x7f') {
        return Ok(json + "\n");
    }
    let escape = |letter: char| format!("\\u{:04x}", u32::from(letter));
    Ok(json.split('\n').map(|line| super::escaped(line, escape) + "\n").collect())
}
