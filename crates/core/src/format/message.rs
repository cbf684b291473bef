//! Recognises and reads one message, in whichever dialect it is written.

use super::blocks::{self, Block};
use super::calls::Label;
use super::layout::{Hold, Place};
use super::roles::Role;
use super::{
    Builder, Hints, Scope, Site, gemini, gemini_interactions, langchain, openai_responses, opencode, pydantic_ai, shape,
};
use crate::json::{Kind, Node, same_key, snake_case};
use crate::vocabulary::Speaker;

const LIST_KEYS: &[&str] = &["messages", "contents", "conversations", "input"];
/// Where applications that have no `role` say who speaks.
const SPEAKER_KEYS: &[&str] = &["from", "sender", "author", "speaker", "who", "actor", "type"];
const TEXT_KEYS: &[&str] =
    &["content", "parts", "text", "value", "message", "body", "msg", "mes", "utterance", "tool_calls", "function_call"];

/// The name of a message's role, and the object that holds its content.
fn header<'d>(message: Node<'d>, hints: &Hints) -> (Option<&'d str>, Node<'d>) {
    if let Some(role) = message.get_str("role") {
        return (Some(role), message);
    }
    if let Some((role, fields)) = langchain::header(message) {
        return (Some(role), fields);
    }
    if let Some(role) = opencode::role(message).or_else(|| pydantic_ai::role(message)) {
        return (Some(role), message);
    }
    if let Some(inner) = message.get("message").filter(|inner| inner.get_str("role").is_some()) {
        return (inner.get_str("role"), inner);
    }
    if let Some(flag) = message.get_any(&["is_created_by_user", "is_user"]).filter(|flag| flag.kind() == Kind::Scalar) {
        return (Some(if matches!(flag.raw(), "true" | "1") { "user" } else { "assistant" }), message);
    }
    // What a tool returned cannot name a speaker.
    let wraps = |_: &Node<'_>| !shape::is_labelled_result(message) && !shape::holds_conversation(message, 1);
    if let Some(inner) = shape::layers(message).find(|inner| inner.get_str("role").is_some()).filter(wraps) {
        return (inner.get_str("role"), inner);
    }
    if blocks::classify(message) != Block::Other && message.get("type").is_some() && message.get("from").is_none() {
        let stated = SPEAKER_KEYS.iter().filter(|&&key| key != "type").find_map(|key| message.get_str(key));
        return (stated, message);
    }
    let stated = SPEAKER_KEYS.iter().filter_map(|key| message.get(key));
    let mut names = stated.filter_map(|value| value.as_str().or_else(|| value.get_str("role")));
    let fields = message.entries().filter(|(key, _)| !TEXT_KEYS.iter().any(|name| same_key(key, name)));
    let role = names
        .find(|name| Role::named(name, hints).is_some())
        .or_else(|| fields.filter_map(|(_, value)| value.as_str()).find(|name| is_mapped(name, hints)))
        .or_else(|| gemini::is_content(message).then_some("user"));
    (role, message)
}

fn is_mapped(role: &str, hints: &Hints) -> bool {
    hints.roles.keys().any(|mapped| mapped.eq_ignore_ascii_case(role))
}

fn has_text(fields: Node<'_>) -> bool {
    fields.entries().any(|(key, _)| TEXT_KEYS.iter().any(|name| same_key(key, name)))
}

pub(super) fn is_message(value: Node<'_>, hints: &Hints) -> bool {
    is_stated(value, hints)
        || (value.kind() == Kind::Object && value.get("messages").is_none() && shape::role(value).is_some())
}

/// Whether `value` is a message by its own account, and not only by inference.
pub(super) fn is_stated(value: Node<'_>, hints: &Hints) -> bool {
    if value.kind() != Kind::Object || value.get("messages").is_some() {
        return false;
    }
    let (role, fields) = header(value, hints);
    role.is_some_and(|role| has_text(fields) || is_mapped(role, hints))
        || (value.get_str("from").is_some() && value.get_str("value").is_some() && value.get("to").is_none())
        || openai_responses::is_item(value)
        || gemini_interactions::is_step(value)
}

