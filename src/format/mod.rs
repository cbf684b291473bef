//! Spans to conversations: an adapter for each wire format.
//!
//! An adapter says which values are turns and who speaks in them. Whatever it does not claim is
//! scanned all the same, as metadata.

mod anthropic;
mod blocks;
mod builder;
mod layout;
mod openai_chat;
mod plain;
mod roles;
mod sharegpt;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::error::Error;
use crate::json::{Kind, Node};
use crate::transcript::Transcript;
use crate::vocabulary::Speaker;
use builder::Builder;
pub(crate) use layout::{Layout, Order};

/// The format of a record that holds no conversation. Its strings are scanned and it is kept.
pub(crate) const UNKNOWN: &str = "unknown";

struct Format {
    name: &'static str,
    recognise: fn(Node<'_>) -> bool,
    read: for<'d> fn(Node<'d>, &mut Builder<'d, '_>),
}

/// The first match wins.
const FORMATS: &[Format] = &[sharegpt::FORMAT, anthropic::FORMAT, openai_chat::FORMAT, plain::FORMAT];

/// What the operator says about input that cannot be recognised unaided.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Hints {
    pub format: Option<String>,
    pub messages_pointer: Option<String>,
    pub id_pointer: Option<String>,
    pub roles: BTreeMap<String, Speaker>,
}

pub(crate) struct Conversation<'d> {
    pub format: &'static str,
    pub id: Option<String>,
    pub transcript: Transcript<'d>,
    pub layout: Layout<'d>,
}

/// The names that `--input-format` takes.
pub(crate) fn names() -> Vec<&'static str> {
    FORMATS.iter().map(|format| format.name).collect()
}

/// The conversations of a record, at least one. Between them they cover all of its strings.
pub(crate) fn read<'d>(record: Node<'d>, hints: &Hints) -> Result<Vec<Conversation<'d>>, Error> {
    let root = record.opened();
    let format = FORMATS.iter().find(|format| match &hints.format {
        Some(name) => format.name == name,
        None => (format.recognise)(root),
    });
    let mut builder = Builder::new(root, hints);
    if let Some(format) = format {
        (format.read)(root, &mut builder);
    }
    Ok(vec![builder.finish(record, format.map_or(UNKNOWN, |format| format.name))?])
}

/// Whether `value` is one message, so that an array of such values is one conversation.
pub(crate) fn is_message(value: Node<'_>) -> bool {
    value.get_str("role").is_some() && value.get("messages").is_none()
}

/// For a line that is part of a conversation, the key that it shares with the other lines.
/// An empty key joins the lines around it.
pub(crate) fn line_group(line: Node<'_>) -> Option<String> {
    let key = || line.get_any(&["conversation_id", "session_id", "thread_id", "chat_id"]);
    is_message(line).then(|| key().map(|key| key.raw().to_owned()).unwrap_or_default())
}

/// The message list of a request body, or the value itself when it is such a list.
fn message_list(root: Node<'_>) -> Option<Node<'_>> {
    match root.get("messages").map(Node::opened) {
        Some(list) => Some(list).filter(|list| list.kind() == Kind::Array),
        None => Some(root).filter(|root| root.items().any(is_message)),
    }
}
