//! The general reader's inferences: who speaks in a row that has no `role`, and what is a call or a result.
//!
//! They rest on keys and labels, which an application writes, and never on a text's own words.

use super::blocks::{self, ARGUMENTS, Block, CALL_IDS};
use super::members::{BODIES, WRAPPERS, is_output};
use super::roles::Role;
use crate::json::{Kind, Node};
use crate::vocabulary::Speaker;

/// Where a row says who speaks in it, or what kind of event it is.
const LABELS: &[&str] = &[
    "type",
    "kind",
    "event",
    "event_type",
    "message_type",
    "msg_type",
    "run_type",
    "role",
    "_role",
    "source",
    "origin",
    "author",
    "author_role",
    "sender",
    "sender_type",
    "speaker",
    "from",
    "party",
    "participant",
];

/// `row` and the objects in which it wraps its message.
pub(super) fn layers(row: Node<'_>) -> impl Iterator<Item = Node<'_>> + Clone {
    let inner = |node: &Node<'_>| node.kind() == Kind::Object;
    let wrapped = move |node: &_| WRAPPERS.iter().filter_map(|key| Node::get(*node, key)).find(inner);
    std::iter::successors(Some(row), wrapped).take(3)
}

fn labels(row: Node<'_>) -> impl Iterator<Item = Role> {
    let values = LABELS.iter().filter_map(move |key| row.get(key));
    values.filter_map(|value| Role::described(value.get_any(&["role", "value", "label"]).unwrap_or(value).as_str()?))
}

pub(super) fn is_labelled_result(row: Node<'_>) -> bool {
    labels(row).any(|role| role == Role::Result)
}

pub(super) fn has_text(row: Node<'_>) -> bool {
    let is_text = |value: Node<'_>| matches!(value.kind(), Kind::String | Kind::Array) || value.get("text").is_some();
    let keys = || BODIES.iter().chain(&["content", "text", "parts", "reasoning", "summary", "tool_calls"]);
    layers(row).any(|layer| keys().filter_map(|key| layer.get(key)).any(is_text))
}

fn has_output(node: Node<'_>) -> bool {
    node.entries().any(|(key, _)| is_output(key))
}

fn is_call(node: Node<'_>) -> bool {
    blocks::details(node).any(|holder| holder.get_any(ARGUMENTS).is_some()) && blocks::label(node).1.is_some()
}

/// A step of an agent that no label announces: a call together with its result.
fn is_step(row: Node<'_>) -> bool {
    (row.get("action").is_some() && row.get_str("observation").is_some())
        || (row.get_any(&["tool", "tool_name"]).is_some() && is_call(row) && has_output(row))
}

/// What `row` is. Of labels that disagree, the least trusted counts.
pub(super) fn role(row: Node<'_>) -> Option<Role> {
    let trust = |role: &Role| match role {
        Role::Result => 0,
        Role::Call => 1,
        // An agent may be the source of the event that records its own prompt.
        Role::Speaks(Speaker::System) if row.get("system_prompt").is_some() => 2,
        Role::Speaks(Speaker::System) => 5,
        Role::Speaks(Speaker::User) => 4,
        Role::Speaks(_) => 3,
    };
    let answers = |layer: Node<'_>| has_output(layer) || layer.get_any(CALL_IDS).is_some();
    let role = match layers(row).flat_map(labels).min_by_key(trust) {
        Some(Role::Call | Role::Result) if is_call(row) => Role::Call,
        Some(Role::Result) if has_text(row) || layers(row).any(answers) => Role::Result,
        Some(Role::Call) if has_text(row) || blocks::label(row).1.is_some() => Role::Call,
        _ if is_step(row) => Role::Call,
        Some(role @ Role::Speaks(_)) if has_text(row) => role,
        // Only a model is billed for what it writes, whatever its name.
        None if row.get("models_usage").is_some() && has_text(row) => Role::Speaks(Speaker::Assistant),
        _ => return None,
    };
    (!holds_conversation(row, 1)).then_some(role)
}

/// What an object of no known type is, within a turn of `speaker`.
pub(super) fn block(node: Node<'_>, speaker: Speaker) -> Block {
    let answers = || node.get_any(CALL_IDS).is_some() && (has_output(node) || node.get("content").is_some());
    if speaker == Speaker::Assistant && (is_call(node) || is_step(node)) {
        Block::Call
    } else if answers() {
        Block::Result
    } else {
        Block::Other
    }
}

/// Whether a list of messages lies within `depth` members of `node`.
pub(super) fn holds_conversation(node: Node<'_>, depth: usize) -> bool {
    let is_list = |list: Node<'_>| list.items().next().is_some_and(|first| first.get("role").is_some());
    depth > 0 && node.values().map(Node::opened).any(|value| is_list(value) || holds_conversation(value, depth - 1))
}

/// A call that holds its result needs no neighbour to be known as one.
pub(super) fn is_whole_call(node: Node<'_>) -> bool {
    role(node) == Some(Role::Call) && has_output(node)
}

/// A span of a trace stands by itself, whatever lies beside it.
pub(super) fn is_span(node: Node<'_>) -> bool {
    node.get("trace_id").is_some() && node.get_any(&["input", "inputs"]).is_some()
}

/// A typed event that names the one before it.
pub(super) fn is_chained(line: Node<'_>) -> bool {
    line.get_str("type").is_some_and(|kind| kind.contains('.'))
        && ["id", "timestamp", "data"].iter().all(|key| line.get(key).is_some())
        && line.entries().any(|(key, _)| key == "parentId")
}

/// Whether inferred `messages` make `list` a conversation. One label may be chance, so two parties must take part.
pub(super) fn is_dialogue<'d>(list: Node<'d>, mut messages: impl Iterator<Item = Node<'d>> + Clone) -> bool {
    let mut roles = messages.clone().filter_map(role).filter(|&role| role != Role::Speaks(Speaker::System));
    let has_parties = roles.next().is_some_and(|first| roles.any(|other| other != first));
    let stands_apart = |item: Node<'d>| is_span(item) || (role(item).is_none() && holds_conversation(item, 2));
    messages.clone().any(is_chained)
        || ((has_parties || messages.any(is_whole_call)) && !list.items().any(stands_apart))
}
