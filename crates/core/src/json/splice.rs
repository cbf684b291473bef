//! Edits to a document, applied to its original bytes so that everything else stays as written.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::{Document, Kind, Node, NodeId, escape};
use crate::offsets::OffsetMap;

pub struct Splices<'d> {
    document: &'d Document<'d>,
    /// Replacements in the record's own bytes.
    edits: Vec<(Range<usize>, String)>,
    removed: FxHashSet<NodeId>,
    thinned: BTreeMap<NodeId, Node<'d>>,
}

impl<'d> Splices<'d> {
    pub fn new(document: &'d Document<'d>) -> Self {
        Self { document, edits: Vec::new(), removed: FxHashSet::default(), thinned: BTreeMap::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.removed.is_empty()
    }

    /// Replaces `range` of the decoded string at `node` with `text`.
    pub fn replace_text(&mut self, node: Node<'d>, range: Range<usize>, text: &str) {
        self.push(node, self.document.raw_range(node, &range), escape::write(text));
    }

    /// Replaces a whole value with `json`.
    pub fn replace(&mut self, node: Node<'d>, json: &str) {
        self.push(node, node.span(), json.to_owned());
    }

    /// Removes an item or a member, with its key and separator.
    pub fn remove(&mut self, node: Node<'d>) {
        if let Some(parent) = node.parent() {
            self.removed.insert(node.id());
            self.thinned.insert(parent.id(), parent);
        }
    }

    /// Whether `node`, or a value around it, is removed.
    pub fn is_removed(&self, node: Node<'d>) -> bool {
        node.ancestors().any(|node| self.removed.contains(&node.id()))
    }

    /// Lifts a replacement in the layer of `node` to the record's bytes.
    fn push(&mut self, node: Node<'d>, range: Range<usize>, replacement: String) {
        match node.host() {
            Some(host) => self.replace_text(host, range, &replacement),
            None => self.edits.push((range, replacement)),
        }
    }

    fn cut_removed_children(&mut self, parent: Node<'d>) {
        let children: Vec<(Node<'d>, usize)> = match parent.kind() {
            Kind::Array => parent.items().map(|item| (item, item.span().start)).collect(),
            _ => parent.entries().map(|(_, value)| (value, value.key_node().span().start)).collect(),
        };
        let (mut kept_end, mut cut_from) = (None, None);
        for &(child, start) in &children {
            if self.removed.contains(&child.id()) {
                cut_from.get_or_insert(start);
                continue;
            }
            if let Some(from) = cut_from.take() {
                self.push(parent, from..start, String::new());
            }
            kept_end = Some(child.span().end);
        }
        if let (Some(from), Some((last, _))) = (cut_from, children.last()) {
            self.push(parent, kept_end.unwrap_or(from)..last.span().end, String::new());
        }
    }

    /// The edited record, and the way back from its positions. Of nested edits the outer one wins,
    /// and one that overlaps the edit before it extends that.
    pub fn apply(mut self) -> (String, OffsetMap) {
        for parent in std::mem::take(&mut self.thinned).into_values() {
            self.cut_removed_children(parent);
        }
        self.edits.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
        let source = &self.document.layers[0].source;
        let added: usize = self.edits.iter().map(|(_, replacement)| replacement.len()).sum();
        let (mut output, mut map, mut copied) = (String::with_capacity(source.len() + added), OffsetMap::default(), 0);
        for (range, replacement) in &self.edits {
            if range.start >= copied {
                output.push_str(&source[copied..range.start]);
                output.push_str(replacement);
            } else if range.end <= copied {
                continue;
            }
            copied = range.end;
            map.anchor(output.len(), copied);
        }
        output.push_str(&source[copied..]);
        (output, map)
    }
}
