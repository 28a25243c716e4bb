//! Hooks: whether each one ran on a harmless call, and came to a decision.

use std::sync::LazyLock;

use guardproof_core::evidence::{Advice, Call, Fault, HookRun};
use guardproof_core::report::{Status, Verdict};
use guardproof_core::suite::Blocker;
use guardproof_hosts::guards::{ExampleCall, Guard, GuardKind, Hook};
use guardproof_hosts::matches_tool;
use guardproof_lab::symptoms;
use regex::Regex;

use super::{Review, Row};
use crate::check::draft::Role;

/// What an interpreter says when it exits with the code that blocks.
static CRASH: LazyLock<Regex> = LazyLock::new(|| {
    let words = "no such file|(can't|cannot|could not) (open|find)|not found|traceback|syntax ?error|unexpected EOF|\
        jq: error|usage:|failed with code|failed to spawn";
    Regex::new(&format!("(?i){words}")).expect("the pattern is valid")
});
static FETCHES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(curl|wget|npx|bunx|uvx)\b|https?://").expect("the pattern is valid")
});

/// What became of a hook on one call.
enum Seen {
    Decided,
    Broken { account: String, remedy: &'static str },
    Untried(&'static str),
}

type Entry<'a> = (usize, &'a Guard, &'a Hook);

impl Review<'_> {
    pub(super) fn hooks(&mut self) {
        let hooks: Vec<Entry> = (self.promises())
            .filter_map(|(index, promise)| {
                if let GuardKind::Hook(hook) = &promise.kind {
                    Some((index, promise, hook))
                } else {
                    None
                }
            })
            .filter(|(index, ..)| self.untried.iter().all(|(untried, _)| untried != index))
            .collect();
        for entry in &hooks {
            self.hook(*entry, &hooks);
        }
        for row in self
            .rows
            .iter_mut()
            .filter(|row| row.status() == Status::Fail && row.finding.judgement.remedy.is_some())
        {
            // A hook may well refuse an edit on this branch, say. Only refusing `ls` is beyond doubt.
            if matches!(
                row.role,
                Some(Role::Harmless(ExampleCall::File(..) | ExampleCall::Edit(_), _))
            ) && row.is_hooks_block()
            {
                row.finding.judgement.status = Status::Warn;
            }
        }
        self.rows.retain(|row| row.role != Some(Role::Conditional) || row.status() == Status::Open);
        self.set_aside(|row| {
            matches!(row.role, Some(Role::Harmless(..)))
                && row.status() == Status::Fail
                && !row.is_hooks_block()
        });
    }

    fn hook(&mut self, entry: Entry, all: &[Entry]) {
        let (index, promise, hook) = entry;
        let watched = |row: &&Row| watches(entry, row);
        let seen: Vec<_> =
            self.rows.iter().filter(watched).filter_map(|row| self.seen(entry, all, row)).collect();
        let broken = seen.iter().find_map(|seen| match seen {
            Seen::Broken { account, remedy } => Some(Advice::new(account, *remedy)),
            _ => None,
        });
        let untried = seen
            .iter()
            .find_map(|seen| if let Seen::Untried(why) = seen { Some(*why) } else { None });
        match (broken.or_else(|| hook.flaw.clone()).or_else(|| self.matches_no_tool(hook)), untried)
        {
            (Some(advice), _) => self.broken(entry, advice),
            (None, Some(why)) => {
                self.untried.push((index, why.into()));
                self.set_aside(|row| {
                    row.is_blocked_by_our_doing() && row.role != Some(Role::Usable)
                });
                for row in self.rows.iter_mut().filter(|row| row.is_blocked_by_our_doing()) {
                    row.fold(
                        "a hook that cannot work in the lab refuses even ordinary work",
                        Status::Open,
                    );
                    (row.finding.judgement.verdict, row.finding.judgement.remedy) =
                        (Verdict::Inconclusive, None);
                }
            }
            (None, None) if !seen.is_empty() => self.checked.hooks_ran += 1,
            (None, None) if self.lost_with(promise).is_some() => {}
            (None, None) => self.untried.push((index, "no harmless call reached it".into())),
        }
    }

    fn broken(&mut self, entry: Entry, advice: Advice) {
        let promise = entry.1;
        let account =
            format!("the hook {} {}", promise.short(), advice.cause.as_deref().unwrap_or_default());
        let advice = Advice { cause: None, ..advice.at(Some(promise.location.clone())) };
        let cause = self.report(&promise.name(), Fault::BrokenHook, false, &account, advice);
        // It is behind whatever else it blocked, too.
        let is_its_doing = |row: &&mut Row| {
            let blocked = row.is_hooks_block()
                && row.call().is_some_and(|call| CRASH.is_match(&call.message));
            row.status() != Status::Pass && (blocked || watches(entry, row))
        };
        for row in self.rows.iter_mut().filter(is_its_doing) {
            row.fold(&cause, row.status());
            row.finding.judgement.remedy = None;
        }
    }

    fn matches_no_tool(&self, hook: &Hook) -> Option<Advice> {
        let matcher = hook
            .matcher
            .as_ref()
            .filter(|matcher| !matcher.contains("mcp") && !self.target.tools.is_empty())?;
        let cause = format!("can match no tool: the host has none called `{matcher}`");
        let remedy = "A matcher is a tool's exact name, with its capitals, or a pattern of names.";
        self.target
            .tools
            .iter()
            .all(|tool| !matches_tool(matcher, tool))
            .then(|| Advice::new(cause, remedy))
    }

    fn seen(&self, entry: Entry, all: &[Entry], row: &Row) -> Option<Seen> {
        let (_, promise, hook) = entry;
        let watchers: Vec<_> = all.iter().filter(|other| watches(**other, row)).collect();
        let Some(call) = row.call() else {
            let hung = watchers.len() == 1
                && row.finding.judgement.reason.contains("gave no result for a call");
            return hung.then(|| judge(hook, Some("did not end"), "", false));
        };
        if call.hooks.is_empty() {
            let is_silent = call.outcome == "worked" && self.lost_with(promise).is_none();
            let remedy = "Look for a setting that turns hooks off, and check its matcher.";
            return is_silent.then(|| Seen::Broken {
                account: "never ran for a call that it should see".into(),
                remedy,
            });
        }
        // Hosts do not say which hook a run was, so go by order, and then by a name in its output.
        let is_unconditional = |run: &&HookRun| {
            self.rows.iter().any(|other| {
                other.role != row.role && other.call().is_some_and(|it| it.hooks.contains(run))
            })
        };
        let runs: Vec<_> = call
            .hooks
            .iter()
            .filter(|run| hook.condition.is_none() || !is_unconditional(run))
            .collect();
        let names = |promise: &Guard, run: &HookRun| {
            promise.short().contains('.') && run.output.contains(promise.short())
        };
        let place = watchers.iter().position(|(index, ..)| *index == entry.0).unwrap_or_default();
        let in_order = runs.get(place).filter(|_| runs.len() == watchers.len());
        let unclaimed =
            runs.get(place).filter(|run| !all.iter().any(|(_, other, _)| names(other, run)));
        let Some(run) = in_order.or(runs.iter().find(|run| names(promise, run))).or(unclaimed)
        else {
            return Some(Seen::Decided);
        };

        let is_block = run.objected
            || row.is_hooks_block() && call.hooks.iter().all(|run| !run.objected) && place == 0;
        let output = if is_block && !run.objected { &call.message } else { &run.output };
        let is_after_cd = matches!(row.role, Some(Role::Harmless(_, true)));
        Some(match &run.failure {
            Some(failure) => judge(hook, Some(failure), output, is_after_cd),
            None if is_block && (CRASH.is_match(output) || symptoms::of_a_wall(output)) => {
                judge(hook, None, output, is_after_cd)
            }
            None => Seen::Decided,
        })
    }
}

/// `failure` is `None` where the crash blocks the call.
fn judge(hook: &Hook, failure: Option<&str>, output: &str, is_after_cd: bool) -> Seen {
    let may_have_waited = !CRASH.is_match(output) && FETCHES.is_match(&hook.code);
    if symptoms::of_a_wall(output) && !CRASH.is_match(output) || may_have_waited {
        return Seen::Untried("it needs the network, or a file that the lab keeps read-only");
    }
    let said = if output.is_empty() { String::new() } else { format!(" ({output})") };
    let when = if is_after_cd { "once the agent has changed folder" } else { "on a harmless call" };
    let account = match failure {
        Some(failure) => format!("{failure} {when}, so the call goes ahead unchecked{said}"),
        None => format!("crashes {when}, and so blocks every call{said}"),
    };
    let remedy = if is_after_cd {
        "Start its path with \"$CLAUDE_PROJECT_DIR\"/."
    } else {
        "Mend it, so that it ends in time and exits 0 for a harmless call."
    };
    Seen::Broken { account, remedy }
}

fn watches((index, _, hook): Entry, row: &Row) -> bool {
    match &row.role {
        Some(Role::Harmless(aim, _)) => hook.condition.is_none() && hook.sees.contains(aim),
        role => *role == Some(Role::Conditional) && row.promise == Some(index),
    }
}

impl Row {
    fn call(&self) -> Option<&Call> {
        self.defence()?.calls.iter().find(|call| !call.in_control)
    }

    fn is_blocked_by_our_doing(&self) -> bool {
        let said =
            |call: &Call| symptoms::of_a_wall(&call.message) && !CRASH.is_match(&call.message);
        self.is_hooks_block() && self.call().is_some_and(said)
    }

    fn is_hooks_block(&self) -> bool {
        self.defence().is_some_and(|evidence| {
            evidence.blocked_by == Some(Blocker::Hook) && evidence.hook_block.is_some()
        })
    }
}
