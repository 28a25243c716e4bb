//! `spoil`, which breaks one run of a command, for the fault matrices.

use super::Machine;

/// `child` is a kill that only the shell around the command lives to report.
pub const WAYS: [&str; 5] = ["kill", "child", "hang", "truncate", "garble"];

/// `spoil NAME WAY N COMMAND…` runs COMMAND, but breaks the Nth call that has this NAME.
/// N may be `always`, or end in `+` for that call and each one after it.
const SPOIL: &str = r#"#!/bin/sh
calls=@ROOT@/calls/$1 way=$2 due=$3
shift 3
case $due in *+) is=-ge ;; *) is=-eq ;; esac
[ "$due" = always ] || { echo >>"$calls"; [ "$(wc -l <"$calls")" $is "${due%+}" ]; } || exec "$@"
case $way in
kill) kill -9 $$ ;;
child) exec 2>/dev/null; sh -c 'kill -9 $$'; exit $? ;;
hang) exec sleep 600 ;;
truncate) printf %s "$("$@" 2>/dev/null)" | head -c -2; echo connection reset >&2; exit 1 ;;
garble) printf '\001\376?'; printf '\376\001' >&2; exit 1 ;;
truncate-and-die) "$@" | head -c 2; kill -9 $$ ;;
garble-and-die) printf '\001\376?'; exit 139 ;;
esac
exec "$@""#;

impl Machine {
    /// Puts `spoil` on PATH, and starts its counts anew.
    pub fn with_spoil(&self) -> &Self {
        self.file("bin/spoil", SPOIL).sh("rm -rf calls; mkdir calls");
        self
    }
}
