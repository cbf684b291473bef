//! OpenAI Responses requests, whose calls, results and reasoning are items beside the messages.

use super::blocks::{Block, kind};
use super::layout::Separable;
use super::{Builder, Format, Order, Scope, Site};
use crate::json::Node;
use crate::vocabulary::Speaker;

pub(super) const FORMAT: Format = Format { name: "openai-responses", is_dialect: true, recognise, read };

/// Whether `value` is an item other than a message.
pub(super) fn is_item(value: Node<'_>) -> bool {
    match &*kind(value) {
        "reasoning" => value.get("summary").is_some(),
        "item_reference" | "mcp_list_tools" | "mcp_call" | "mcp_approval_response" | "additional_tools" => true,
        "agent_message" => value.list("content").next().is_some(),
        "compaction" => value.get("encrypted_content").is_some(),
        kind if kind.ends_with("_call") || kind.ends_with("_call_output") || kind == "tool_search_output" => {
            value.get("call_id").is_some() || (value.get("id").is_some() && value.get("status").is_some())
        }
        _ => false,
    }
}

/// Who wrote an item that has no role.
pub(super) fn speaker(item: Node<'_>, block: Block) -> Speaker {
    match (block, &*kind(item)) {
        (Block::Call | Block::Reasoning | Block::Sealed | Block::Frozen, _) | (_, "compaction") => Speaker::Assistant,
        // The task that another agent hands to this one.
        (_, "agent_message") => Speaker::User,
        _ => Speaker::Tool,
    }
}

fn prompt(root: Node<'_>) -> Option<Node<'_>> {
    let is_request = || {
        root.get_any(&["model", "instructions", "previous_response_id"]).is_some() && root.get("instruction").is_none()
    };
    root.get("input").filter(|input| input.as_str().is_some() && is_request())
}

fn is_typed(site: Site<'_>) -> bool {
    site.messages().any(|item| item.get("type").is_some() && is_item(item))
}

fn recognise(site: Site<'_>) -> bool {
    let is_own = |block: Node<'_>| matches!(block.get_str("type"), Some("input_text" | "output_text"));
    match site.list {
        Some(_) => site.is_under("input") || is_typed(site) || site.blocks("content").take(2).any(is_own),
        None => prompt(site.root).is_some(),
    }
}

pub(super) fn read<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    let body = site.holder().unwrap_or(site.root);
    builder.claim_fields(body, &["instructions"], Scope::outside(Speaker::System));
    if let Some(variables) = body.get_path(&["prompt", "variables"]) {
        builder.claim_data(variables, Scope::outside(Speaker::User));
    }
    if let Some(schema) = body.get_path(&["text", "format"]) {
        builder.claim_data(schema, Scope::outside(Speaker::Description));
    }
    builder.request(site);
    if let (None, Some(prompt)) = (site.list, site.root.get("input")) {
        builder.preamble(site.root);
        builder.bare_turn(prompt, Speaker::User);
    }
    if is_typed(site) {
        builder.layout.order = Order::Free;
    }
    bind_reasoning(builder, |item| item);
}

/// A reasoning item and the item after it are valid only together. The further items of that reply need it too, if
/// they have the ids by which the provider can tell.
pub(super) fn bind_reasoning<'d>(builder: &mut Builder<'d, '_>, item_of: impl Fn(Node<'d>) -> Node<'d>) {
    let mut reasoning = None;
    for turn in 0..builder.layout.turns.len() {
        let item = item_of(builder.layout.turns[turn].node);
        reasoning = reasoning.filter(|_| builder.transcript.turns[turn].role == Speaker::Assistant);
        match reasoning {
            Some(first) if first + 1 == turn => builder.layout.bonds.extend([(first, turn), (turn, first)]),
            Some(first) if item.get("id").is_some() => builder.layout.bonds.push((first, turn)),
            _ => {}
        }
        if matches!(&*kind(item), "reasoning" | "thought") {
            reasoning = Some(turn);
        } else if let Some(reasoning) = reasoning.filter(|_| item.get_any(&["role", "call_id"]).is_some()) {
            builder.layout.separable.push(Separable { reasoning, turn, id: item.get("id") });
        }
    }
}
