//! Claude Code sessions: a line for each message or event, chained by `parentUuid`.

use super::blocks::kind;
use super::{Branch, Builder, Format, Order, Place, Scope, Site, tree};
use crate::json::{Kind, Node};
use crate::vocabulary::Speaker;

pub(super) const FORMAT: Format = Format { name: "claude-code", is_dialect: false, recognise, read };

/// Members that name another line, besides its parent.
const REFERENCES: &[&str] =
    &["leaf_uuid", "logical_parent_uuid", "source_tool_assistant_uuid", "head_uuid", "anchor_uuid", "tail_uuid"];

/// Lines outside the chain, with which a session may start.
const BOOKKEEPING: &[&str] = &[
    "agent-name",
    "ai-title",
    "attachment",
    "custom-title",
    "last-prompt",
    "mode",
    "permission-mode",
    "queue-operation",
    "system",
];

pub(super) fn is_line(line: Node<'_>) -> bool {
    let has = |name: &str| line.entries().any(|(key, _)| key.eq_ignore_ascii_case(name));
    match &*kind(line) {
        "" => false,
        "file-history-snapshot" => true,
        _ if line.get_any(&["messages", "role"]).is_some() => false,
        "system" if !has("subtype") && !has("parentUuid") => false,
        kind => {
            let is_own = BOOKKEEPING.contains(&kind) || message(line).is_some();
            has("parentUuid") || has("leafUuid") || (is_own && has("sessionId"))
        }
    }
}

fn recognise(site: Site<'_>) -> bool {
    // The first lines may be of a kind that names no session.
    site.root.items().take(8).any(is_line)
}

fn message(line: Node<'_>) -> Option<Node<'_>> {
    line.get("message").filter(|message| message.kind() == Kind::Object && message.get("role").is_some())
}

fn read<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    builder.layout.order = Order::Log;
    builder.id = site.root.items().find_map(|line| line.get("session_id"));
    // The lines of one reply and the results of its calls are siblings, yet the model sees them all.
    let (mut in_sequence, mut last_reply) = (Vec::new(), None);
    for line in site.root.items() {
        let mut turn = None;
        if let Some(message) = message(line) {
            let (index, answers) = read_message(builder, line, message);
            let reply = message.get_str("id");
            let continues = reply.is_some() && reply == last_reply;
            let follows_thinking =
                builder.layout.sealed.iter().rev().take(2).any(|part| part.turn == index.checked_sub(1));
            if continues && follows_thinking && !builder.layout.turns[index - 1].has_content {
                builder.layout.bonds.push((index - 1, index));
            }
            in_sequence.push(answers || continues || line.get("is_compact_summary").is_some());
            (turn, last_reply) = (Some(index), reply.or(last_reply));
        } else {
            read_event(builder, line);
        }
        if let Some(id) = line.get_str("uuid") {
            builder.branch(Branch { id, turn, parent: tree::parent_member(line, &["parent_uuid"]), children: None });
        }
        let segment = line.get_path(&["compact_metadata", "preserved_segment"]);
        for holder in [line].into_iter().chain(segment) {
            builder.layout.links.references.extend(REFERENCES.iter().filter_map(|key| holder.get(key)));
        }
        builder.claim(line, Scope::outside(Speaker::Metadata));
    }
    builder.set_parents(|turn| in_sequence[turn]);
}

/// Returns the turn, and whether it holds a tool's result.
fn read_message<'d>(builder: &mut Builder<'d, '_>, line: Node<'d>, message: Node<'d>) -> (usize, bool) {
    let (index, first_text) = (builder.layout.turns.len(), builder.transcript.texts.len());
    let scope = builder.message_in(line, message, Place::Listed);
    if line.get("is_compact_summary").is_some_and(|flag| flag.raw() == "true") {
        // The model wrote the summary that this user line carries.
        let texts = builder.transcript.texts[first_text..].iter_mut();
        texts.filter(|text| text.speaker == Speaker::User).for_each(|text| text.speaker = Speaker::Assistant);
    }
    let result = message.list("content").find(|block| kind(*block) == "tool_result");
    if let Some(copy) = line.get("tool_use_result") {
        let id = result.and_then(|result| result.get_str("tool_use_id"));
        let call = id.and_then(|id| builder.open_calls.by_id.get(id).copied());
        let call = call.or_else(|| builder.transcript.texts[first_text..].iter().find_map(|text| text.call));
        let scope = scope.spoken_by(Speaker::Tool).beside();
        let scope = call.map_or(scope, |call| builder.join_call(call, copy, scope));
        builder.output(copy, scope);
        builder.mark(copy);
    }
    (index, result.is_some())
}

fn read_event<'d>(builder: &mut Builder<'d, '_>, line: Node<'d>) {
    match &*kind(line) {
        "attachment" => {
            let kind = line.get("attachment").map(kind).unwrap_or_default();
            builder.claim_fields(line, &["attachment"], Scope::outside(attachment_speaker(&kind)));
        }
        "queue-operation" | "last-prompt" => {
            builder.claim_fields(line, &["content", "last_prompt"], Scope::outside(Speaker::User));
        }
        // A subagent's messages pass through its parent's log.
        "progress" => {
            if let Some(message) = line.get_path(&["data", "message", "message"]) {
                builder.quoted(message, Scope::outside(Speaker::Metadata));
            }
        }
        _ => {}
    }
}

/// Instruction files, skills, hooks and reminders speak for the user; what is read in does not.
fn attachment_speaker(kind: &str) -> Speaker {
    match kind {
        "mcp_instructions_delta" | "deferred_tools_delta" | "agent_listing_delta" | "skill_listing" => {
            Speaker::Description
        }
        "nested_memory" | "queued_command" | "invoked_skills" | "output_style" | "plan_file_reference" => Speaker::User,
        _ if kind.starts_with("hook_") || kind.contains("reminder") || kind.contains("_mode") => Speaker::User,
        _ => Speaker::Tool,
    }
}
