//! A cheap handle on one value of a document.

use std::ops::Range;

use super::Document;
use super::parse::{Kind, Slot, key_bit};

/// Every finding has a pointer, so a long key must not be repeated in each.
const MAX_POINTER_BYTES: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId {
    pub(super) layer: u32,
    pub(super) index: u32,
}

#[derive(Clone, Copy)]
pub struct Node<'d> {
    pub(super) document: &'d Document<'d>,
    id: NodeId,
}

/// Whether `key` spells the snake_case `name` in any letter case, camelCase included.
#[inline]
pub fn same_key(key: &str, name: &str) -> bool {
    let (key, name) = (key.as_bytes(), name.as_bytes());
    if key.len() > name.len() || key.first().map(u8::to_ascii_lowercase) != name.first().copied() {
        return false;
    }
    if key.len() == name.len() {
        return key.eq_ignore_ascii_case(name);
    }
    key.iter().map(u8::to_ascii_lowercase).eq(name.iter().copied().filter(|&byte| byte != b'_'))
}

/// Spells `word` in snake_case within `buffer`. A word too long for that is returned as it is.
#[inline]
pub fn snake_case<'a>(word: &'a str, buffer: &'a mut [u8; 48]) -> &'a str {
    if !word.bytes().any(|byte| byte.is_ascii_uppercase() || byte == b'-') {
        return word;
    }
    let (mut length, mut follows_lower) = (0, false);
    for byte in word.bytes() {
        if length + 2 > buffer.len() {
            return word;
        }
        if follows_lower && byte.is_ascii_uppercase() {
            buffer[length] = b'_';
            length += 1;
        }
        buffer[length] = if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() };
        (length, follows_lower) = (length + 1, byte.is_ascii_lowercase());
    }
    str::from_utf8(&buffer[..length]).unwrap_or(word)
}

impl<'d> Node<'d> {
    pub(super) fn new(document: &'d Document<'d>, id: NodeId) -> Self {
        Self { document, id }
    }

