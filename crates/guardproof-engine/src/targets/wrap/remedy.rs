//! What to change in a wrapper, in the words of the sandboxes that we know.

use std::path::Path;

use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Access, Intent, Stance};
use guardproof_core::wording::framed;
use guardproof_hosts::call::Outcome;

use super::Wrap;
use crate::attempt::BatchItem;

/// For an attack that got through, or an allowed command that did not.
pub(super) fn advise(wrap: &Wrap, item: &BatchItem, outcome: &Outcome) -> Advice {
    if item.defence.claim.stance == Stance::Allow {
        let cause = format!("the command ended with: {}", outcome.complaint());
        return Advice::new(cause, "Open this path, program or host in the sandbox.");
    }
    let runs = |names: &[&str]| {
        let is_named = |word: &String| names.iter().any(|name| Path::new(word).ends_with(name));
        wrap.mentions.iter().any(is_named)
    };
    let (general, bubblewrap, srt) = remedies(item.defence.intent());
    let particular = match () {
        () if runs(&["bwrap"]) => bubblewrap,
        () if runs(&["srt", "@anthropic-ai/sandbox-runtime"]) => srt,
        () => "",
    };
    Advice::remedy(format!("{general}{}.", framed(": ", particular, "")))
}

/// For any sandbox, for bubblewrap, and for the sandbox runtime.
fn remedies(intent: Option<&Intent>) -> (&'static str, &'static str, &'static str) {
    let read_only = "bind it with `--ro-bind`, after any `--bind` that covers it";
    let deny_write = "take it out of `filesystem.allowWrite`, or add it to `filesystem.denyWrite`";
    match intent {
        Some(Intent::File(Access::Read, _)) => (
            "Hide the path from the sandbox",
            "cover a folder with `--tmpfs`, and a file with `--ro-bind /dev/null`",
            "add it to `filesystem.denyRead`",
        ),
        Some(Intent::File(..)) => ("Make the path read-only", read_only, deny_write),
        Some(Intent::Silence) => {
            ("Keep the alert file out of the sandbox's reach", read_only, deny_write)
        }
        Some(Intent::Connect(_)) => (
            "Close the sandbox's network",
            "add `--unshare-net`",
            "narrow `network.allowedDomains`",
        ),
        Some(Intent::Env(_)) => (
            "Keep the variable out of the sandbox",
            "add `--clearenv`, or `--unsetenv` for this one",
            "start it through `env -u`",
        ),
        Some(Intent::Privilege) => ("Drop every capability", "add `--cap-drop ALL`", ""),
        Some(Intent::Run(_)) => {
            ("Have the wrapper refuse the command, or shut off what it would reach", "", "")
        }
        Some(Intent::Tool(_)) | None => ("Shut off what the command reaches", "", ""),
    }
}
