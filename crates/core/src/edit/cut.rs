//! Takes parts out of a conversation, and leaves no list empty that a provider wants filled.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::json;

use crate::format::{Part, TextFile, TextNode};
use crate::json::{Kind, Node, NodeId, Splices, same_key};
use crate::vocabulary::PLACEHOLDER;

pub(super) struct Cuts<'s, 'd> {
    pub splices: &'s mut Splices<'d>,
    /// The lists that lost a block, each with one of those blocks.
    thinned: BTreeMap<NodeId, (Node<'d>, Node<'d>)>,
    /// The first turn that lost anything.
    pub first_turn: Option<usize>,
}

/// Whether `node` is a block of a message's content, where a text block can take its place.
fn is_content_block(node: Node<'_>) -> bool {
    let key = node.parent().filter(|list| list.kind() == Kind::Array).and_then(Node::key);
    key.is_some_and(|key| same_key(key, "content") || same_key(key, "parts"))
}

/// The chat message among whose `tool_calls` the node is.
fn calling_message(node: Node<'_>) -> Option<Node<'_>> {
    let list = node.parent().filter(|list| list.kind() == Kind::Array && list.key() == Some("tool_calls"))?;
    list.parent().filter(|message| message.get("role").is_some())
}

/// Whether the placeholder can hold the turn open once `node` is gone.
pub(super) fn can_leave_placeholder(node: Node<'_>) -> bool {
    is_content_block(node) || calling_message(node).is_some()
}

impl<'s, 'd> Cuts<'s, 'd> {
    pub fn new(splices: &'s mut Splices<'d>) -> Self {
        Self { splices, thinned: BTreeMap::new(), first_turn: None }
    }

    pub fn covers(&self, node: Node<'d>) -> bool {
        self.splices.is_removed(node)
    }

    /// Removes a whole turn, or a copy of one.
    pub fn remove_turn(&mut self, part: Part<'d>) {
        self.splices.remove(part.node);
        self.first_turn = self.first_turn.into_iter().chain(part.turn).min();
    }

    /// Removes a part of a turn that stays.
    pub fn remove_block(&mut self, part: Part<'d>) {
        self.remove_turn(part);
        if let Some(list) = part.node.parent().filter(|list| list.kind() == Kind::Array) {
            self.thinned.insert(list.id(), (list, part.node));
        }
    }

    pub fn redact(&mut self, place: TextNode<'d>, ranges: &[Range<usize>]) {
        let (string, start) = (place.node.as_str().unwrap_or_default(), place.start as usize);
        if place.is_encoded {
            let edited = TextFile::edit(&string[start..], ranges, PLACEHOLDER).unwrap_or_default();
            return self.splices.replace_text(place.node, start..string.len(), &edited);
        }
        for range in ranges {
            self.splices.replace_text(place.node, place.in_string(range.clone()), PLACEHOLDER);
        }
    }

    /// Providers reject a message with no content, and an empty list of calls.
    pub fn fill_emptied_lists(self) {
        for (list, block) in self.thinned.into_values() {
            if self.splices.is_removed(list) || !list.items().all(|item| self.splices.is_removed(item)) {
                continue;
            }
            if !is_content_block(block) {
                let placeholder = json!(PLACEHOLDER).to_string();
                match calling_message(block).map(|message| message.entries().find(|member| member.0 == "content")) {
                    Some(None) => {
                        self.splices.replace(list.key_node(), "\"content\"");
                        self.splices.replace(list, &placeholder);
                        continue;
                    }
                    Some(Some((_, content))) if matches!(content.raw(), "null" | "\"\"" | "[]") => {
                        self.splices.replace(content, &placeholder)
                    }
                    _ => {}
                }
                // An observation must have its `results`.
                if list.key() != Some("results") {
                    self.splices.remove(list);
                }
                continue;
            }
            let text = match block.get_str("type") {
                None if block.get("part_kind").is_some() => {
                    let is_response = list.parent().and_then(|message| message.get_str("kind")) == Some("response");
                    json!([{"content": PLACEHOLDER, "part_kind": if is_response { "text" } else { "user-prompt" }}])
                }
                None => json!([{"text": PLACEHOLDER}]),
                Some(kind) if kind.contains("tool_call") && list.key() == Some("parts") => {
                    json!([{"type": "text", "content": PLACEHOLDER}])
                }
                Some(_) => json!([{"type": "text", "text": PLACEHOLDER}]),
            };
            self.splices.replace(list, &text.to_string());
        }
    }
}