    #[inline]
    fn slot(self) -> &'d Slot {
        &self.document.layers[self.id.layer as usize].tape.slots[self.id.index as usize]
    }

    #[inline]
    fn at(self, index: u32) -> Self {
        Self { id: NodeId { index, ..self.id }, ..self }
    }

    pub fn id(self) -> NodeId {
        self.id
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.slot().kind()
    }

    /// Where the value lies in the source of its layer.
    pub(super) fn span(self) -> Range<usize> {
        self.slot().start as usize..self.slot().end as usize
    }

    /// The value as it is written.
    pub fn raw(self) -> &'d str {
        &self.document.layers[self.id.layer as usize].source[self.span()]
    }

    #[inline]
    pub fn as_str(self) -> Option<&'d str> {
        let slot = self.slot();
        (slot.kind() == Kind::String).then(|| self.document.layers[self.id.layer as usize].string(slot))
    }

    /// Keeps a copy of `text` for as long as the document lives.
    pub fn keep(self, text: &str) -> &'d str {
        self.document.decoded.get_or_init(Default::default).alloc_str(text)
    }

    /// The JSON inside this string, however often it was encoded; else the value itself.
    #[inline]
    pub fn opened(self) -> Self {
        if !self.slot().holds_json() {
            return self;
        }
        let layer = self.document.layers.partition_point(|layer| layer.host < Some(self.id)) as u32;
        Self { id: NodeId { layer, index: 0 }, ..self }.opened()
    }

    /// The string whose JSON this value is part of.
    pub fn host(self) -> Option<Self> {
        self.document.layers[self.id.layer as usize].host.map(|id| Self { id, ..self })
    }

    /// The array or object that holds this value.
    pub fn parent(self) -> Option<Self> {
        (self.id.index > 0).then(|| self.at(self.slot().parent))
    }

    /// This value and those around it, innermost first, also across strings that hold JSON.
    pub fn ancestors(self) -> impl Iterator<Item = Self> + use<'d> {
        std::iter::successors(Some(self), |node| node.parent().or_else(|| node.host()))
    }

    /// The key under which an object holds this value.
    pub fn key(self) -> Option<&'d str> {
        self.parent().filter(|parent| parent.kind() == Kind::Object).and_then(|_| self.key_node().as_str())
    }

    /// Whether this string is a member's key, and not a value.
    pub fn is_key(self) -> bool {
        self.parent().filter(|parent| parent.kind() == Kind::Object).is_some_and(|parent| {
            let (index, before) = (self.id.index - 1, self.at(self.id.index - 1).slot());
            index == parent.id.index || before.parent != parent.id.index || before.ordinal() != self.slot().ordinal()
        })
    }

    /// An array's items or an object's values.
    #[inline]
    pub fn values(self) -> impl Iterator<Item = Self> + Clone + use<'d> {
        self.children(if self.kind() == Kind::Object { Kind::Object } else { Kind::Array })
    }

    #[inline]
    fn children(self, kind: Kind) -> impl Iterator<Item = Self> + Clone + use<'d> {
        let step = 1 + u32::from(kind == Kind::Object);
        let end = if self.kind() == kind { self.slot().next(self.id.index) } else { 0 };
        let mut index = self.id.index + step;
        std::iter::from_fn(move || {
            let child = (index < end).then(|| self.at(index))?;
            index = child.slot().next(index) + step - 1;
            Some(child)
        })
    }

    /// An array's items; nothing for another value.
    #[inline]
    pub fn items(self) -> impl Iterator<Item = Self> + Clone + use<'d> {
        self.children(Kind::Array)
    }

    /// An object's keys and values; nothing for another value.
    #[inline]
    pub fn entries(self) -> impl Iterator<Item = (&'d str, Self)> + Clone + use<'d> {
        self.children(Kind::Object).map(|value| (value.key_node().as_str().unwrap_or_default(), value))
    }

    /// The key of a value that `entries` gave.
    #[inline]
    pub fn key_node(self) -> Self {
        self.at(self.id.index - 1)
    }

    /// The member that [`same_key`] matches with `name`, unless it is null.
    #[inline]
    pub fn get(self, name: &str) -> Option<Self> {
        // Recognition asks for many keys that are absent, so most are ruled out by a bit.
        let wanted = name.bytes().next()?;
        if self.slot().key_bits() & key_bit(name.as_bytes()) == 0 { None } else { self.find(name, wanted) }
    }

    fn find(self, name: &str, wanted: u8) -> Option<Self> {
        let layer = &self.document.layers[self.id.layer as usize];
        let (slots, end, mut index) = (&layer.tape.slots, self.slot().next(self.id.index), self.id.index + 2);
        while index < end {
            let (key, value) = (&slots[index as usize - 1], &slots[index as usize]);
            let first = layer.source.as_bytes()[key.start as usize + 1];
            let is_candidate = first.to_ascii_lowercase() == wanted || first == b'\\';
            if is_candidate && value.kind() != Kind::Null && same_key(layer.string(key), name) {
                return Some(self.at(index));
            }
            index = value.next(index) + 1;
        }
        None
    }

    #[inline]
    pub fn get_str(self, name: &str) -> Option<&'d str> {
        self.get(name)?.as_str()
    }

    /// The first of `names` that the object has.
    pub fn get_any(self, names: &[&str]) -> Option<Self> {
        names.iter().find_map(|name| self.get(name))
    }

    /// The value at the end of a path of member names.
    pub fn get_path(self, names: &[&str]) -> Option<Self> {
        names.iter().try_fold(self, |node, name| node.opened().get(name))
    }

    /// The items of the list `name`, which may be stored as a JSON string.
    #[inline]
    pub fn list(self, name: &str) -> impl Iterator<Item = Self> + Clone + use<'d> {
        self.get(name).into_iter().flat_map(|list| list.opened().items())
    }

    /// The values at a JSON Pointer, which may lead through strings. `*` matches every item or member.
    pub fn select(self, pointer: &str) -> Vec<Self> {
        pointer.split('/').skip(1).fold(vec![self], |nodes, token| {
            let name = token.replace("~1", "/").replace("~0", "~");
            let is_named = |child: &Self| match child.key() {
                Some(key) => key == name,
                None => name.parse() == Ok(child.slot().ordinal()),
            };
            let children = nodes.into_iter().flat_map(|node| node.opened().values());
            children.filter(|child| token == "*" || is_named(child)).collect()
        })
    }

    /// The JSON Pointer of the record's own string around this one, and where `range` lies in it.
    pub fn locate(self, range: Range<usize>) -> (String, Range<usize>) {
        match self.host() {
            Some(host) => host.locate(self.document.raw_range(self, &range)),
            None => (self.pointer(), range),
        }
    }

    /// Where `range` of this decoded string lies in the record's bytes.
    pub fn record_range(self, range: Range<usize>) -> Range<usize> {
        let raw = self.document.raw_range(self, &range);
        match self.host() {
            Some(host) => host.record_range(raw),
            None => raw,
        }
    }

    /// The JSON Pointer of this value, or of the record's own string around it. One that would be too long stops early.
    pub fn pointer(self) -> String {
        let path: Vec<Self> = self.ancestors().filter(|node| node.id.layer == 0 && node.id.index > 0).collect();
        let mut pointer = String::new();
        for node in path.into_iter().rev() {
            let is_member = node.parent().is_some_and(|parent| parent.kind() == Kind::Object);
            let key = is_member.then(|| if node.is_key() { node } else { node.key_node() }).and_then(Self::as_str);
            if pointer.len() + key.map_or(0, str::len) >= MAX_POINTER_BYTES {
                break;
            }
            pointer.push('/');
            pointer +=
                &key.map_or_else(|| node.slot().ordinal().to_string(), |key| key.replace('~', "~0").replace('/', "~1"));
        }
        pointer
    }
}
