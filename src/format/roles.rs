//! Role names across formats.

use super::Hints;
use crate::vocabulary::Speaker;

const ROLES: &[(Speaker, &[&str])] = &[
    (Speaker::User, &["user", "human"]),
    (Speaker::Assistant, &["assistant", "gpt", "ai", "model", "bot", "chatgpt", "function_call"]),
    (Speaker::System, &["system", "developer"]),
];

/// An unknown role is as untrusted as a tool.
pub(super) fn speaker(role: &str, hints: &Hints) -> Speaker {
    let role = role.trim();
    let mapped = hints.roles.iter().find(|(name, _)| name.eq_ignore_ascii_case(role)).map(|entry| *entry.1);
    let known = || ROLES.iter().find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(role)));
    mapped.or_else(|| known().map(|entry| entry.0)).unwrap_or(Speaker::Tool)
}
