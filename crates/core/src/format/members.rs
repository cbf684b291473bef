//! What each member of a message or block holds. Keys are in snake_case here.

use super::blocks::{self, Block};
use super::roles::Role;
use crate::json::{Kind, Node, snake_case};
use crate::vocabulary::Flag;

/// Where a row keeps the object that is its message.
pub(super) const WRAPPERS: &[&str] = &["message", "llm_message", "msg", "data", "payload", "item", "event", "content"];
/// Where a message keeps its content, besides `content`, `text` and `parts`.
pub(super) const BODIES: &[&str] = &[
    "value",
    "message",
    "body",
    "msg",
    "utterance",
    "mes",
    "said",
    "contents",
    "blocks",
    "items",
    "_content",
    "system_prompt",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Member {
    Identifier,
    /// Not inspected, for the given reason.
    Opaque(&'static str),
    /// The content of the message or block.
    Body,
    /// Prose that accompanies the content, such as reasoning.
    Remark,
    /// More members of the same message or block.
    Details,
    /// A call's or an application's own data, in which no key means anything to us.
    Data,
    /// What a tool returned.
    Output,
    /// The results of a message's calls.
    Results,
    /// Files and retrieved documents.
    Attached,
    Definitions,
    Calls,
    Citations,
    Other,
}

pub(super) fn classify(key: &str, value: Node<'_>, block: Block) -> Member {
    use Block::{Call, Custom, Media, Message, Remote, Sealed, Text};
    let is_object = value.kind() == Kind::Object;
    let is_one_word = || value.as_str().is_some_and(|name| !name.contains(' '));
    let is_type = |kind: &str| value.parent().and_then(|block| block.get_str("type")) == Some(kind);
    let is_beside = |keys: &[&str]| value.parent().and_then(|block| block.get_any(keys)).is_some();
    match (key, block) {
        ("content", Call) if is_beside(blocks::ARGUMENTS) => Member::Output,
        ("response", Call) if is_beside(&["observation"]) => Member::Remark,
        ("content", Media) if is_type("blob") => Member::Opaque("media"),
        ("content", _) if is_object && value.get_any(&["type", "content_type", "parts"]).is_none() => Member::Data,
        (_, Message) if is_object && (key == "kwargs" || (key != "content" && WRAPPERS.contains(&key))) => {
            Member::Details
        }
        ("content" | "text" | "parts" | "refusal", _) | ("data" | "value", Text) => Member::Body,
        (_, Message) if BODIES.contains(&key) => Member::Body,
        (_, Message) if holds_results(key) => Member::Results,
        ("id", Remote) => Member::Opaque("remote"),
        ("role" | "type" | "part_kind" | "content_type" | "media_type" | "mime_type" | "id" | "uuid", _) => {
            Member::Identifier
        }
        ("kind" | "source" | "author" | "message_type", Message)
            if value.as_str().and_then(Role::described).is_some() =>
        {
            Member::Identifier
        }
        // An envelope's own verdict, such as `instruction_override_attempt`, reads like an attack.
        ("flags", Message) if value.kind() == Kind::Array && value.items().all(is_flag) => Member::Identifier,
        // A participant's name is text, but a provider may forbid the placeholder's spaces in it.
        ("name", Message) if is_one_word() => Member::Identifier,
        ("from" | "sender" | "speaker" | "model" | "recipient", Message) if is_one_word() || is_object => {
            Member::Identifier
        }
        ("data" | "url" | "uri" | "base64" | "image", Media) if !is_object => Member::Opaque("media"),
        ("result", Call) if is_type("image_generation_call") => Member::Opaque("media"),
        ("audio", Message) if value.get("transcript").is_none() => Member::Opaque("media"),
        ("image_url" | "input_audio" | "file_data" | "file_url" | "inline_data" | "bytes" | "asset_pointer", _) => {
            Member::Opaque("media")
        }
        ("file_id" | "s3_location", _) => Member::Opaque("remote"),
        ("signature" | "thought_signature" | "reasoning_signature" | "redacted_content" | "redacted_data", _)
        | ("encrypted_content" | "encrypted_index" | "encrypted_stdout" | "reasoning_encrypted_content", _)
        | ("thinking_signature" | "text_signature", _)
        | ("data", Sealed) => Member::Opaque("encrypted"),
        (_, Call | Block::Result) if blocks::is_detail(key, value) => Member::Details,
        (_, Call) if blocks::ARGUMENTS.contains(&key) => Member::Data,
        ("parameters" | "params" | "action" | "operation" | "code" | "queries", Call)
        | ("json" | "artifact", _)
        | ("data", Custom) => Member::Data,
        ("output" | "outputs" | "result" | "results" | "response" | "error" | "error_text", Call | Block::Result) => {
            Member::Output
        }
        ("observation" | "tool_return", Call | Block::Result) => Member::Output,
        ("metadata", Call) if value.parent().and_then(Node::key) == Some("state") => Member::Output,
        ("tools" | "functions" | "dynamic_tools" | "tool_definitions", _) => Member::Definitions,
        ("tool_calls" | "invalid_tool_calls" | "tool_call_chunks" | "function_call" | "tool_invocations", _) => {
            Member::Calls
        }
        ("citations" | "annotations", _) if value.kind() == Kind::Array => Member::Citations,
        ("attachments" | "experimental_attachments" | "files" | "sources" | "file", _) => Member::Attached,
        ("thinking" | "reasoning" | "reasoning_content" | "summary" | "extracted_content" | "document", _)
        | ("last_sentence" | "original_content" | "result" | "snippet" | "thought" | "reasoning_text", _)
            if !is_object =>
        {
            Member::Remark
        }
        _ if key.ends_with("_id") || key.ends_with("_ids") || key.ends_with("_uuid") => Member::Identifier,
        _ if is_retrieved(key) => Member::Attached,
        _ => Member::Other,
    }
}

fn is_flag(item: Node<'_>) -> bool {
    serde_json::from_str::<Flag>(item.raw()).is_ok()
}

/// Whether applications keep under `key` what they looked up for the model.
pub(super) fn is_retrieved(key: &str) -> bool {
    matches!(
        key,
        "page_content"
            | "documents"
            | "docs"
            | "context"
            | "contexts"
            | "passages"
            | "chunks"
            | "snippets"
            | "excerpts"
            | "knowledge"
            | "memory"
            | "memories"
            | "references"
            | "sources"
            | "attachments"
            | "observation"
            | "context_items"
            | "state_delta"
    ) || ["retriev", "grounding", "rag_"].iter().any(|start| key.starts_with(start))
        || ["_documents", "_docs", "_results", "_chunks", "_passages", "_memories"].iter().any(|end| key.ends_with(end))
}

fn holds_results(key: &str) -> bool {
    let key = key.strip_suffix('s').unwrap_or(key);
    let what = ["tool_call_", "tool_", "function_"].iter().find_map(|start| key.strip_prefix(start));
    key == "observation" || matches!(what, Some("result" | "output" | "response" | "return"))
}

/// Whether a member of a call holds what the tool returned.
pub(super) fn is_output(key: &str) -> bool {
    has_word(key, &["result", "results", "output", "outputs", "observation", "return", "stdout", "stderr"])
}

/// Whether one of the words of `key` is among `words`.
pub(super) fn has_word(key: &str, words: &[&str]) -> bool {
    snake_case(key, &mut [0; 48]).split(['_', '.']).any(|word| words.contains(&word))
}

/// A bit for each key that decides what a model is shown. Parsers disagree on which of two counts.
#[inline]
pub(super) fn structural_bit(key: &str) -> u64 {
    macro_rules! bits {
        ($bit:expr;) => { 0 };
        ($bit:expr; $name:literal $($rest:literal)*) => { if key == $name { $bit } else { bits!($bit << 1; $($rest)*) } };
    }
    bits!(1u64; "role" "content" "type" "text" "messages" "conversations" "from" "value" "system" "tools" "tool_calls"
        "tool_call_id" "tool_use_id" "call_id" "function" "function_call" "function_response" "tool_use" "tool_result"
        "arguments" "args" "input" "output" "parts" "contents" "instructions" "system_instruction" "message" "author"
        "sender" "mapping" "chat_messages" "history" "payload" "body" "data" "kwargs" "signature" "parent"
        "parent_id" "parent_uuid" "result")
}
