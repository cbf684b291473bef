//! Where a transcript's parts lie in the record, and what must hold after an edit.

use crate::json::Node;

/// The lists here run parallel to those of the `Transcript`.
pub(crate) struct Layout<'d> {
    /// The conversation's own value.
    pub root: Node<'d>,
    pub order: Order,
    pub turns: Vec<TurnNode<'d>>,
    pub texts: Vec<TextNode<'d>>,
    pub calls: Vec<CallNodes<'d>>,
    /// Signed reasoning, which any earlier edit invalidates.
    pub sealed: Vec<Part<'d>>,
    /// Lists of citations, which an edit to their text or source invalidates.
    pub citations: Vec<Part<'d>>,
    /// Media and encrypted content, with a word for each.
    pub uninspected: Vec<(Node<'d>, &'static str)>,
}

/// What the provider demands of the sequence of turns, where the input met it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// A user first, and the same final role.
    Free,
    /// Also, the two sides take turns.
    Alternating,
}

#[derive(Clone, Copy)]
pub(crate) struct TurnNode<'d> {
    pub node: Node<'d>,
    /// It holds something besides calls, results and signed reasoning.
    pub has_content: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct TextNode<'d> {
    pub node: Node<'d>,
    /// The signed block or citation list that it lies in: that goes whole, and is never edited.
    pub within: Option<Node<'d>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Part<'d> {
    pub node: Node<'d>,
    pub turn: Option<usize>,
}

#[derive(Default)]
pub(crate) struct CallNodes<'d> {
    pub call: Option<Part<'d>>,
    pub results: Vec<Part<'d>>,
}
