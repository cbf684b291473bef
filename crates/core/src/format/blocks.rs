//! Tells content blocks apart. Frameworks embed their providers' blocks, so one table knows them all.

use std::borrow::Cow;

use super::calls::Label;
use super::roles::Role;
use crate::json::{Kind, Node, same_key, snake_case};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Block {
    Message,
    Text,
    /// A call. A hosted tool's block holds its result too.
    Call,
    Result,
    Reasoning,
    /// Reasoning whose signature covers everything before it.
    Sealed,
    /// Signed content that stands or falls with its turn.
    Frozen,
    /// A document or search result.
    Source,
    /// An application's own data.
    Custom,
    Media,
    /// A reference to content that the provider stores.
    Remote,
    Other,
}

/// Where a result names its call.
pub(super) const CALL_IDS: &[&str] =
    &["call_id", "tool_call_id", "tool_use_id", "source_call_id", "tool_id", "action_id"];
pub(super) const ARGUMENTS: &[&str] =
    &["arguments", "args", "input", "inputs", "raw_input", "raw_args", "tool_input", "tool_args", "action_input"];
const NAMES: &[&str] = &["name", "tool_name", "function_name", "tool", "function"];

/// The `type` of a block, item or line, in lower case. Empty when it has none.
pub(super) fn kind(node: Node<'_>) -> Cow<'_, str> {
    let kind = node.get_str("type").unwrap_or_default();
    if kind.bytes().any(|byte| byte.is_ascii_uppercase()) { kind.to_ascii_lowercase().into() } else { kind.into() }
}

/// The members in which a call or result keeps its details.
pub(super) fn is_detail(key: &str, value: Node<'_>) -> bool {
    let names_call = || value.get_any(CALL_IDS).or(value.get_any(NAMES).and(value.get_any(ARGUMENTS))).is_some();
    value.kind() == Kind::Object
        && (matches!(key, "function" | "custom" | "tool_invocation" | "state")
            || matches!(by_key(key), Block::Call | Block::Result)
            || (matches!(key, "data" | "payload" | "value") && names_call()))
}

/// A call or result, and the objects within it that hold its details.
pub(super) fn details<'d>(node: Node<'d>) -> impl Iterator<Item = Node<'d>> + use<'d> {
    let inner = |node: &Node<'d>| {
        let mut members = node.entries().filter(|(_, value)| value.kind() == Kind::Object);
        members.find(|&(key, value)| is_detail(snake_case(key, &mut [0; 48]), value)).map(|entry| entry.1)
    };
    std::iter::successors(Some(node), inner).take(3)
}

pub(super) fn classify(node: Node<'_>) -> Block {
    let mut buffer = [0; 48];
    let Some(kind) = ["type", "part_kind", "block_type", "$type"].iter().find_map(|key| node.get_str(key)) else {
        // Pydantic AI's files.
        if node.get_str("kind").is_some_and(|kind| kind == "binary" || kind.ends_with("-url")) {
            return Block::Media;
        }
        // Gemini and Bedrock name a block by its key.
        if node.parent().is_none_or(|list| list.kind() != Kind::Array) {
            return Block::Other;
        }
        let members = node.entries().filter(|(_, value)| value.kind() == Kind::Object);
        let mut blocks = members.map(|(key, _)| by_key(snake_case(key, &mut buffer)));
        let unnamed = if node.get("thought").is_some() { Block::Reasoning } else { Block::Other };
        return blocks.find(|&block| block != Block::Other).unwrap_or(unnamed);
    };
    match snake_case(kind, &mut buffer) {
        "text" | "input_text" | "output_text" => Block::Text,
        "thinking" | "redacted_thinking" | "reasoning" | "reasoning_content" | "reasoning.text" => reasoning(node),
        "thought" if has(node, "signature") => Block::Frozen,
        "thought" => Block::Reasoning,
        "compaction" if has(node, "signature") => Block::Frozen,
        "document" | "search_result" | "source_url" | "source_document" | "text_plain" => Block::Source,
        "file" | "input_file" | "image" | "audio" | "video" | "media" | "blob" | "uri" | "base64" | "url" => {
            Block::Media
        }
        "item_reference" => Block::Remote,
        "dynamic_tool" | "tool_invocation" | "tool_call_chunk" | "mcp_approval_request" => Block::Call,
        "tool_search_output" | "mcp_approval_response" | "retry_prompt" => Block::Result,
        "tool" if node.get("state").is_some() && node.get("call_id").is_some() => Block::Call,
        // The AI SDK names a part after its tool, whatever that is called.
        name if name.starts_with("tool_") && node.get("state").is_some() => Block::Call,
        name if name.starts_with("data_") => Block::Custom,
        name if name.ends_with("tool_use") || name.ends_with("_call") => Block::Call,
        name if ["tool_result", "_call_output", "_call_response"].iter().any(|end| name.ends_with(end)) => {
            Block::Result
        }
        name if name.ends_with("_result") && node.get("call_id").is_some() => Block::Result,
        name => match Role::of_tool(name) {
            Some(Role::Call) => Block::Call,
            Some(_) => Block::Result,
            None => Block::Other,
        },
    }
}

