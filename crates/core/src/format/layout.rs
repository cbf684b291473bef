//! Where a transcript's parts lie in the record, and what must hold after an edit.

use std::borrow::Cow;
use std::ops::Range;

use crate::json::{Node, NodeId};

/// `turns`, `texts` and `calls` run parallel to those of the `Transcript`.
pub struct Layout<'d> {
    /// The conversation's own value.
    pub root: Node<'d>,
    /// Its rows, when `root` is a table that holds other conversations too.
    pub rows: Vec<Node<'d>>,
    pub order: Order,
    pub turns: Vec<TurnNode<'d>>,
    pub texts: Vec<TextNode<'d>>,
    pub calls: Vec<CallNodes<'d>>,
    /// Pairs of turns, the second of which cannot stay without the first.
    pub bonds: Vec<(usize, usize)>,
    /// The bonded items that can do without their reasoning after all, once they have no id.
    pub separable: Vec<Separable<'d>>,
    /// Duplicates of whole turns, which go with them.
    pub copies: Vec<Part<'d>>,
    /// Signed reasoning, which any earlier edit invalidates.
    pub sealed: Vec<Part<'d>>,
    pub citations: Vec<Citations<'d>>,
    /// Documents that citations address by position and offset.
    pub sources: Vec<Part<'d>>,
    /// Results of a hosted search, which citations address by an encrypted index.
    pub searches: Vec<Part<'d>>,
    /// Lists of parts in which an SDK sends the id of a stored item in the place of its text.
    pub stored: Vec<Part<'d>>,
    /// Calls whose own id stands for a result that the provider stores. They are never edited, but can go whole.
    pub hosted: Vec<Part<'d>>,
    pub links: Links<'d>,
    /// Tokens in the text that stand for attached media, and outlive any redaction.
    pub media_tokens: &'static [&'static str],
    /// Another program keeps byte offsets into this record.
    pub is_indexed: bool,
    /// Media, encrypted and remote content, with a word for each.
    pub uninspected: Vec<(Node<'d>, &'static str)>,
}

pub struct Separable<'d> {
    pub reasoning: usize,
    pub turn: usize,
    pub id: Option<Node<'d>>,
}

impl<'d> Layout<'d> {
    pub(super) fn new(root: Node<'d>) -> Self {
        Self {
            root,
            rows: Vec::new(),
            order: Order::Alternating,
            turns: Vec::new(),
            texts: Vec::new(),
            calls: Vec::new(),
            bonds: Vec::new(),
            separable: Vec::new(),
            copies: Vec::new(),
            sealed: Vec::new(),
            citations: Vec::new(),
            sources: Vec::new(),
            searches: Vec::new(),
            stored: Vec::new(),
            hosted: Vec::new(),
            links: Links::default(),
            media_tokens: &[],
            is_indexed: false,
            uninspected: Vec::new(),
        }
    }

    /// The bytes that a receipt covers when the record holds further conversations: its value, or its rows, one a line.
    pub fn own_text(&self) -> Cow<'d, str> {
        match self.rows[..] {
            [] => self.root.raw().into(),
            _ => self.rows.iter().map(|row| row.raw()).collect::<Vec<_>>().join("\n").into(),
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
    /// The string in which its message is stored, if that is one.
    pub host: Option<NodeId>,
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
    /// It is signed or lies in the operator's message, and can go only with its turn.
    Frozen,
}

/// Where a text lies. It need not fill its string, so spans are placed through the methods and not through `node`.
#[derive(Clone, Copy)]
pub struct TextNode<'d> {
    pub node: Node<'d>,
    /// Where the text starts in the string.
    pub start: u32,
    /// From there on the string is a file in base64, and the text is that file's.
    pub is_encoded: bool,
    pub hold: Hold<'d>,
    /// Its own turn, or else the first one that the model sees after it.
    pub first_reader: usize,
}

impl TextNode<'_> {
    /// Where `span` of the text lies in the string.
    pub fn in_string(&self, span: Range<usize>) -> Range<usize> {
        let length = self.node.as_str().map_or(0, str::len);
        let place =
            |at: usize| (self.start as usize + if self.is_encoded { (4 * at).div_ceil(3) } else { at }).min(length);
        place(span.start)..place(span.end)
    }

    /// The JSON Pointer of the record's own string around the text, and where `span` lies in that string.
    pub fn locate(&self, span: Range<usize>) -> (String, Range<usize>) {
        self.node.locate(self.in_string(span))
    }

    /// Where `span` of the text lies in the record's bytes.
    pub fn record_range(&self, span: Range<usize>) -> Range<usize> {
        self.node.record_range(self.in_string(span))
    }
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
    /// The call before it whose thought signature it relies on.
    pub signer: Option<usize>,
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
