//! Collects a conversation as an adapter walks its record.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::{Citations, Hold, Layout, Part, Place, TextNode, TurnNode};
use super::{Conversation, Hints, windows};
use crate::error::Error;
use crate::json::{Kind, Node, NodeId};
use crate::transcript::{Shape, Text, Transcript, Turn};
use crate::vocabulary::Speaker;

/// A record may hold this many messages and texts, and one more for each `BYTES_PER_PART` of its size.
const FREE_PARTS: usize = 250_000;
const BYTES_PER_PART: usize = 50;
/// A conversation costs as much memory as this many parts.
const PARTS_PER_CONVERSATION: usize = 5;
/// A longer value is no id. Every line of a report repeats it.
pub(super) const MAX_ID_BYTES: usize = 1024;

/// What the conversations of one record share.
pub(super) struct Shared {
    /// The values that some conversation has read already.
    claimed: RefCell<FxHashSet<NodeId>>,
    limit: usize,
    parts: Cell<usize>,
}

impl Shared {
    pub fn new(record: Node<'_>) -> Self {
        Self {
            claimed: RefCell::default(),
            limit: FREE_PARTS + record.raw().len() / BYTES_PER_PART,
            parts: Cell::new(0),
        }
    }

    #[inline]
    pub fn is_claimed(&self, node: Node<'_>) -> bool {
        self.claimed.borrow().contains(&node.id())
    }

    fn spend(&self, parts: usize) {
        self.parts.set(self.parts.get() + parts);
    }

    /// The record will be refused, so nothing more of it need be read.
    #[inline]
    pub fn is_spent(&self) -> bool {
        self.parts.get() > self.limit
    }

    pub fn within_limit(&self) -> Result<(), Error> {
        let limit = self.limit;
        let cause = || format!("the record holds more than {limit} messages and strings, the limit for its size");
        if self.is_spent() { Err(Error::Unreadable(cause())) } else { Ok(()) }
    }
}

/// How far the roles in a list of messages are believed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    Own,
    /// It lies in a string that anyone may have written, so it has no system prompt.
    Unvouched,
    /// That string lies beside a conversation, so it is a document.
    Quoted,
}

/// What the values below a point of the walk inherit.
#[derive(Clone, Copy)]
pub(super) struct Scope<'d> {
    pub speaker: Speaker,
    pub turn: Option<usize>,
    pub call: Option<usize>,
    pub defines: Option<&'d str>,
    pub shape: Shape,
    pub hold: Hold<'d>,
    /// What is found here keeps the turn worth sending when its calls go.
    pub is_content: bool,
}

impl Scope<'_> {
    /// For text outside the message list.
    pub fn outside(speaker: Speaker) -> Self {
        let shape = if speaker == Speaker::Metadata { Shape::Field } else { Shape::Prose };
        Self { speaker, turn: None, call: None, defines: None, shape, hold: Hold::Free, is_content: false }
    }

    /// The operator's message is never edited, whoever wrote a part of it.
    pub fn spoken_by(self, speaker: Speaker) -> Self {
        let hold = if self.speaker == Speaker::System { Hold::Frozen } else { self.hold };
        Self { speaker, hold, ..self }
    }

    /// For tool definitions, which are no part of the message that carries them.
    pub fn defining(self) -> Self {
        Self { speaker: Speaker::Description, ..self.aside() }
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

/// How an agent client wraps the output of a tool in a user's turn.
pub(super) struct Wrapper {
    pub open: &'static str,
    pub close: &'static str,
    pub tool: &'static str,
}

#[derive(Default)]
pub(super) struct OpenCalls<'d> {
    /// The latest call for each id.
    pub by_id: FxHashMap<&'d str, usize>,
    /// The unanswered calls of the latest turn that made any, and whether each has an id.
    pub waiting: VecDeque<(usize, bool)>,
    /// The turn whose text ends as a written call would.
    pub may_call: Option<usize>,
    /// The turn whose next text is a result, and the call of that result.
    pub announced: Option<(usize, usize)>,
    /// The latest call with a thought signature, which covers the calls after it in the same step.
    pub signer: Option<usize>,
}

pub(super) struct Builder<'d, 'h> {
    pub hints: &'h Hints,
    pub shared: &'h Shared,
    pub standing: Standing,
    pub format: &'static str,
    pub id: Option<Node<'d>>,
    pub transcript: Transcript<'d>,
    pub layout: Layout<'d>,
    pub open_calls: OpenCalls<'d>,
    /// The last turn of the message list, which replies stored elsewhere follow.
    pub last_listed: Option<usize>,
    /// The first turn that is not the operator's.
    pub first_spoken: Option<usize>,
    /// The texts that may repeat others.
    pub duplicates: Vec<Range<usize>>,
    /// A value below the root that belongs to this conversation, though it looks like one itself.
    pub inner: Option<NodeId>,
    pub error: Option<Error>,
}

