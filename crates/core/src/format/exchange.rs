//! Conversations with no messages: a prompt and its answers in members of their own, or rendered into one string.

use std::ops::Range;

use super::members::{has_word, is_retrieved};
use super::{Builder, Format, Place, Scope, Site, blocks::Block, template};
use crate::json::{Kind, Node, snake_case};
use crate::transcript::Shape;
use crate::vocabulary::Speaker;

/// They are tried last, and never on what lies beside a conversation or was looked up.
pub(super) const FORMATS: &[Format] = &[
    pair("alpaca", |site| site.root.get("instruction").is_some() && ask(site.root, false).is_some()),
    pair("preference-pair", |site| site.root.get("chosen").is_some() && ask(site.root, false).is_some()),
    pair("prompt-completion", |site| ask(site.root, false).is_some() || is_history(site.root)),
    Format { read: read_rendered, ..pair("chat-template", |site| is_rendered(site.root)) },
];

/// Keys that can only hold a prompt, and those that a document or a tool's log has too.
const PROMPTS: &[&str] = &["instruction", "prompt", "user_prompt", "user_input", "user_message", "user_query"];
const QUESTIONS: &[&str] = &["question", "query", "input", "message", "human", "user"];
/// The same for answers.
const COMPLETIONS: &[&str] = &[
    "completion",
    "chosen",
    "rejected",
    "assistant",
    "assistant_message",
    "assistant_response",
    "ai",
    "ai_response",
    "bot",
    "bot_response",
    "gpt",
    "model_response",
];
const ANSWERS: &[&str] = &["response", "output", "answer", "reply", "response_a", "response_b"];
/// With one of these beside them, a question and an answer are a model's.
const SIGNS: &[&str] = &["model", "model_id", "system", "system_prompt", "conversation_id", "variable_data"];
/// The words of a key under which exchanges follow one another.
const HISTORIES: &[&str] = &["history", "turns", "conversation", "dialog", "dialogue", "exchanges", "chat"];

const RENDERED: &[&str] = &[
    "text",
    "prompt",
    "chosen",
    "rejected",
    "chat",
    "conversation",
    "dialogue",
    "transcript",
    "rendered",
    "formatted",
    "formatted_text",
    "formatted_chat",
];
/// With one of these beside it, a `text` is a stranger's, and its tokens are forged.
const DOCUMENT_SIGNS: &[&str] = &["url", "link", "title", "subject", "from", "author", "path", "filename"];

type Parts = Vec<(Speaker, Range<usize>)>;

const fn pair(name: &'static str, recognise: fn(Site<'_>) -> bool) -> Format {
    Format { name, is_dialect: false, recognise, read }
}

fn holds_message(node: Node<'_>) -> bool {
    node.values().map(Node::opened).any(|value| value.get("role").is_some() || holds_message(value))
}

fn is_answer(value: Node<'_>) -> bool {
    let is_named = |key| COMPLETIONS.iter().chain(ANSWERS).any(|name| *name == snake_case(key, &mut [0; 48]));
    !matches!(value.kind(), Kind::Null | Kind::Scalar) && value.key().is_some_and(is_named)
}

/// The prompt, if `row` is an exchange. In a history any question counts.
fn ask(row: Node<'_>, is_in_history: bool) -> Option<Node<'_>> {
    let is_said = |value: &Node<'_>| match value.as_str() {
        Some(text) => !text.trim().is_empty(),
        None => value.kind() == Kind::Object && (is_in_history || value.get("text").is_some()),
    };
    let find = |keys: &[&str]| keys.iter().filter_map(|key| row.get(key)).find(is_said);
    let is_models =
        || is_in_history || row.get("instruction").or(row.get_any(COMPLETIONS)).or(row.get_any(SIGNS)).is_some();
    let ask = find(PROMPTS).or_else(|| find(QUESTIONS).filter(|_| is_models()))?;
    (row.values().any(is_answer) && !holds_message(row)).then_some(ask)
}

fn as_pair(item: Node<'_>) -> Option<[Node<'_>; 2]> {
    let mut texts = item.items();
    let pair = [texts.next()?, texts.next()?];
    (texts.next().is_none() && pair.iter().all(|text| text.kind() == Kind::String)).then_some(pair)
}

fn is_history(list: Node<'_>) -> bool {
    let key = list.key().or_else(|| list.host()?.key());
    let is_exchange = |first| match key {
        Some("requests") => ask(first, false).is_some(),
        Some(key) => has_word(key, HISTORIES) && (ask(first, true).is_some() || as_pair(first).is_some()),
        None => false,
    };
    list.items().next().is_some_and(is_exchange) && !holds_message(list)
}

