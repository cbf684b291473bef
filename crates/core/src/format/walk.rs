//! Walks messages, content blocks and data, and records each string with its speaker.

use rustc_hash::FxHashSet;

use super::blocks::{self, Block};
use super::calls::{Label, holds_calls};
use super::layout::{Hold, Part};
use super::members::{self, Member};
use super::opaque::is_prose;
use super::{Builder, Scope, shape};
use crate::error::Error;
use crate::json::{Kind, Node, snake_case};
use crate::transcript::Shape;
use crate::vocabulary::Speaker;
use crate::wording::mask;

/// Whether a key or an identifier is long or loose enough to carry language.
#[inline]
fn may_hold_language(name: &str) -> bool {
    name.len() >= 24
        || (name.len() >= 6 && !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte)))
}

impl<'d> Builder<'d, '_> {
    /// Reads a text, a block, or a list of them.
    pub(super) fn walk(&mut self, node: Node<'d>, scope: Scope<'d>) {
        if self.is_claimed(node) {
            return;
        }
        let opened = node.opened();
        match node.kind() {
            Kind::Array => node.items().for_each(|item| self.walk(item, scope)),
            Kind::Object => match blocks::classify(node) {
                Block::Other if holds_calls(scope) => self.block(node, shape::block(node, scope.speaker), scope),
                block => self.block(node, block, scope),
            },
            Kind::String if opened.kind() == Kind::String => self.text(opened, scope),
            // A wrapper may keep its messages in a string; JSON that someone said is only data.
            Kind::String if scope.speaker == Speaker::Metadata => self.walk(opened, scope),
            Kind::String => {
                if scope.shape == Shape::Prose {
                    self.note_content(scope);
                }
                self.data(opened, if self.may_be_retrieved(scope) { scope.spoken_by(Speaker::Tool) } else { scope });
            }
            Kind::Null | Kind::Scalar => {}
        }
    }

    /// Reads every string and key below `node`.
    pub(super) fn data(&mut self, node: Node<'d>, scope: Scope<'d>) {
        if self.is_claimed(node) {
            return;
        }
        let (node, scope) = (node.opened(), scope.shaped(Shape::Field));
        self.text(node, scope);
        if let (Kind::Scalar, Speaker::Assistant, Some(call)) = (node.kind(), scope.speaker, scope.call) {
            self.transcript.numbers.push((call, node.raw()));
        }
        node.items().for_each(|item| self.data(item, scope));
        let is_schema = scope.speaker == Speaker::Description;
        // The outermost name counts, since a schema may hold any other.
        let scope = Scope { defines: scope.defines.or_else(|| node.get_str("name").filter(|_| is_schema)), ..scope };
        for (key, value) in node.entries() {
            if may_hold_language(key) {
                self.text(value.key_node(), if is_schema { scope.shaped(Shape::Identifier) } else { scope });
            }
            if is_schema && value.kind() != Kind::Object && matches!(key, "name" | "type" | "$ref" | "required") {
                self.identifier(value, scope);
            } else {
                self.data(value, scope);
            }
        }
    }

    pub(super) fn identifier(&mut self, node: Node<'d>, scope: Scope<'d>) {
        // A call with no arguments and an empty result still needs a place for a finding.
        let names_call = |name: &str| self.transcript.calls.last().is_some_and(|call| std::ptr::eq(call.name, name));
        match node.as_str() {
            Some(name) if names_call(name) => self.text(node, scope.shaped(Shape::Identifier)),
            Some(name) if may_hold_language(name) => self.fixed_text(node, scope),
            Some(_) => {}
            None if node.kind() == Kind::Array => node.items().for_each(|item| self.identifier(item, scope)),
            None => self.data(node, scope),
        }
    }

    /// Claims the name of a tool, which is never edited.
    pub(super) fn tool_name(&mut self, name: Option<Node<'d>>, scope: Scope<'d>) {
        if let Some(name) = name.filter(|&name| !self.is_claimed(name)) {
            self.identifier(name, scope);
            self.mark(name);
        }
    }

    pub(super) fn block(&mut self, node: Node<'d>, block: Block, mut scope: Scope<'d>) {
        if scope.is_detachable() && scope.call.is_none() {
            self.note_stored(node, scope);
        }
        match block {
            Block::Call | Block::Result => {
                let is_own = scope.is_detachable() && scope.call.is_none();
                let (label, name) = blocks::label(node);
                scope =
                    if block == Block::Call { self.call(node, label, scope) } else { self.result(node, label, scope) };
                self.tool_name(name, scope);
                if block == Block::Result && node.get_str("type") == Some("web_search_tool_result") {
                    self.layout.searches.push(Part { node, turn: scope.turn });
                }
                if is_own && block == Block::Call && blocks::has_thought_signature(node) {
                    self.open_calls.signer = scope.call;
                }
                if is_own && blocks::is_hosted(node) && self.is_listed_block(node, scope) {
                    self.layout.hosted.push(Part { node, turn: scope.turn });
                    scope.hold = Hold::Within(node);
                }
            }
            Block::Sealed if scope.is_detachable() && self.is_listed_block(node, scope) => {
                self.layout.sealed.push(Part { node, turn: scope.turn });
                scope = Scope { hold: Hold::Within(node), ..scope.beside() };
            }
            Block::Frozen if scope.turn.is_some() => scope = Scope { hold: Hold::Frozen, ..scope.beside() },
            Block::Sealed | Block::Frozen | Block::Reasoning => scope = scope.beside(),
            Block::Source => {
                self.layout.sources.push(Part { node, turn: scope.turn });
                self.note_content(scope);
                scope = scope.spoken_by(Speaker::Tool);
            }
            Block::Media | Block::Custom if scope.turn.is_some() => {
                self.note_content(scope);
                scope = scope.spoken_by(Speaker::Tool);
            }
            // Bedrock's guardrails take a source in a block of text.
            Block::Other if node.list("qualifiers").any(|it| it.as_str() == Some("grounding_source")) => {
                scope = scope.spoken_by(Speaker::Tool);
            }
            Block::Media | Block::Custom | Block::Message | Block::Text | Block::Remote | Block::Other => {}
        }
        self.members(node, block, scope);
    }

    /// Notes what the AI SDK's parts say about their neighbours.
    fn note_stored(&mut self, node: Node<'d>, scope: Scope<'d>) {
        if node.get_str("type") == Some("step-start") {
            self.open_calls.signer = None;
        }
        let has_id = || blocks::item_ids(node).next().is_some() && self.is_listed_block(node, scope);
        let is_new = |list: &Node<'_>| self.layout.stored.last().is_none_or(|last| last.node.id() != list.id());
        if let Some(list) = node.parent().filter(|list| is_new(list) && has_id()) {
            self.layout.stored.push(Part { node: list, turn: scope.turn });
        }
    }

    fn is_listed_block(&self, node: Node<'d>, scope: Scope<'d>) -> bool {
        node.parent().is_some_and(|list| list.kind() == Kind::Array)
            && scope.turn.is_some_and(|turn| self.layout.turns[turn].node.id() != node.id())
    }

    fn members(&mut self, node: Node<'d>, block: Block, scope: Scope<'d>) {
        let (mut buffer, mut seen, mut repeated) = ([0; 48], 0, 0);
        let is_metadata = scope.speaker == Speaker::Metadata;
        let is_foreign = scope.speaker == Speaker::Tool;
        let is_result = is_foreign && scope.call.is_some();
        let is_call = scope.speaker == Speaker::Assistant && scope.call.is_some();
        let mut results = Vec::new();
        for (key, value) in node.entries() {
            // The keys of the operator's message are no part of its prompt.
            if may_hold_language(key) && scope.speaker != Speaker::System {
                // No format has a key with a space in it, unless that is the id of a node.
                let is_free = key.contains(' ') && value.get_str("id") != Some(key);
                self.text(value.key_node(), scope.shaped(if is_free { Shape::Field } else { Shape::Identifier }));
            }
            let name = snake_case(key, &mut buffer);
            let bit = members::structural_bit(name);
            if seen & bit & !repeated != 0 {
                self.reject_repeated(node, name, is_metadata);
            }
            if self.error.is_some() {
                return;
            }
            (seen, repeated) = (seen | bit, repeated | (seen & bit));
            if matches!(value.kind(), Kind::Null | Kind::Scalar) || self.is_claimed(value) {
                continue;
            }
            let member = match members::classify(name, value, block) {
                Member::Attached if members::is_retrieved(name) => Member::Attached,
                // Outside a message a key's name says little about its value.
                Member::Opaque(_) | Member::Attached | Member::Citations | Member::Data if is_metadata => Member::Other,
                Member::Body | Member::Remark if is_metadata => Member::Other,
                // The ids in a tool's own records pair nothing.
                Member::Identifier if block == Block::Other && is_result && name != "type" => Member::Data,
                Member::Opaque(_) if block == Block::Other && is_foreign && value.as_str().is_some_and(is_prose) => {
                    Member::Data
                }
                Member::Other if is_call && members::is_output(name) => Member::Output,
                // They come after their calls, in whichever order the keys are.
                Member::Results if holds_calls(scope) => {
                    results.push(value);
                    continue;
                }
                member => member,
            };
            self.member(member, value, (node, block), scope);
        }
        results.into_iter().for_each(|value| self.results(value, scope));
    }

    /// Reads the results that a message holds: one, a list, or an object with that list.
    fn results(&mut self, value: Node<'d>, scope: Scope<'d>) {
        let list = value.get("results").filter(|list| list.kind() == Kind::Array).unwrap_or(value);
        let is_one = list.kind() != Kind::Array && list.raw().len() > 2;
        for result in list.items().chain(is_one.then_some(list)) {
            if result.get_any(blocks::CALL_IDS).or(result.get("tool_name")).is_some() {
                self.block(result, Block::Result, scope);
            } else {
                let scope = self.result(result, Label::default(), scope);
                self.output(result, scope);
            }
            self.mark(result);
        }
        self.walk(value, scope.spoken_by(Speaker::Tool).beside().shaped(Shape::Field));
    }

    fn member(&mut self, member: Member, value: Node<'d>, (owner, block): (Node<'d>, Block), scope: Scope<'d>) {
        match member {
            Member::Identifier => self.identifier(value, scope),
            Member::Opaque(what) => self.opaque(value, what, scope),
            Member::Body => self.walk(value, scope.shaped(Shape::Prose)),
            Member::Remark => self.walk(value, scope.beside().shaped(Shape::Prose)),
            Member::Details => self.members(value, block, scope),
            Member::Data => {
                self.note_content(scope);
                self.data(value, scope);
            }
            Member::Output => self.output(value, scope.spoken_by(Speaker::Tool)),
            Member::Attached | Member::Results => self.walk(value, scope.spoken_by(Speaker::Tool).shaped(Shape::Field)),
            Member::Definitions => self.data(value, scope.defining()),
            Member::Calls if value.kind() == Kind::Object => self.block(value, Block::Call, scope),
            Member::Calls if value.kind() == Kind::Array => {
                for call in value.items() {
                    match call.kind() {
                        Kind::Object if !self.is_claimed(call) => self.block(call, Block::Call, scope),
                        _ => self.data(call, scope),
                    }
                }
            }
            Member::Citations => self.citations(value, owner, scope),
            Member::Calls | Member::Other => {
                self.walk(value, if block == Block::Message { scope.beside() } else { scope }.shaped(Shape::Field));
            }
        }
    }

    /// Reads what a tool returned: a text, content blocks, or data of its own shape.
    pub(super) fn output(&mut self, node: Node<'d>, scope: Scope<'d>) {
        let is_block = |item: Node<'_>| {
            item.get_str("type").is_some_and(|kind| kind.starts_with("input_") || matches!(kind, "text" | "image"))
        };
        match node.kind() {
            Kind::String => self.walk(node, scope.shaped(Shape::Prose)),
            Kind::Array if node.items().all(is_block) => self.walk(node, scope),
            _ => self.data(node, scope),
        }
    }

    /// Some parsers ignore letter case, so two spellings that disagree count too, unless they are only metadata.
    #[cold]
    fn reject_repeated(&mut self, node: Node<'d>, name: &str, is_metadata: bool) {
        let same: Vec<_> = node.entries().filter(|(key, _)| snake_case(key, &mut [0; 48]) == name).collect();
        let spellings: FxHashSet<&str> = same.iter().map(|entry| entry.0).collect();
        let agree = same.iter().all(|(_, value)| value.raw() == same[0].1.raw());
        if spellings.len() == same.len() && (agree || is_metadata) {
            return;
        }
        self.error.get_or_insert_with(|| {
            Error::Unreadable(format!("repeated key \"{name}\" in the object at \"{}\"", mask(&node.pointer())))
        });
    }
}
