//! `known = { reason, until }`: a failure that is accepted for a while.

use jiff::civil::Date;

use super::{Node, Read};

#[derive(Debug, Clone)]
pub struct Known {
    pub reason: String,
    /// The last day on which it counts.
    pub until: Date,
}

impl Known {
    pub(super) fn read(node: &Node) -> Read<Self> {
        node.only_keys(&["reason", "until"])?;
        let reason = node.required("reason")?.name()?.value;
        let until = node.required("until")?;
        let date = until.text().ok().and_then(|text| Date::strptime("%Y-%m-%d", text).ok());
        let no_date = || until.problem("this is not a date").help("write it as 2027-03-31");
        Ok(Self { reason, until: date.ok_or_else(no_date)? })
    }
}