fn rendered<'d>(row: Node<'d>) -> impl Iterator<Item = (Node<'d>, Parts)> + use<'d> {
    let strings = RENDERED.iter().filter_map(move |key| row.get(key));
    strings.filter_map(|node| Some((node, template::split(node.as_str()?)?)))
}

fn is_rendered(row: Node<'_>) -> bool {
    rendered(row).next().is_some() && row.get_any(DOCUMENT_SIGNS).is_none() && !holds_message(row)
}

fn read<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    match ask(site.root, false) {
        Some(ask) => builder.exchange(site.root, ask),
        None => builder.history(site.root),
    }
}

fn read_rendered<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    builder.preamble(site.root);
    for (node, parts) in rendered(site.root) {
        builder.rendered_turns(node, parts, None);
    }
    builder.annotations(site.root);
}

impl<'d> Builder<'d, '_> {
    fn last_turn(&self) -> Option<usize> {
        self.layout.turns.len().checked_sub(1)
    }

    /// For a member of unknown meaning, which is stored with the last turn.
    fn unknown(&self) -> Scope<'d> {
        Scope { turn: self.last_turn(), ..Scope::outside(Speaker::Tool).aside() }
    }

    fn history(&mut self, list: Node<'d>) {
        let shared = self.shared;
        for item in list.items().take_while(|_| !shared.is_spent()) {
            match (ask(item, true), as_pair(item)) {
                (Some(ask), _) => self.exchange(item, ask),
                (_, Some([ask, answer])) => {
                    self.bare_turn(ask, Speaker::User);
                    self.bare_turn(answer, Speaker::Assistant);
                }
                _ => self.bare_turn(item, Speaker::Tool),
            }
        }
    }

    fn exchange(&mut self, row: Node<'d>, ask: Node<'d>) {
        self.preamble(row);
        if let Some(history) = row.get("history").filter(|list| is_history(list.opened())) {
            self.history(history.opened());
        }
        match ask.as_str().and_then(template::split) {
            Some(parts) => self.rendered_turns(ask, parts, self.last_turn()),
            None => self.bare_turn(ask, Speaker::User),
        }
        let (asked, mut is_answered) = (self.last_turn(), false);
        let is_copy = |value: Node<'d>| value.as_str().and_then(template::split).is_some();
        for (key, value) in row.entries() {
            is_answered |= is_answer(value);
            let is_given = matches!(key, "input") || is_retrieved(snake_case(key, &mut [0; 48]));
            if is_given || !(is_answered || is_copy(value)) {
                self.claim(value, self.unknown());
            }
        }
        for answer in row.values().filter(|&value| is_answer(value)) {
            let is_candidate = matches!(answer.key(), Some("chosen" | "rejected"));
            match answer.as_str().filter(|_| is_candidate).and_then(template::split) {
                Some(parts) => self.rendered_turns(answer, parts, None),
                None => self.answer(answer, asked),
            }
        }
        self.rendered_copies(row);
        self.annotations(row);
    }

    /// Reads what is left of `row` as a tool's, and after the turns, so that it vouches for nothing in them.
    fn annotations(&mut self, row: Node<'d>) {
        self.block(row, Block::Other, self.unknown().shaped(Shape::Field));
        self.mark(row);
    }

    /// Reads the `parts` of the string at `node` as a branch after `parent`.
    fn rendered_turns(&mut self, node: Node<'d>, parts: Parts, parent: Option<usize>) {
        let (first, shared) = (self.layout.turns.len(), self.shared);
        for (speaker, range) in parts.into_iter().take_while(|_| !shared.is_spent()) {
            let scope = match speaker {
                Speaker::System if parent.is_some() => self.turn(node, Speaker::Tool, Place::Apart),
                Speaker::System if self.first_spoken.is_some() => Scope::outside(self.voice(speaker)),
                Speaker::Description | Speaker::Metadata => Scope::outside(speaker),
                _ => self.turn(node, speaker, Place::Apart),
            };
            self.written(node, range, scope);
        }
        self.transcript.turns.get_mut(first).into_iter().for_each(|turn| turn.parent = parent);
        self.mark(node);
    }

    /// Reads the members of `row` that render its conversation once more.
    pub(super) fn rendered_copies(&mut self, row: Node<'d>) {
        for (node, parts) in rendered(row) {
            if self.is_claimed(node) {
                continue;
            }
            self.duplicates(|builder| {
                for (speaker, range) in parts {
                    let speaker = if speaker == Speaker::Tool { speaker } else { Speaker::Metadata };
                    builder.piece(node, range, Scope::outside(speaker));
                }
            });
            self.mark(node);
        }
    }
}
