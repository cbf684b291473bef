//! Where a transcript's parts lie in the record, and what must hold after an edit.

use crate::json::Node;

/// `turns`, `texts` and `calls` run parallel to those of the `Transcript`.
pub struct Layout<'d> {
    /// The conversation's own value.
    pub root: Node<'d>,
    pub order: Order,
    pub turns: Vec<TurnNode<'d>>,
    pub texts: Vec<TextNode<'d>>,
    pub calls: Vec<CallNodes<'d>>,
    /// Pairs of turns that stay or go together.
    pub bonds: Vec<(usize, usize)>,
    /// Duplicates of whole turns, which go with them.
    pub copies: Vec<Part<'d>>,
    /// Signed reasoning, which any earlier edit invalidates.
    pub sealed: Vec<Part<'d>>,
    pub citations: Vec<Citations<'d>>,
    /// Documents that citations address by position and offset.
    pub sources: Vec<Part<'d>>,
    /// Results of a hosted search, which citations address by an encrypted index.
    pub searches: Vec<Part<'d>>,
    pub links: Links<'d>,
    /// Tokens in the text that stand for attached media, and outlive any redaction.
    pub media_tokens: &'static [&'static str],
    /// Another program keeps byte offsets into this record.
    pub is_indexed: bool,
    /// Media, encrypted and remote content, with a word for each.
    pub uninspected: Vec<(Node<'d>, &'static str)>,
}

impl<'d> Layout<'d> {
    pub(super) fn new(root: Node<'d>) -> Self {
        Self {
            root,
            order: Order::Alternating,
            turns: Vec::new(),
            texts: Vec::new(),
            calls: Vec::new(),
            bonds: Vec::new(),
            copies: Vec::new(),
            sealed: Vec::new(),
            citations: Vec::new(),
            sources: Vec::new(),
            searches: Vec::new(),
            links: Links::default(),
            media_tokens: &[],
            is_indexed: false,
            uninspected: Vec::new(),
        }
    }
}

/// What the format demands of the sequence of turns, where the input met it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// No branch is left empty.
    Tree,
    /// Also, each branch starts with the user.
    Log,
    /// A list with a user first, and the same side last.
    Free,
    /// Also, the two sides take turns.
    Alternating,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// In the message list, which can lose it.
    Listed,
    /// In the message list, which cannot lose it.
    Pinned,
    /// In a field of its own, such as a reply stored beside the request. It is never removed.
    Apart,
}

#[derive(Clone, Copy)]
pub struct TurnNode<'d> {
    pub node: Node<'d>,
    pub place: Place,
    /// It holds something besides calls, results and reasoning.
    pub has_content: bool,
}

/// How a text may be edited.
#[derive(Clone, Copy)]
pub enum Hold<'d> {
    Free,
    /// It is rewritten under `drop` too, since its turn is not to blame for it.
    Aside,
    /// It lies in this signed block or citation list, which is never edited but can go whole.
    Within(Node<'d>),
    /// It is signed, and can go only with its turn.
    Frozen,
}

#[derive(Clone, Copy)]
pub struct TextNode<'d> {
    pub node: Node<'d>,
    pub hold: Hold<'d>,
    /// Its own turn, or else the first one that the model sees after it.
    pub first_reader: usize,
}

#[derive(Clone, Copy)]
pub struct Part<'d> {
    pub node: Node<'d>,
    pub turn: Option<usize>,
}

#[derive(Default)]
pub struct CallNodes<'d> {
    /// The call, its results, and their copies.
    pub parts: Vec<Part<'d>>,
    /// It carries the signature that the other calls of its turn rely on.
    pub signs_turn: bool,
}

#[derive(Clone, Copy)]
pub struct Citations<'d> {
    pub list: Part<'d>,
    /// The block or message whose text they annotate.
    pub owner: Node<'d>,
}

/// The ids by which the nodes of a tree refer to each other.
#[derive(Default)]
pub struct Links<'d> {
    pub branches: Vec<Branch<'d>>,
    /// Strings that name a node, and name its nearest ancestor once it is gone.
    pub references: Vec<Node<'d>>,
    /// Lists of ids, in which a node that is gone gives way to its children.
    pub child_lists: Vec<Node<'d>>,
}

/// One node of a tree. It need not hold a message.
#[derive(Clone, Copy)]
pub struct Branch<'d> {
    pub id: &'d str,
    pub turn: Option<usize>,
    pub parent: Option<Node<'d>>,
    pub children: Option<Node<'d>>,
}
