//! Codex CLI sessions: Responses items, among events that repeat them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::blocks::kind;
use super::builder::Wrapper;
use super::{Builder, Format, Order, Part, Place, Scope, Site, message, openai_responses};
use crate::json::{Node, snake_case};
use crate::transcript::Shape;
use crate::vocabulary::Speaker;

pub(super) const NAME: &str = "codex";
pub(super) const FORMAT: Format = Format { name: NAME, is_dialect: false, recognise, read };

pub(super) const WRAPPERS: &[Wrapper] = &[
    Wrapper { open: "<user_shell_command>", close: "</user_shell_command>", tool: "shell" },
    Wrapper { open: "<subagent_notification>", close: "</subagent_notification>", tool: "spawn_agent" },
];
/// How the client's own notices in a user's turn start. `AGENTS.md` and skills stay the user's instructions.
const NOTICES: &[&str] = &["<environment_context>", "<turn_aborted>"];

const LINE_TYPES: &[&str] = &["session_meta", "response_item", "event_msg", "turn_context", "compacted", "world_state"];
/// What the assistant asked for, in an event about a tool.
const REQUESTED: &[&str] = &["command", "parsed_cmd", "invocation", "arguments", "query", "action", "changes"];

pub(super) fn is_line(line: Node<'_>) -> bool {
    match (&*kind(line), line.get("payload")) {
        (kind, Some(_)) => LINE_TYPES.contains(&kind) || kind.starts_with("inter_agent"),
        // Early versions wrote a header, state lines and bare items.
        ("", None) => line.get("record_type").is_some_and(|kind| kind.as_str() == Some("state")) || is_header(line),
        _ => false,
    }
}

fn is_header(line: Node<'_>) -> bool {
    line.get("timestamp").is_some()
        && line.entries().any(|(key, _)| key == "instructions")
        && line.entries().all(|(key, _)| matches!(key, "id" | "timestamp" | "instructions" | "git"))
}

fn recognise(site: Site<'_>) -> bool {
    site.root.items().take(8).any(is_line)
}

fn payload(line: Node<'_>) -> Node<'_> {
    line.get("payload").unwrap_or(line)
}

fn read<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    builder.layout.order = Order::Log;
    builder.layout.is_indexed = site.root.items().any(|line| line.get("ordinal").is_some());
    let place = if builder.layout.is_indexed { Place::Pinned } else { Place::Listed };
    let mut events = Vec::new();
    for line in site.root.items() {
        let payload = payload(line);
        match &*kind(line) {
            "event_msg" => events.push((line, builder.layout.turns.len())),
            "compacted" => read_compaction(builder, line),
            "response_item" => drop(builder.message_in(line, payload, place)),
            _ if payload.id() == line.id() && message::is_message(line, builder.hints) => {
                builder.message(line, place);
            }
            kind => {
                if kind == "session_meta" || is_header(line) {
                    builder.id = builder.id.or(payload.get("id"));
                }
                read_context(builder, payload);
            }
        }
    }
    openai_responses::bind_reasoning(builder, payload);

    let typed = events.iter().map(|(line, _)| payload(*line)).filter(|event| kind(*event) == "user_message");
    mark_notices(builder, &typed.filter_map(|event| event.get_str("message")).collect());

    let mut said: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
    for text in builder.transcript.texts.iter().filter(|text| text.shape == Shape::Prose && text.call.is_none()) {
        said.entry(text.text).or_default().extend(text.turn);
    }
    for (line, position) in events {
        builder.duplicates(|builder| read_event(builder, line, position, &said));
    }
    site.root.items().for_each(|line| builder.claim(line, Scope::outside(Speaker::Metadata)));
}

/// What the user `typed` has an event of its own, so a user cannot pass it off as a notice.
fn mark_notices(builder: &mut Builder<'_, '_>, typed: &FxHashSet<&str>) {
    for text in builder.transcript.texts.iter_mut().filter(|text| text.speaker == Speaker::User) {
        if NOTICES.iter().any(|tag| text.text.starts_with(tag)) && !typed.is_empty() && !typed.contains(text.text) {
            text.speaker = Speaker::Metadata;
        }
    }
}

