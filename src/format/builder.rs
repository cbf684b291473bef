//! Collects a conversation as an adapter walks its record.

use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::{CallNodes, Layout, Order, Part, TextNode, TurnNode};
use super::{Conversation, Hints, roles};
use crate::error::Error;
use crate::json::{Kind, Node, NodeId};
use crate::transcript::{Call, Shape, Text, Transcript, Turn};
use crate::vocabulary::Speaker;

/// What the values below a point of the walk inherit.
#[derive(Clone, Copy)]
pub(super) struct Scope<'d> {
    pub speaker: Speaker,
    pub turn: Option<usize>,
    pub call: Option<usize>,
    pub within: Option<Node<'d>>,
}

impl Scope<'_> {
    /// For text outside the message list.
    pub fn outside(speaker: Speaker) -> Self {
        Self { speaker, turn: None, call: None, within: None }
    }

    /// The operator's own messages keep their authority, whatever blocks they hold.
    pub fn spoken_by(self, speaker: Speaker) -> Self {
        if self.speaker == Speaker::System { self } else { Self { speaker, ..self } }
    }
}

pub(super) struct Builder<'d, 'h> {
    hints: &'h Hints,
    pub id: Option<String>,
    pub transcript: Transcript<'d>,
    pub layout: Layout<'d>,
    pub error: Option<Error>,
    claimed: FxHashSet<NodeId>,
    /// The latest call for each id, or for each name where calls have no id.
    open_calls: FxHashMap<&'d str, usize>,
}

impl<'d, 'h> Builder<'d, 'h> {
    pub fn new(root: Node<'d>, hints: &'h Hints) -> Self {
        let id = root.get_any(&["id", "conversation_id", "uuid", "custom_id"]).and_then(|id| match id.kind() {
            Kind::Scalar => Some(id.raw().to_owned()),
            _ => id.as_str().map(str::to_owned),
        });
        let layout = Layout {
            root,
            order: Order::Alternating,
            turns: Vec::new(),
            texts: Vec::new(),
            calls: Vec::new(),
            sealed: Vec::new(),
            citations: Vec::new(),
            uninspected: Vec::new(),
        };
        let (claimed, open_calls) = Default::default();
        Self { hints, id, transcript: Transcript::default(), layout, error: None, claimed, open_calls }
    }

    pub fn speaker(&self, role: Option<&str>) -> Speaker {
        roles::speaker(role.unwrap_or_default(), self.hints)
    }

    /// Starts the next turn. The adapter goes on to `claim` its node.
    pub fn turn(&mut self, node: Node<'d>, role: Speaker) -> Scope<'d> {
        let index = self.transcript.turns.len();
        self.transcript.turns.push(Turn { role, parent: index.checked_sub(1) });
        self.layout.turns.push(TurnNode { node, has_content: false });
        Scope { turn: Some(index), ..Scope::outside(role) }
    }

    /// Reads a list of `{role, content}` messages.
    pub fn messages(&mut self, list: Node<'d>) {
        for message in list.items() {
            let mut scope = self.turn(message, self.speaker(message.get_str("role")));
            if scope.speaker == Speaker::Tool
                && let Some(key) = message.get_any(&["tool_call_id", "name"])
            {
                scope = self.result(message, key.as_str(), scope);
            }
            self.claim(message, scope);
        }
    }

    /// Reads `node` under `scope`, and keeps later walks out of it.
    pub fn claim(&mut self, node: Node<'d>, scope: Scope<'d>) {
        self.walk(node, scope);
        self.claimed.insert(node.id());
    }

    /// Claims the members `names` of `parent` as text outside the message list.
    pub fn claim_fields(&mut self, parent: Node<'d>, names: &[&str], speaker: Speaker) {
        for node in names.iter().filter_map(|name| parent.get(name)) {
            self.claim(node, Scope::outside(speaker));
        }
    }

    pub fn is_claimed(&self, node: Node<'d>) -> bool {
        self.claimed.contains(&node.id())
    }

    /// Registers a call, which results find by `key`, and returns the scope of its arguments.
    pub fn call(&mut self, node: Node<'d>, name: &'d str, key: Option<&'d str>, scope: Scope<'d>) -> Scope<'d> {
        let index = self.transcript.calls.len();
        self.transcript.calls.push(Call { name, turn: scope.turn });
        self.layout.calls.push(CallNodes { call: Some(Part { node, turn: scope.turn }), results: Vec::new() });
        self.open_calls.insert(key.unwrap_or(name), index);
        Scope { call: Some(index), ..scope.spoken_by(Speaker::Assistant) }
    }

    /// Registers the result of the call with `key`, and returns the scope of its text.
    pub fn result(&mut self, node: Node<'d>, key: Option<&'d str>, scope: Scope<'d>) -> Scope<'d> {
        let index = self.open_calls.get(key.unwrap_or_default()).copied().unwrap_or_else(|| {
            self.transcript.calls.push(Call { name: "", turn: None });
            self.layout.calls.push(CallNodes::default());
            self.layout.calls.len() - 1
        });
        self.layout.calls[index].results.push(Part { node, turn: scope.turn });
        Scope { call: Some(index), ..scope.spoken_by(Speaker::Tool) }
    }

    pub fn text(&mut self, node: Node<'d>, shape: Shape, scope: Scope<'d>) {
        let Some(text) = node.as_str().filter(|text| !text.is_empty()) else { return };
        if shape == Shape::Prose {
            self.note_content(scope);
        }
        let Scope { speaker, turn, call, within } = scope;
        self.transcript.texts.push(Text { text, speaker, turn, call, shape });
        self.layout.texts.push(TextNode { node, within });
    }

    pub fn note_content(&mut self, scope: Scope<'d>) {
        if let (Some(turn), None, None) = (scope.turn, scope.call, scope.within) {
            self.layout.turns[turn].has_content = true;
        }
    }

    /// Scans what is left of `record` as metadata.
    pub fn finish(mut self, record: Node<'d>, format: &'static str) -> Result<Conversation<'d>, Error> {
        self.walk(record, Scope::outside(Speaker::Metadata));
        match self.error {
            Some(error) => Err(error),
            None => Ok(Conversation { format, id: self.id, transcript: self.transcript, layout: self.layout }),
        }
    }
}
