//! Collects a conversation as an adapter walks its record.

use std::cell::RefCell;

use rustc_hash::FxHashSet;

use super::calls::OpenCalls;
use super::layout::{Citations, Hold, Layout, Part, Place, TextNode, TurnNode};
use super::{Conversation, Hints};
use crate::error::Error;
use crate::json::{Kind, Node, NodeId};
use crate::transcript::{Shape, Text, Transcript, Turn};
use crate::vocabulary::Speaker;

/// The values of a record that some conversation has read already.
pub(super) type Claimed = RefCell<FxHashSet<NodeId>>;

/// What the values below a point of the walk inherit.
#[derive(Clone, Copy)]
pub(super) struct Scope<'d> {
    pub speaker: Speaker,
    pub turn: Option<usize>,
    pub call: Option<usize>,
    pub shape: Shape,
    pub hold: Hold<'d>,
    /// What is found here keeps the turn worth sending when its calls go.
    pub is_content: bool,
}

impl Scope<'_> {
    /// For text outside the message list.
    pub fn outside(speaker: Speaker) -> Self {
        let shape = if speaker == Speaker::Metadata { Shape::Field } else { Shape::Prose };
        Self { speaker, turn: None, call: None, shape, hold: Hold::Free, is_content: false }
    }

    /// The operator's own messages keep their authority, whatever blocks they hold.
    pub fn spoken_by(self, speaker: Speaker) -> Self {
        if self.speaker == Speaker::System { self } else { Self { speaker, ..self } }
    }

    pub fn shaped(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    /// For what accompanies a turn's content.
    pub fn beside(self) -> Self {
        Self { is_content: false, ..self }
    }

    /// For text that is stored with a turn but is no reason to drop it.
    pub fn aside(self) -> Self {
        let hold = if matches!(self.hold, Hold::Free) { Hold::Aside } else { self.hold };
        Self { hold, ..self.beside() }
    }

    /// Whether a block here is a part of its turn that an edit can take out.
    pub fn is_detachable(self) -> bool {
        self.turn.is_some() && self.speaker != Speaker::System && matches!(self.hold, Hold::Free)
    }
}

pub(super) struct Builder<'d, 'h> {
    pub hints: &'h Hints,
    claimed: &'h Claimed,
    pub format: &'static str,
    pub id: Option<Node<'d>>,
    pub transcript: Transcript<'d>,
    pub layout: Layout<'d>,
    pub open_calls: OpenCalls<'d>,
    /// The last turn of the message list, which replies stored elsewhere follow.
    pub last_listed: Option<usize>,
    /// A value below the root that belongs to this conversation, though it looks like one itself.
    pub inner: Option<NodeId>,
    pub error: Option<Error>,
}

impl<'d, 'h> Builder<'d, 'h> {
    pub fn new(format: &'static str, root: Node<'d>, hints: &'h Hints, claimed: &'h Claimed) -> Self {
        let (transcript, open_calls) = Default::default();
        let layout = Layout::new(root);
        Self {
            hints,
            claimed,
            format,
            id: None,
            transcript,
            layout,
            open_calls,
            last_listed: None,
            inner: None,
            error: None,
        }
    }

    /// Starts the next turn. The adapter goes on to read its node.
    pub fn turn(&mut self, node: Node<'d>, role: Speaker, place: Place) -> Scope<'d> {
        let index = self.transcript.turns.len();
        self.transcript.turns.push(Turn { role, parent: index.checked_sub(1) });
        self.layout.turns.push(TurnNode { node, place, has_content: false });
        if place != Place::Apart {
            self.last_listed = Some(index);
        }
        Scope { turn: Some(index), is_content: true, ..Scope::outside(role) }
    }

    /// Reads `node` under `scope`, and keeps later walks out of it.
    pub fn claim(&mut self, node: Node<'d>, scope: Scope<'d>) {
        self.walk(node, scope);
        self.mark(node);
    }

    /// Like `claim`, for a value in which no key means anything to us.
    pub fn claim_data(&mut self, node: Node<'d>, scope: Scope<'d>) {
        self.data(node, scope);
        self.mark(node);
    }

    /// Claims the members `names` of `parent`.
    pub fn claim_fields(&mut self, parent: Node<'d>, names: &[&str], scope: Scope<'d>) {
        for node in names.iter().filter_map(|name| parent.get(name)) {
            self.claim(node, scope);
        }
    }

    pub fn mark(&mut self, node: Node<'d>) {
        self.claimed.borrow_mut().insert(node.id());
    }

    #[inline]
    pub fn is_claimed(&self, node: Node<'d>) -> bool {
        self.claimed.borrow().contains(&node.id())
    }

    pub fn text(&mut self, node: Node<'d>, scope: Scope<'d>) {
        let Some(text) = node.as_str().filter(|text| !text.is_empty()) else { return };
        let Scope { speaker, turn, call, shape, hold, .. } = scope;
        if shape == Shape::Prose && !text.trim_start().is_empty() {
            self.note_content(scope);
        }
        self.transcript.texts.push(Text { text, speaker, turn, call, shape });
        self.layout.texts.push(TextNode { node, hold, first_reader: turn.unwrap_or(self.layout.turns.len()) });
    }

    pub fn note_content(&mut self, scope: Scope<'d>) {
        if let (Some(turn), true) = (scope.turn, scope.is_content) {
            self.layout.turns[turn].has_content = true;
        }
    }

    /// Claims a list of citations, which quote a source and point into the text of `owner`.
    pub fn citations(&mut self, list: Node<'d>, owner: Node<'d>, scope: Scope<'d>) {
        let mut scope = scope.spoken_by(Speaker::Tool).beside();
        if scope.is_detachable() && list.items().next().is_some() {
            self.layout.citations.push(Citations { list: Part { node: list, turn: scope.turn }, owner });
            scope.hold = Hold::Within(list);
        }
        self.claim(list, scope.shaped(Shape::Field));
    }

    pub fn finish(mut self) -> Result<Conversation<'d>, Error> {
        if let Some(error) = self.error {
            return Err(error);
        }
        // Copies may be stored far from the turn that they repeat.
        if !self.transcript.texts.iter().filter_map(|text| text.turn).is_sorted() {
            let mut texts: Vec<_> = self.transcript.texts.into_iter().zip(self.layout.texts).collect();
            texts.sort_by_key(|(text, place)| (place.first_reader, text.turn));
            (self.transcript.texts, self.layout.texts) = texts.into_iter().unzip();
        }
        let id = self.id.and_then(|id| if id.kind() == Kind::Scalar { Some(id.raw()) } else { id.as_str() });
        let id = id.map(str::to_owned);
        Ok(Conversation { format: self.format, id, transcript: self.transcript, layout: self.layout })
    }
}