fn read_context<'d>(builder: &mut Builder<'d, '_>, payload: Node<'d>) {
    let operator: [&[&str]; 6] = [
        &["base_instructions"],
        &["developer_instructions"],
        &["collaboration_mode", "settings", "developer_instructions"],
        &["state", "collaboration_mode", "instructions"],
        &["state", "permissions", "instructions"],
        &["state", "multi_agent_usage_hint"],
    ];
    // These come from `AGENTS.md`, which anyone who commits to the project can write.
    let project: [&[&str]; 3] = [&["instructions"], &["user_instructions"], &["state", "agents_md"]];
    let skills: [&[&str]; 1] = [&["state", "host_skills"]];
    for (paths, speaker) in
        [(&operator[..], Speaker::System), (&project[..], Speaker::User), (&skills[..], Speaker::Description)]
    {
        for node in paths.iter().filter_map(|path| payload.get_path(path)) {
            builder.claim(node, Scope::outside(speaker));
        }
    }
}

/// The summary and the items that replace the history from here on.
fn read_compaction<'d>(builder: &mut Builder<'d, '_>, line: Node<'d>) {
    let scope = builder.turn(line, Speaker::Assistant, Place::Pinned);
    builder.claim_fields(payload(line), &["message"], scope);
    for item in payload(line).list("replacement_history") {
        // The operator's messages are repeated here, but are not out of place.
        let is_operator = message::speaker(item, builder.hints) == Speaker::System;
        let first_text = builder.transcript.texts.len();
        builder.quoted(item, if is_operator { Scope::outside(Speaker::System) } else { scope.aside() });
        // The model's summary comes back in a user's turn.
        let summary = payload(line).get_str("message").filter(|summary| !summary.is_empty());
        if builder.transcript.texts[first_text..].iter().any(|text| Some(text.text) == summary) {
            builder.reattribute(first_text, Speaker::Assistant);
        }
    }
}

/// Reads an event as part of the turn that it repeats. `position` turns come before it.
fn read_event<'d>(builder: &mut Builder<'d, '_>, line: Node<'d>, position: usize, said: &FxHashMap<&str, Vec<usize>>) {
    let event = payload(line).get("item").unwrap_or(payload(line));
    let call_id = event.get_str("call_id");
    let (speaker, is_copy) = match snake_case(event.get_str("type").unwrap_or_default(), &mut [0; 48]) {
        "user_message" => (Speaker::User, true),
        "agent_message" | "agent_reasoning" | "agent_reasoning_raw_content" | "reasoning" => (Speaker::Assistant, true),
        "task_complete" | "turn_complete" => (Speaker::Assistant, false),
        "command_execution" | "mcp_tool_call" | "extension" | "web_search" | "file_change" => (Speaker::Tool, true),
        _ if call_id.is_some() => (Speaker::Tool, true),
        _ => return read_context(builder, event.get("thread_settings").unwrap_or(event)),
    };
    let mut scope = Scope::outside(speaker);
    if speaker == Speaker::Tool {
        if let Some(&call) = call_id.or(event.get_str("id")).and_then(|id| builder.open_calls.by_id.get(id)) {
            scope = builder.join_call(call, line, builder.result_of(call));
        }
        for request in REQUESTED.iter().filter_map(|key| event.get(key)) {
            builder.claim_data(request, builder.request_of(scope));
        }
        for output in ["result", "results"].iter().filter_map(|key| event.get(key)) {
            builder.claim_data(output, scope);
        }
    } else {
        let body = event.get_any(&["message", "text", "last_agent_message"]);
        let text = body.or_else(|| event.list("content").find_map(|block| block.get("text"))).and_then(Node::as_str);
        scope.turn = text.and_then(|text| nearest(said.get(text)?, position));
        scope.turn = scope.turn.filter(|&turn| builder.transcript.turns[turn].role == speaker);
        builder.layout.copies.extend(is_copy.then_some(Part { node: line, turn: scope.turn }));
        builder.claim_fields(event, &["message", "last_agent_message"], scope);
    }
    builder.claim(event, scope);
}

/// Of `turns`, which is sorted, the one closest to the gap before turn `position`.
fn nearest(turns: &[usize], position: usize) -> Option<usize> {
    let after = turns.partition_point(|&turn| turn < position);
    let around = &turns[after.saturating_sub(1)..turns.len().min(after + 1)];
    around.iter().copied().min_by_key(|turn| (2 * turn + 1).abs_diff(2 * position))
}