pub(super) fn conversation_key(row: Node<'_>) -> Option<Node<'_>> {
    row.get_any(&["conversation_id", "session_id", "thread_id", "chat_id"])
}

/// The message that `row` is or, if it names its conversation, that one of its cells holds as a JSON string.
pub(super) fn message_of<'d>(row: Node<'d>, hints: &Hints) -> Option<Node<'d>> {
    let cell = || {
        let has_key = conversation_key(row).is_some() || hints.id_pointer.is_some();
        let cells = row.values().filter(|cell| has_key && cell.kind() == Kind::String);
        let mut messages = cells.filter(|cell| is_message(cell.opened(), hints));
        // A row with a request and a reply is an exchange of its own.
        messages.next().filter(|_| row.kind() == Kind::Object && messages.next().is_none())
    };
    if is_message(row.opened(), hints) { Some(row) } else { cell() }
}

impl<'d> Site<'d> {
    pub fn at(root: Node<'d>, hints: &Hints) -> Self {
        let is_list = |list: &Node<'d>| {
            let mut messages = list.items().filter_map(|item| message_of(item, hints)).map(Node::opened).peekable();
            messages.peek().is_some()
                && (messages.clone().any(|message| is_stated(message, hints)) || shape::is_dialogue(*list, messages))
        };
        let list = match root.kind() {
            Kind::Array => Some(root).filter(is_list),
            _ => LIST_KEYS.iter().filter_map(|key| root.get(key)).map(Node::opened).find(is_list),
        };
        Self { root, list }
    }
}

pub(super) fn speaker(message: Node<'_>, hints: &Hints) -> Speaker {
    parse(message, hints).0.speaker()
}

fn parse<'d>(message: Node<'d>, hints: &Hints) -> (Role, Block, Node<'d>) {
    let (name, fields) = header(message, hints);
    let stated = Role::or_untrusted(name, hints);
    if name.is_some_and(|name| has_text(fields) || is_mapped(name, hints)) {
        // An application may file a result under whoever receives it.
        let is_result = stated.speaker() != Speaker::System
            && message.get_str("type").and_then(Role::of_tool) == Some(Role::Result);
        return (if is_result { Role::Result } else { stated }, Block::Message, fields);
    }
    let is_typed = name.is_none() && message.get_str("type").is_some();
    let typed = if is_typed { blocks::classify(message) } else { Block::Other };
    let is_item = typed != Block::Other || (is_typed && openai_responses::is_item(message));
    let block = match (!is_item).then(|| shape::role(message)).flatten() {
        Some(Role::Call) => Block::Call,
        Some(Role::Result) => Block::Result,
        Some(role) => return (role, Block::Message, message),
        None if is_typed => typed,
        None => return (stated, Block::Message, fields),
    };
    let speaker = openai_responses::speaker(message, block);
    // One event may hold several calls, or their results.
    let is_batch = matches!(block, Block::Call | Block::Result)
        && blocks::label(message).1.is_none()
        && message.get_any(blocks::CALL_IDS).is_none()
        && message.list("content").any(|item| shape::block(item, speaker) == block);
    (Role::Speaks(speaker), if is_batch { Block::Message } else { block }, message)
}

