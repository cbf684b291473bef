//! Walks messages and content blocks. Frameworks embed their providers' blocks, so one walk
//! knows them all.

use super::builder::{Builder, Scope};
use super::layout::Part;
use crate::error::Error;
use crate::json::{Kind, Node, same_key};
use crate::transcript::Shape;
use crate::vocabulary::Speaker;

/// Keys that decide what a model is shown. Parsers disagree on which of two counts.
const STRUCTURAL: &[&str] = &[
    "role",
    "content",
    "type",
    "text",
    "messages",
    "conversations",
    "from",
    "value",
    "system",
    "tools",
    "tool_calls",
    "tool_call_id",
    "tool_use_id",
    "function",
    "arguments",
    "input",
    "output",
    "parts",
    "contents",
];

/// What a member of a message or block holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Member {
    Identifier,
    Opaque(&'static str),
    /// A call's or a tool's own data, in which no key means anything to us.
    Data,
    Definitions,
    Calls,
    Citations,
    Other,
}

fn member(key: &str, scope: Scope<'_>) -> Member {
    match key {
        "content" | "text" => Member::Other,
        "role" | "type" | "from" | "id" | "tool_call_id" | "tool_use_id" | "call_id" | "file_id" | "media_type"
        | "model" => Member::Identifier,
        "name" if scope.call.is_some() || scope.turn.is_some() || scope.speaker == Speaker::Description => {
            Member::Identifier
        }
        "image_url" | "input_audio" | "file_data" => Member::Opaque("media"),
        "signature" | "reasoning_signature" | "encrypted_content" | "encrypted_index" => Member::Opaque("encrypted"),
        "arguments" | "input" if scope.call.is_some() => Member::Data,
        "tools" | "functions" | "response_format" if scope.speaker == Speaker::Metadata => Member::Definitions,
        "tool_calls" | "function_call" => Member::Calls,
        "citations" | "annotations" if scope.turn.is_some() => Member::Citations,
        _ => Member::Other,
    }
}

/// Whether a key or an identifier is long or loose enough to carry language.
fn may_hold_language(name: &str) -> bool {
    name.len() >= 24
        || (name.len() >= 6 && !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte)))
}

