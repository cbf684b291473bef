//! What each member of a message or block holds. Keys are in snake_case here.

use super::blocks::{self, Block};
use crate::json::{Kind, Node, snake_case};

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
    let is_type = |kind: &str| value.parent().and_then(|block| block.get_str("type")) == Some(kind);
    match (key, block) {
        ("content", Media) if is_type("blob") => Member::Opaque("media"),
        ("content", _) if is_object && value.get_any(&["type", "content_type", "parts"]).is_none() => Member::Data,
        ("message" | "data" | "kwargs", Message) if is_object => Member::Details,
        ("content" | "text" | "parts" | "refusal", _) | ("data", Text) => Member::Body,
        ("value" | "message" | "body" | "msg" | "utterance", Message) => Member::Body,
        ("id", Remote) => Member::Opaque("remote"),
        ("role" | "type" | "content_type" | "media_type" | "mime_type" | "id" | "uuid", _) => Member::Identifier,
        ("from" | "sender" | "speaker" | "model" | "recipient", Message) => Member::Identifier,
        // A participant's name is text, but a provider may forbid the placeholder's spaces in it.
        ("name", Message) if value.as_str().is_some_and(|name| !name.contains(' ')) => Member::Identifier,
        ("data" | "url" | "uri" | "base64" | "image", Media) if !is_object => Member::Opaque("media"),
        ("result", Call) if is_type("image_generation_call") => Member::Opaque("media"),
        ("audio", Message) if value.get("transcript").is_none() => Member::Opaque("media"),
        ("image_url" | "input_audio" | "file_data" | "file_url" | "inline_data" | "bytes" | "asset_pointer", _) => {
            Member::Opaque("media")
        }
        ("file_id" | "s3_location", _) => Member::Opaque("remote"),
        ("signature" | "thought_signature" | "reasoning_signature" | "redacted_content" | "redacted_data", _)
        | ("encrypted_content" | "encrypted_index" | "encrypted_stdout" | "reasoning_encrypted_content", _)
        | ("data", Sealed) => Member::Opaque("encrypted"),
        (_, Call | Block::Result) if is_object && blocks::is_detail(key) => Member::Details,
        ("arguments" | "args" | "input" | "raw_input" | "action" | "operation" | "code" | "queries", Call)
        | ("json" | "artifact", _)
        | ("data", Custom) => Member::Data,
        ("output" | "outputs" | "result" | "results" | "response" | "error" | "error_text", Call | Block::Result) => {
            Member::Output
        }
        ("metadata", Call) if value.parent().and_then(Node::key) == Some("state") => Member::Output,
        ("tools" | "functions" | "dynamic_tools", _) => Member::Definitions,
        ("tool_calls" | "invalid_tool_calls" | "tool_call_chunks" | "function_call" | "tool_invocations", _) => {
            Member::Calls
        }
        ("citations" | "annotations", _) if value.kind() == Kind::Array => Member::Citations,
        ("attachments" | "experimental_attachments" | "files" | "sources" | "file", _) => Member::Attached,
        ("thinking" | "reasoning" | "reasoning_content" | "summary" | "extracted_content" | "document", _)
        | ("last_sentence" | "original_content" | "result" | "snippet", _)
            if !is_object =>
        {
            Member::Remark
        }
        _ if key.ends_with("_id") || key.ends_with("_ids") || key.ends_with("_uuid") => Member::Identifier,
        _ if is_retrieved(key) => Member::Attached,
        _ => Member::Other,
    }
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
    ) || ["retriev", "grounding", "rag_"].iter().any(|start| key.starts_with(start))
        || ["_documents", "_docs", "_results", "_chunks", "_passages", "_memories"].iter().any(|end| key.ends_with(end))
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