impl<'d, 'h> Builder<'d, 'h> {
    pub fn new(format: &'static str, root: Node<'d>, hints: &'h Hints, shared: &'h Shared) -> Self {
        shared.spend(PARTS_PER_CONVERSATION);
        let (transcript, open_calls) = Default::default();
        let layout = Layout::new(root);
        Self {
            hints,
            shared,
            standing: Standing::Own,
            format,
            id: None,
            transcript,
            layout,
            open_calls,
            last_listed: None,
            first_spoken: None,
            duplicates: Vec::new(),
            inner: None,
            error: None,
        }
    }

    /// Who speaks where the record says that `speaker` does.
    pub fn voice(&self, speaker: Speaker) -> Speaker {
        match (self.standing, speaker) {
            (Standing::Quoted, _) | (Standing::Unvouched, Speaker::System) => Speaker::Tool,
            _ => speaker,
        }
    }

    /// Starts the next turn. The adapter goes on to read its node.
    pub fn turn(&mut self, node: Node<'d>, role: Speaker, place: Place) -> Scope<'d> {
        let (index, role) = (self.transcript.turns.len(), self.voice(role));
        self.shared.spend(1);
        self.first_spoken = self.first_spoken.or((role != Speaker::System).then_some(index));
        self.transcript.turns.push(Turn { role, parent: index.checked_sub(1) });
        self.layout.turns.push(TurnNode { node, host: node.host().map(Node::id), place, has_content: false });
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
        self.shared.claimed.borrow_mut().insert(node.id());
    }

    /// Whether a walk is to pass `node` by.
    #[inline]
    pub fn is_claimed(&self, node: Node<'d>) -> bool {
        self.shared.is_claimed(node) || self.shared.is_spent()
    }

    /// Records `range` of the string at `node` as one text or, if it is huge, as several.
    pub fn piece(&mut self, node: Node<'d>, range: Range<usize>, scope: Scope<'d>) {
        let (string, mut start) = (&node.as_str().unwrap_or_default()[..range.end], range.start);
        while let Some((end, next)) = windows::first(&string[start..]).filter(|_| !node.is_key()) {
            self.record(&string[start..start + end], (node, start, false), scope);
            start += next;
        }
        self.record(&string[start..], (node, start, false), scope);
    }

    /// Records `text`, which the string at `node` holds in base64 from `start` on.
    pub fn decoded_piece(&mut self, node: Node<'d>, start: usize, text: &'d str, scope: Scope<'d>) {
        self.record(text, (node, start, true), scope);
    }

    fn record(&mut self, text: &'d str, (node, start, is_encoded): (Node<'d>, usize, bool), scope: Scope<'d>) {
        if text.is_empty() || self.shared.is_spent() {
            return;
        }
        let Scope { speaker, turn, call, defines, shape, hold, .. } = scope;
        if shape == Shape::Prose && !text.trim_start().is_empty() {
            self.note_content(scope);
        }
        self.shared.spend(1);
        self.transcript.texts.push(Text { text, speaker, turn, call, defines, shape });
        let first_reader = turn.unwrap_or(self.layout.turns.len());
        self.layout.texts.push(TextNode { node, start: start as u32, is_encoded, hold, first_reader });
    }

    /// Records a string that is never edited. One with the spacing of a sentence is judged as one.
    pub fn fixed_text(&mut self, node: Node<'d>, scope: Scope<'d>) {
        let is_sentence = node.as_str().is_some_and(|text| text.split_whitespace().nth(3).is_some());
        match scope.hold {
            Hold::Free if is_sentence => self.text(node, Scope { hold: Hold::Frozen, ..scope.shaped(Shape::Field) }),
            _ => self.text(node, scope.shaped(Shape::Identifier)),
        }
    }

    /// Gives the user's texts from `first` on to the `speaker` who really wrote them.
    pub fn reattribute(&mut self, first: usize, speaker: Speaker) {
        let texts = self.transcript.texts[first..].iter_mut();
        texts.filter(|text| text.speaker == Speaker::User).for_each(|text| text.speaker = speaker);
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
        self.attribute_duplicates();
        // Copies may be stored far from the turn that they repeat.
        if !self.transcript.texts.iter().filter_map(|text| text.turn).is_sorted() {
            let mut texts: Vec<_> = self.transcript.texts.into_iter().zip(self.layout.texts).collect();
            texts.sort_by_key(|(text, place)| (place.first_reader, text.turn));
            (self.transcript.texts, self.layout.texts) = texts.into_iter().unzip();
        }
        let id = self.id.and_then(|id| if id.kind() == Kind::Scalar { Some(id.raw()) } else { id.as_str() });
        let id = id.filter(|id| id.len() <= MAX_ID_BYTES).map(str::to_owned);
        Ok(Conversation { format: self.format, id, transcript: self.transcript, layout: self.layout })
    }
}