/// The maps in which frameworks keep each provider's own data about a block.
pub(super) fn provider_data(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let is_holder = |key: &str| {
        let holders = ["provider_metadata", "provider_options", "call_provider_metadata", "result_provider_metadata"];
        holders.iter().chain(&["metadata", "extra_content"]).any(|name| same_key(key, name))
    };
    node.entries().filter(move |(key, _)| is_holder(key)).flat_map(|(_, holder)| holder.values())
}

/// The members of a part that name an item which the provider stores.
pub(crate) fn item_ids(part: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    provider_data(part).filter_map(|provider| provider.get("item_id"))
}

pub(super) fn has_thought_signature(call: Node<'_>) -> bool {
    let own = [call].into_iter().chain(call.get_any(&["provider_specific_fields", "extras", "function"]));
    own.chain(provider_data(call)).any(|holder| holder.get("thought_signature").is_some())
}

/// Whether the provider ran this call and keeps its result. Anthropic and Google are sent the result itself.
pub(super) fn is_hosted(call: Node<'_>) -> bool {
    let is_resent = |provider: Node<'_>| matches!(provider.key(), Some("anthropic" | "google" | "vertex"));
    call.get("provider_executed").is_some_and(|flag| flag.raw() == "true")
        && !call.get_str("tool_call_id").is_some_and(|id| id.contains("toolu_"))
        && !provider_data(call).any(is_resent)
}

fn by_key(key: &str) -> Block {
    match key {
        "function_call" | "tool_call" | "tool_use" | "executable_code" => Block::Call,
        "function_response" | "tool_response" | "tool_result" | "code_execution_result" => Block::Result,
        "reasoning_content" => Block::Sealed,
        "document" | "search_result" => Block::Source,
        _ => Block::Other,
    }
}

fn has(node: Node<'_>, name: &str) -> bool {
    node.get(name).is_some_and(|value| value.as_str() != Some(""))
}

fn reasoning(node: Node<'_>) -> Block {
    let providers = node.get_any(&["provider_metadata", "provider_options"]).into_iter().flat_map(Node::values);
    let holders = providers.chain([node]).chain(node.get_any(&["extras", "reasoning_content"]));
    let any_has = |names: &[&str]| holders.clone().any(|holder| names.iter().any(|name| has(holder, name)));
    if any_has(&["signature", "thinking_signature", "data", "redacted_data"]) {
        Block::Sealed
    } else if any_has(&["encrypted_content", "reasoning_encrypted_content"]) {
        Block::Frozen
    } else {
        Block::Reasoning
    }
}

/// The label of a call or result block, and the string that holds its tool's name.
pub(super) fn label(node: Node<'_>) -> (Label<'_>, Option<Node<'_>>) {
    let holders: Vec<_> = details(node).collect();
    let find = |names: &[&str]| {
        let mut values = holders.iter().rev().flat_map(|holder| names.iter().filter_map(|name| holder.get(name)));
        values.find(|value| value.kind() == Kind::String)
    };
    let id = find(CALL_IDS).or_else(|| match &*kind(node) {
        "mcp_approval_response" => node.get("approval_request_id"),
        _ => find(&["id"]),
    });
    let name = find(NAMES);
    let from_type = || {
        // SWE-agent's steps are commands.
        if node.get_str("action").is_some() && node.get_path(&["state", "working_dir"]).is_some() {
            return Some("shell");
        }
        let kind = node.get_str("type")?;
        let hosted = kind.rsplit_once('_').filter(|(_, last)| last.eq_ignore_ascii_case("call")).map(|(name, _)| name);
        kind.strip_prefix("tool-").filter(|_| node.get("state").is_some()).or(hosted)
    };
    (Label { id: id.and_then(Node::as_str), name: name.and_then(Node::as_str).or_else(from_type) }, name)
}
