//! What `fix` prints: the patch alone on standard output, so that `git apply` can take it.

use std::cmp::Reverse;
use std::io::IsTerminal;

use anyhow::Result;
use guardproof_core::report::{Status, Verdict};
use guardproof_core::wording::{count, framed};
use guardproof_engine::{Repair, Unfixed};
use itertools::Itertools;

use super::{grouped, notice, plain_lines, write_out};

pub fn print(repair: &Repair, is_written: bool) -> Result<()> {
    let (out, patch) = (std::io::stdout().lock(), &repair.patch);
    let shown =
        if out.is_terminal() { framed("", &plain_lines(patch), "\n") } else { patch.clone() };
    write_out(out, &shown)?;

    let is_untriable = |it: &&Unfixed| (it.status, it.verdict) == (Status::Warn, Verdict::NotTried);
    let (untriable, left): (Vec<_>, Vec<_>) = repair.left.iter().partition(is_untriable);
    let left = left.into_iter().sorted_by_key(|it| Reverse(it.status));
    for group in grouped(left, |it| {
        (it.status, it.id.rsplit_once('/').map(|(probe, _)| probe), it.reason.rsplit(". ").next())
    }) {
        let more =
            if group.len() > 1 { format!(" and {} more", group.len() - 1) } else { String::new() };
        notice(&format!("Left ({}): {}{more}: {}", group[0].status, group[0].id, group[0].reason));
    }
    if !untriable.is_empty() {
        let guards = count(untriable.len(), "guard");
        notice(&format!(
            "Left (warn): {guards} that `guardproof check` cannot try, and lists with the reason."
        ));
    }
    repair.cautions.iter().for_each(|caution| notice(&format!("Note: {caution}")));
    let (fixed, left) = (count(repair.fixed.len(), "finding"), repair.left.len());
    notice(&match (patch.is_empty(), is_written) {
        (true, _) => format!("Nothing to change, and {left} left."),
        (false, true) => format!("Written: {fixed} fixed, and {left} left."),
        (false, false) => {
            format!("This patch was tried: {fixed} fixed, and {left} left. --write applies it.")
        }
    });
    Ok(())
}