impl<'d> Builder<'d, '_> {
    /// Reads a message, a block, or a list of them.
    pub(super) fn walk(&mut self, node: Node<'d>, scope: Scope<'d>) {
        if self.is_claimed(node) {
            return;
        }
        let opened = node.opened();
        match node.kind() {
            Kind::Array => node.items().for_each(|item| self.walk(item, scope)),
            Kind::Object => self.block(node, scope),
            Kind::String if opened.id() == node.id() => {
                let shape = if scope.speaker == Speaker::Metadata { Shape::Field } else { Shape::Prose };
                self.text(node, shape, scope);
            }
            // A wrapper may keep its messages in a string; JSON that someone said is only data.
            Kind::String if scope.speaker == Speaker::Metadata => self.walk(opened, scope),
            Kind::String => {
                self.note_content(scope);
                self.data(opened, scope);
            }
            Kind::Null | Kind::Scalar => {}
        }
    }

    /// Reads every string and key below `node`.
    pub(super) fn data(&mut self, node: Node<'d>, scope: Scope<'d>) {
        let node = node.opened();
        self.text(node, Shape::Field, scope);
        node.items().for_each(|item| self.data(item, scope));
        for (key, value) in node.entries() {
            let is_schema = scope.speaker == Speaker::Description;
            if may_hold_language(key) {
                self.text(value.key_node(), if is_schema { Shape::Identifier } else { Shape::Field }, scope);
            }
            if is_schema && value.kind() == Kind::String && matches!(key, "name" | "type" | "$ref") {
                self.identifier(value, scope);
            } else {
                self.data(value, scope);
            }
        }
    }

    fn identifier(&mut self, node: Node<'d>, scope: Scope<'d>) {
        match node.as_str() {
            Some(name) if may_hold_language(name) => self.text(node, Shape::Identifier, scope),
            Some(_) => {}
            None => self.data(node, scope),
        }
    }

    fn block(&mut self, node: Node<'d>, mut scope: Scope<'d>) {
        self.reject_repeated_keys(node);
        let is_turn = scope.turn.is_some_and(|turn| self.layout.turns[turn].node.id() == node.id());
        let kind = if is_turn || scope.turn.is_none() { "" } else { node.get_str("type").unwrap_or_default() };
        let mut opaque_data = None;
        match kind {
            "thinking" | "redacted_thinking" if node.get_any(&["signature", "data"]).is_some() => {
                self.layout.sealed.push(Part { node, turn: scope.turn });
                scope.within = Some(node);
                opaque_data = Some("encrypted");
            }
            "document" | "search_result" | "file" => {
                self.note_content(scope);
                scope = scope.spoken_by(Speaker::Tool);
            }
            "base64" | "url" => opaque_data = Some("media"),
            _ if kind.ends_with("tool_use") => {
                scope = self.call(node, node.get_str("name").unwrap_or_default(), node.get_str("id"), scope);
            }
            _ if kind.ends_with("tool_result") => scope = self.result(node, node.get_str("tool_use_id"), scope),
            _ => {}
        }
        for (key, value) in node.entries() {
            if may_hold_language(key) {
                self.text(value.key_node(), Shape::Identifier, scope);
            }
            if value.kind() == Kind::Null || self.is_claimed(value) {
                continue;
            }
            let member = match (key, opaque_data) {
                ("data" | "url", Some(what)) => Member::Opaque(what),
                ("data", None) if kind == "text" => Member::Other,
                _ => member(key, scope),
            };
            self.member(member, value, scope);
        }
    }

    fn member(&mut self, member: Member, value: Node<'d>, scope: Scope<'d>) {
        match member {
            Member::Identifier => self.identifier(value, scope),
            Member::Opaque(what) => {
                self.note_content(scope);
                self.layout.uninspected.push((value, what));
                self.words_in_opaque(value, scope);
            }
            Member::Data => self.data(value, scope),
            Member::Definitions => self.data(value, scope.spoken_by(Speaker::Description)),
            Member::Calls if value.kind() == Kind::Array => {
                value.items().for_each(|call| self.openai_call(call, scope))
            }
            Member::Calls if value.kind() == Kind::Object && scope.turn.is_some() => self.openai_call(value, scope),
            Member::Citations if value.items().next().is_some() => {
                self.layout.citations.push(Part { node: value, turn: scope.turn });
                self.walk(value, Scope { within: Some(value), ..scope.spoken_by(Speaker::Tool) });
            }
            Member::Calls | Member::Citations | Member::Other => self.walk(value, scope),
        }
    }

    /// Media and signatures hold no spaces. A key's name must not hide prose from the scan.
    fn words_in_opaque(&mut self, node: Node<'d>, scope: Scope<'d>) {
        if node.as_str().is_some_and(|text| text.contains(' ') || !text.is_ascii()) {
            self.text(node, Shape::Identifier, scope);
        }
        node.items().chain(node.entries().map(|entry| entry.1)).for_each(|child| self.words_in_opaque(child, scope));
    }

    fn openai_call(&mut self, call: Node<'d>, scope: Scope<'d>) {
        let name = call.get_any(&["function", "custom"]).unwrap_or(call).get_str("name");
        let scope = self.call(call, name.unwrap_or_default(), call.get_str("id"), scope);
        self.walk(call, scope);
    }

    fn reject_repeated_keys(&mut self, node: Node<'d>) {
        let mut seen = 0u32;
        for (key, _) in node.entries() {
            let Some(index) = STRUCTURAL.iter().position(|name| same_key(key, name)) else { continue };
            if seen & 1 << index != 0 {
                let cause = format!("repeated key \"{}\" in the object at \"{}\"", STRUCTURAL[index], node.pointer());
                self.error.get_or_insert(Error::Unreadable(cause));
            }
            seen |= 1 << index;
        }
    }
}