impl<'d> Builder<'d, '_> {
    /// Reads the system prompt, the tools and the messages of a request.
    pub(super) fn request(&mut self, site: Site<'d>) {
        if let Some(holder) = site.holder() {
            self.preamble(holder);
        }
        // Among items that are no messages one message must stay, or the list would no longer be known as one.
        let hints = self.hints;
        let mut needs_anchor = !site.messages().all(|item| message_of(item, hints).is_some());
        let (mut last, shared) = (None, self.shared);
        for message in site.messages().take_while(|_| !shared.is_spent()) {
            let is_anchor = needs_anchor && message_of(message, hints).is_some();
            needs_anchor &= !is_anchor;
            self.row(message, if is_anchor { Place::Pinned } else { Place::Listed });
            last = Some(message);
        }
        if last.is_some_and(|last| last.get_any(super::tree::PARENT_KEYS).is_some()) {
            self.link_listed();
        }
    }

    /// Claims what a request puts before its messages.
    pub(super) fn preamble(&mut self, body: Node<'d>) {
        let mut buffer = [0; 48];
        for (key, value) in body.entries() {
            match snake_case(key, &mut buffer) {
                "system" | "system_prompt" | "system_instruction" | "system_message" => {
                    self.claim(value, Scope::outside(Speaker::System));
                }
                "tools" | "functions" | "tool_config" | "tool_definitions" | "response_format" => {
                    self.claim_data(value, Scope::outside(Speaker::Description));
                }
                "prompt_variables" => self.claim_data(value, Scope::outside(Speaker::User)),
                "previous_response_id" | "previous_interaction_id" | "cached_content"
                    if value.kind() == Kind::String =>
                {
                    self.layout.uninspected.push((value, "remote"));
                }
                _ => {}
            }
        }
    }

    /// Reads `message` as the next turn.
    pub(super) fn message(&mut self, message: Node<'d>, place: Place) -> Scope<'d> {
        self.message_in(message, message, place)
    }

    /// Reads `message` as the next turn, which takes up all of `node`.
    pub(super) fn message_in(&mut self, node: Node<'d>, message: Node<'d>, place: Place) -> Scope<'d> {
        let parsed = parse(message.opened(), self.hints);
        let scope = self.turn(node, parsed.0.speaker(), place);
        if let (Some(turn), Kind::Object) = (self.layout.turns.last_mut(), message.opened().kind()) {
            turn.host = message.opened().host().map(Node::id);
        }
        self.read_message(message, parsed, scope);
        scope
    }

    /// Reads a message with its own speaker, as a copy or quotation under `scope`.
    pub(super) fn quoted(&mut self, message: Node<'d>, scope: Scope<'d>) {
        let parsed = parse(message.opened(), self.hints);
        self.read_message(message, parsed, Scope { speaker: self.voice(parsed.0.speaker()), ..scope });
    }

    /// Reads a prompt or an answer that is a bare text.
    pub(super) fn bare_turn(&mut self, text: Node<'d>, speaker: Speaker) {
        let scope = self.turn(text, speaker, Place::Apart);
        self.claim(text, scope);
    }

    /// Reads a bare text that answers the turn `asked`, perhaps as one of several.
    pub(super) fn answer(&mut self, text: Node<'d>, asked: Option<usize>) {
        self.bare_turn(text, Speaker::Assistant);
        self.transcript.turns.last_mut().into_iter().for_each(|turn| turn.parent = asked.or(turn.parent));
    }

    /// Reads messages that answer the list, as one branch after its last turn.
    pub(super) fn replies(&mut self, messages: impl Iterator<Item = Node<'d>>) {
        let first = self.transcript.turns.len();
        let shared = self.shared;
        for message in messages.take_while(|_| !shared.is_spent()) {
            self.row(message, Place::Apart);
        }
        if let (Some(turn), Some(_)) = (self.transcript.turns.get_mut(first), self.last_listed) {
            turn.parent = self.last_listed;
        }
    }

    fn read_message(
        &mut self,
        message: Node<'d>,
        (role, block, fields): (Role, Block, Node<'d>),
        mut scope: Scope<'d>,
    ) {
        if self.is_claimed(message) {
            return;
        }
        if message.opened().kind() != Kind::Object {
            return self.claim(message, scope);
        }
        let answered = || fields.get_any(blocks::CALL_IDS).or_else(|| fields.list("tool_call_ids").next());
        let holds_results = || {
            let mut content = ["content", "parts", "contents", "items"].into_iter().flat_map(|key| fields.list(key));
            // Data in a result may look like a result too.
            let is_result =
                |block| blocks::classify(block) == Block::Result || shape::block(block, Speaker::Tool) == Block::Result;
            let is_own = |block: Node<'_>| block.host().map(Node::id) == fields.host().map(Node::id);
            answered().is_none() && content.any(|block| is_own(block) && is_result(block))
        };
        if role == Role::Call {
            let body = fields.get_any(&["value", "content"]).map(Node::opened);
            let name = body.and_then(|body| body.items().next().unwrap_or(body).get("name"));
            let name = name.or_else(|| fields.get("name"));
            let label = Label { id: answered().and_then(Node::as_str), name: name.and_then(Node::as_str) };
            scope = self.call(message, label, scope);
            self.tool_name(name, scope);
        } else if role == Role::Result && !holds_results() {
            let name = fields.get_any(&["name", "tool_name"]);
            let label = Label { id: answered().and_then(Node::as_str), name: name.and_then(Node::as_str) };
            scope = self.result(message, label, scope);
            self.tool_name(name, scope);
        } else if matches!(block, Block::Reasoning | Block::Sealed) && message.get("id").is_some() {
            // The provider checks a reasoning item against the one that it stored.
            scope.hold = Hold::Frozen;
        }
        self.request_parts(message.opened(), scope);
        self.block(message.opened(), block, scope);
        self.mark(message);
    }
}
