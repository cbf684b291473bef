//! Spans to conversations: a general reader, and an adapter for what it cannot know of a format.
//!
//! An adapter says which values are turns and who speaks in them. Whatever it does not claim is
//! searched for further conversations, and then scanned as metadata.

mod anthropic;
mod bedrock;
mod blocks;
mod builder;
mod calls;
mod carried;
mod chatgpt_export;
mod claude_code;
mod claude_export;
mod codex;
mod duplicates;
mod exchange;
mod gemini;
mod gemini_interactions;
mod langchain;
mod layout;
mod members;
mod message;
mod named;
mod opaque;
mod open_webui;
mod openai_batch;
mod openai_chat;
mod openai_preference;
mod openai_responses;
mod opencode;
mod openhands;
mod otel_genai;
mod plain;
mod pydantic_ai;
mod roles;
mod rows;
mod runs;
mod search;
mod shape;
mod sharegpt;
mod site;
mod template;
mod text_file;
mod tree;
mod vercel_ui;
mod walk;
mod windows;
mod written;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::error::Error;
use crate::json::Node;
use crate::transcript::Transcript;
use crate::vocabulary::Speaker;
pub(crate) use blocks::item_ids;
use builder::{Builder, Scope};
pub use layout::{Branch, Citations, Hold, Layout, Order, Part, Place, TextNode};
use site::Site;
pub(crate) use text_file::TextFile;

/// The format of a record that holds no conversation. It is scanned as a document.
pub const UNKNOWN: &str = "unknown";

struct Format {
    name: &'static str,
    /// It is a way to write a message list, so `--input-format` can apply it to any such list.
    is_dialect: bool,
    recognise: fn(Site<'_>) -> bool,
    read: for<'d> fn(Site<'d>, &mut Builder<'d, '_>),
}

/// The first match wins.
const FORMATS: &[Format] = &[
    chatgpt_export::FORMAT,
    claude_export::FORMAT,
    open_webui::FORMAT,
    claude_code::FORMAT,
    codex::FORMAT,
    openhands::FORMAT,
    opencode::FORMAT,
    openai_batch::FORMAT,
    openai_preference::FORMAT,
    named::PI,
    named::COPILOT_CLI,
    named::GEMINI_CLI,
    named::GOOGLE_ADK,
    named::LIBRECHAT,
    named::OPENHANDS_SDK,
    named::ATIF,
    named::INSPECT,
    named::SWE_AGENT,
    pydantic_ai::FORMAT,
    otel_genai::FORMAT,
    named::EVENTS,
    langchain::FORMAT,
    sharegpt::FORMAT,
    vercel_ui::FORMAT,
    gemini::FORMAT,
    gemini_interactions::FORMAT,
    openai_responses::FORMAT,
    bedrock::FORMAT,
    anthropic::FORMAT,
    openai_chat::FORMAT,
    openai_chat::FINE_TUNING,
    plain::FORMAT,
];

/// What the operator says about input that cannot be recognised unaided.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Hints {
    /// The format of every record, by its name in reports.
    pub format: Option<String>,
    /// The JSON Pointer of the message list.
    pub messages_pointer: Option<String>,
    /// The JSON Pointer of the conversation's id.
    pub id_pointer: Option<String>,
    /// Who speaks under each role name of your own.
    pub roles: BTreeMap<String, Speaker>,
}

pub struct Conversation<'d> {
    pub format: &'static str,
    pub id: Option<String>,
    pub transcript: Transcript<'d>,
    pub layout: Layout<'d>,
}

/// The names that `--input-format` takes.
pub fn names() -> Vec<&'static str> {
    FORMATS.iter().chain(exchange::FORMATS).map(|format| format.name).collect()
}

/// The conversations of a record, at least one. Between them they cover all of its strings.
pub fn read<'d>(record: Node<'d>, hints: &Hints) -> Result<Vec<Conversation<'d>>, Error> {
    search::conversations(record, hints)
}

/// Whether `value` is one message or log line, so that an array of such values is one conversation.
pub fn is_message(value: Node<'_>, hints: &Hints) -> bool {
    match &hints.messages_pointer {
        Some(pointer) => pointer.is_empty(),
        None => {
            let joins = |message: Node<'_>| message::is_stated(message, hints) || !shape::is_span(message);
            is_log_line(value) || message::message_of(value, hints).map(Node::opened).is_some_and(joins)
        }
    }
}

/// For a line that is part of a conversation, the key that it shares with the other lines.
/// An empty key joins the lines around it.
pub fn line_group(line: Node<'_>, hints: &Hints) -> Option<String> {
    let key = || match &hints.id_pointer {
        _ if is_log_line(line) => None,
        Some(pointer) => line.select(pointer).pop(),
        None => message::conversation_key(line),
    };
    is_message(line, hints).then(|| key().map(|key| key.raw().to_owned()).unwrap_or_default())
}

fn is_log_line(line: Node<'_>) -> bool {
    claude_code::is_line(line) || codex::is_line(line) || openhands::is_event(line) || named::is_line(line)
}
