//! ChatGPT's `conversations.json`: a tree of nodes, most of which hold a message.

use super::blocks::Block;
use super::calls::Label;
use super::roles::Role;
use super::{Branch, Builder, Format, Order, Place, Scope, Site, tree};
use crate::json::Node;
use crate::transcript::Shape;
use crate::vocabulary::Speaker;

pub(super) const FORMAT: Format = Format { name: "chatgpt-export", is_dialect: false, recognise, read };

/// What a tool or the web supplied, as `metadata` repeats it.
const RETRIEVED: &[&str] = &["_cite_metadata", "search_result_groups", "aggregate_result", "attachments"];

fn recognise(site: Site<'_>) -> bool {
    let mut nodes = site.root.get("mapping").into_iter().flat_map(Node::entries);
    nodes.any(|(_, node)| node.get_any(&["message", "children"]).is_some())
}

fn role<'d>(builder: &Builder<'d, '_>, message: Node<'d>) -> Speaker {
    let name = message.get_path(&["author", "role"]).or_else(|| message.get("role"));
    Role::or_untrusted(name.and_then(Node::as_str), builder.hints).speaker()
}

fn read<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    builder.layout.order = Order::Tree;
    builder.layout.links.references.extend(site.root.get("current_node"));
    let mut messages = Vec::new();
    for (id, node) in site.root.get("mapping").into_iter().flat_map(Node::entries) {
        let scope = node.get("message").map(|message| {
            let scope = builder.turn(node, role(builder, message), Place::Listed);
            messages.push((message, scope));
            scope
        });
        let (parent, children) = (tree::parent_member(node, &["parent"]), node.get("children"));
        builder.branch(Branch { id, turn: scope.and_then(|scope| scope.turn), parent, children });
    }
    builder.set_parents(|_| false);

    // A result is the child of its call, but need not follow it in the file.
    for (message, scope) in &mut messages {
        let recipient = message.get_str("recipient").filter(|&recipient| recipient != "all");
        if scope.speaker == Speaker::Assistant && recipient.is_some() {
            *scope = builder.call(*message, Label { id: None, name: recipient }, *scope);
        }
    }
    for turn in 0..messages.len() {
        let (message, scope) = messages[turn];
        let call = builder.transcript.turns[turn].parent.and_then(|parent| messages[parent].1.call);
        if scope.speaker == Speaker::Tool {
            let name = message.get_path(&["author", "name"]).and_then(Node::as_str).unwrap_or_default();
            let call = call.unwrap_or_else(|| builder.new_call(name, None));
            messages[turn].1 = builder.join_call(call, message, scope);
        }
        read_message(builder, message, messages[turn].1);
    }
}

fn read_message<'d>(builder: &mut Builder<'d, '_>, message: Node<'d>, scope: Scope<'d>) {
    builder.tool_name(message.get_path(&["author", "name"]), scope);
    if let Some(content) = message.get("content") {
        builder.claim_fields(content, &["user_profile", "user_instructions"], scope);
        builder.claim_fields(content, &["model_set_context"], scope.spoken_by(Speaker::Tool));
        builder.claim(content, scope);
    }
    if let Some(metadata) = message.get("metadata") {
        for list in ["citations", "content_references"].iter().filter_map(|key| metadata.get(key)) {
            builder.citations(list, message, scope);
        }
        builder.claim_fields(metadata, RETRIEVED, scope.spoken_by(Speaker::Tool).beside().shaped(Shape::Field));
        builder.layout.links.references.extend(metadata.get("parent_id"));
    }
    builder.block(message, Block::Message, scope);
    builder.mark(message);
}
