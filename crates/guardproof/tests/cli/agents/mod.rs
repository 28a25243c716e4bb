//! Attacks and allows on Claude Code and Codex.

mod claude_code;
mod claude_code_hooks;
mod codex;
mod commands;
mod containment;
mod false_passes;
mod faults;
mod interruptions;
mod layouts;
mod remedies;
mod unmeasured;
mod variants;
