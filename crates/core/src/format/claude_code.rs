//! Claude Code sessions: a line for each message or event, chained by `parentUuid`.

use super::blocks::kind;
use super::builder::Wrapper;
use super::{Branch, Builder, Format, Order, Place, Scope, Site, tree};
use crate::json::{Kind, Node};
use crate::transcript::Shape;
use crate::vocabulary::Speaker;

pub(super) const NAME: &str = "claude-code";
pub(super) const FORMAT: Format = Format { name: NAME, is_dialect: false, recognise, read };

pub(super) const WRAPPERS: &[Wrapper] = &[
    Wrapper { open: "<bash-stdout>", close: "</bash-stdout>", tool: "Bash" },
    Wrapper { open: "<bash-stderr>", close: "</bash-stderr>", tool: "Bash" },
    Wrapper { open: "<local-command-stdout>", close: "</local-command-stdout>", tool: "SlashCommand" },
    Wrapper { open: "<local-command-stderr>", close: "</local-command-stderr>", tool: "SlashCommand" },
    Wrapper { open: "<task-notification>", close: "</task-notification>", tool: "Task" },
    Wrapper { open: "<teammate-message ", close: "</teammate-message>", tool: "SendMessage" },
];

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
    let mut progress = Vec::new();
    for line in site.root.items() {
        let mut turn = None;
        if let Some(message) = message(line) {
            let (index, answers) = read_message(builder, line, message);
            let reply = message.get_str("id");
            let continues = reply.is_some() && reply == last_reply;
            let follows_thinking =
                builder.layout.sealed.iter().rev().take(2).any(|part| part.turn == index.checked_sub(1));
            if continues && follows_thinking && !builder.layout.turns[index - 1].has_content {
                builder.layout.bonds.extend([(index - 1, index), (index, index - 1)]);
            }
            in_sequence.push(answers || continues || line.get("is_compact_summary").is_some());
            (turn, last_reply) = (Some(index), reply.or(last_reply));
        } else if let Some(data) = line.get("data").filter(|_| kind(line) == "progress") {
            let call = line.get_str("parent_tool_use_id").and_then(|id| builder.open_calls.by_id.get(id).copied());
            progress.push((data, call, builder.layout.turns.len().checked_sub(1)));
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
        if kind(line) != "progress" {
            builder.claim(line, Scope::outside(Speaker::Metadata));
        }
    }
    for (data, call, last_turn) in progress {
        let orphan = Scope { turn: last_turn, ..Scope::outside(Speaker::Tool) };
        read_progress(builder, data, call.map_or(orphan, |call| builder.result_of(call)).aside());
    }
    builder.claim(site.root, Scope::outside(Speaker::Metadata));
    builder.set_parents(|turn| in_sequence[turn]);
}

/// Returns the turn, and whether it holds a tool's result.
fn read_message<'d>(builder: &mut Builder<'d, '_>, line: Node<'d>, message: Node<'d>) -> (usize, bool) {
    let (index, first_text) = (builder.layout.turns.len(), builder.transcript.texts.len());
    let scope = builder.message_in(line, message, Place::Listed);
    let has_flag = |name: &str| line.get(name).is_some_and(|flag| flag.raw() == "true");
    if has_flag("is_compact_summary") {
        // The model wrote the summary that this user line carries.
        builder.reattribute(first_text, Speaker::Assistant);
    } else if has_flag("is_meta")
        && message.get_str("content").is_some_and(|it| it.starts_with("<local-command-caveat>"))
    {
        // The other lines that the client adds are commands and skills, which the user asked to have followed.
        builder.reattribute(first_text, Speaker::Metadata);
    }
    read_result_copy(builder, line, first_text, scope);
    (index, message.list("content").any(|block| kind(block) == "tool_result"))
}

/// `toolUseResult` repeats the result that was read from `first_text` on, and often the call's arguments.
fn read_result_copy<'d>(builder: &mut Builder<'d, '_>, line: Node<'d>, first_text: usize, scope: Scope<'d>) {
    let Some(copy) = line.get("tool_use_result") else { return };
    let id = message(line).and_then(|message| message.list("content").find_map(|block| block.get_str("tool_use_id")));
    let call = id.and_then(|id| builder.open_calls.by_id.get(id).copied());
    let call = call.or_else(|| builder.transcript.texts[first_text..].iter().find_map(|text| text.call));
    let scope = scope.spoken_by(Speaker::Tool).beside();
    let scope = call.map_or(scope, |call| builder.join_call(call, copy, scope));
    let added = copy.list("structured_patch").flat_map(|hunk| hunk.list("lines"));
    for own in added.filter(|line| line.as_str().is_some_and(|line| line.starts_with('+'))).chain(copy.get("old_todos"))
    {
        builder.claim_data(own, builder.request_of(scope));
    }
    builder.duplicates(|builder| builder.output(copy, scope));
    builder.mark(copy);
}

/// What a running call has produced so far: a command's output, or a subagent's messages.
fn read_progress<'d>(builder: &mut Builder<'d, '_>, data: Node<'d>, result: Scope<'d>) {
    let request = builder.request_of(result).shaped(Shape::Field);
    builder.claim_fields(data, &["prompt"], request);
    builder.duplicates(|builder| builder.claim_fields(data, &["output", "full_output"], result));
    for line in data.get("message").into_iter().chain(data.list("normalized_messages")) {
        let Some(message) = message(line) else { continue };
        let (first_text, scope) = (builder.transcript.texts.len(), Scope { call: None, ..result });
        builder.quoted(message, scope);
        // In a subagent's conversation, the user is the assistant that started it.
        for text in builder.transcript.texts[first_text..].iter_mut().filter(|text| text.speaker == Speaker::User) {
            (text.speaker, text.turn, text.call) = (request.speaker, request.turn, request.call);
        }
        read_result_copy(builder, line, first_text, scope);
    }
}

fn read_event<'d>(builder: &mut Builder<'d, '_>, line: Node<'d>) {
    match &*kind(line) {
        "attachment" => {
            let kind = line.get("attachment").map(kind).unwrap_or_default();
            let scope = Scope::outside(attachment_speaker(&kind));
            if let Some(queued) = line.get("attachment").filter(|_| kind == "queued_command") {
                // As prose, since a subagent's report may arrive here too.
                builder.claim_fields(queued, &["prompt"], scope);
            }
            builder.claim_fields(line, &["attachment"], scope);
        }
        "queue-operation" | "last-prompt" => builder.duplicates(|builder| {
            builder.claim_fields(line, &["content", "last_prompt"], Scope::outside(Speaker::User));
        }),
        "system" if line.get_str("subtype") == Some("local_command") => {
            builder.claim_fields(line, &["content"], Scope::outside(Speaker::User));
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
        "agent_mention" | "command_permissions" | "date_change" | "token_usage" => Speaker::Metadata,
        _ if kind.starts_with("hook_") || kind.contains("reminder") || kind.contains("_mode") => Speaker::User,
        _ => Speaker::Tool,
    }
}
