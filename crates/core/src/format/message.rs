//! Recognises and reads one message, in whichever dialect it is written.

use super::blocks::{self, Block};
use super::calls::Label;
use super::layout::{Hold, Place};
use super::roles::Role;
use super::{Builder, Hints, Scope, Site, gemini, gemini_interactions, langchain, openai_responses, opencode};
use crate::json::{Kind, Node, same_key, snake_case};
use crate::vocabulary::Speaker;

const LIST_KEYS: &[&str] = &["messages", "contents", "conversations", "input"];
/// Where applications that have no `role` say who speaks.
const SPEAKER_KEYS: &[&str] = &["from", "sender", "author", "speaker", "who", "actor", "type"];
const TEXT_KEYS: &[&str] =
    &["content", "parts", "text", "value", "message", "body", "msg", "utterance", "tool_calls", "function_call"];

/// The name of a message's role, and the object that holds its content.
fn header<'d>(message: Node<'d>, hints: &Hints) -> (Option<&'d str>, Node<'d>) {
    if let Some(role) = message.get_str("role") {
        return (Some(role), message);
    }
    if let Some((role, fields)) = langchain::header(message) {
        return (Some(role), fields);
    }
    if let Some(role) = opencode::role(message) {
        return (Some(role), message);
    }
    if let Some(inner) = message.get("message").filter(|inner| inner.get_str("role").is_some()) {
        return (inner.get_str("role"), inner);
    }
    if blocks::classify(message) != Block::Other && message.get("type").is_some() && message.get("from").is_none() {
        let stated = SPEAKER_KEYS.iter().filter(|&&key| key != "type").find_map(|key| message.get_str(key));
        return (stated, message);
    }
    let stated = SPEAKER_KEYS.iter().filter_map(|key| message.get(key));
    let mut names = stated.filter_map(|value| value.as_str().or_else(|| value.get_str("role")));
    let is_mapped = |name: &&str| hints.roles.keys().any(|mapped| mapped.eq_ignore_ascii_case(name));
    let fields = message.entries().filter(|(key, _)| !TEXT_KEYS.iter().any(|name| same_key(key, name)));
    let role = names
        .find(|name| Role::named(name, hints).is_some())
        .or_else(|| fields.filter_map(|(_, value)| value.as_str()).find(is_mapped))
        .or_else(|| gemini::is_content(message).then_some("user"));
    (role, message)
}

pub(super) fn is_message(value: Node<'_>, hints: &Hints) -> bool {
    if value.kind() != Kind::Object || value.get("messages").is_some() {
        return false;
    }
    let (role, fields) = header(value, hints);
    let has_text = || fields.entries().any(|(key, _)| TEXT_KEYS.iter().any(|name| same_key(key, name)));
    let is_mapped = |role: &str| hints.roles.keys().any(|mapped| mapped.eq_ignore_ascii_case(role));
    role.is_some_and(|role| has_text() || is_mapped(role))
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
        let is_list = |list: &Node<'_>| list.items().any(|item| message_of(item, hints).is_some());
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
    match header(message, hints) {
        (None, _) if message.get_str("type").is_some() => {
            let block = blocks::classify(message);
            (Role::Speaks(openai_responses::speaker(message, block)), block, message)
        }
        (role, fields) => (Role::or_untrusted(role, hints), Block::Message, fields),
    }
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
                "tools" | "functions" | "tool_config" | "response_format" => {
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
        let answered = || fields.get_any(&["tool_call_id", "call_id"]);
        let holds_results = || {
            let mut content = fields.list("content").chain(fields.list("parts"));
            content.any(|block| blocks::classify(block) == Block::Result)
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
        self.block(message.opened(), block, scope);
        self.mark(message);
    }
}
