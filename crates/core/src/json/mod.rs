//! Record to spans: where each JSON value lies, so that edits are spliced into the original bytes.
//!
//! A string that itself holds JSON becomes a further *layer* of the same document.

pub mod escape;
mod node;
mod parse;
mod splice;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::ops::Range;

use rustc_hash::FxHashMap;
use typed_arena::Arena;

use crate::offsets::OffsetMap;
pub use node::{Node, NodeId, same_key, snake_case};
pub use parse::{Kind, MAX_DEPTH, SyntaxError};
pub use splice::Splices;

/// JSON in strings is opened this many levels deep; deeper JSON is scanned as text.
const MAX_LAYERS: usize = 6;
/// A layer costs as much memory as this many values.
const VALUES_PER_LAYER: usize = 10;

struct Layer<'a> {
    source: Cow<'a, str>,
    tape: parse::Tape,
    /// The string that holds this layer.
    host: Option<NodeId>,
    depth: usize,
}

impl Layer<'_> {
    #[inline]
    fn string(&self, slot: &parse::Slot) -> &str {
        match slot.unescaped() {
            range if !range.is_empty() => &self.tape.unescaped[range],
            _ => &self.source[slot.start as usize + 1..slot.end as usize - 1],
        }
    }
}

pub struct Document<'a> {
    /// In the order of their hosts.
    layers: Vec<Layer<'a>>,
    /// Built only for strings that are edited or reported.
    escape_maps: RefCell<FxHashMap<NodeId, OffsetMap>>,
    /// Texts that were decoded from its strings.
    decoded: OnceCell<Arena<u8>>,
}

impl<'a> Document<'a> {
    /// Reads one value or, with `sequence`, a value per line as the items of one array.
    pub fn parse(source: &'a str, sequence: bool) -> Result<Self, SyntaxError> {
        if u32::try_from(source.len()).is_err() {
            return Err(SyntaxError { offset: u32::MAX as usize, cause: "passed the limit of 4 GiB" });
        }
        let limit = parse::value_limit(source.len());
        let tape = parse::read(source, sequence, limit)?;
        let mut left = limit.saturating_sub(tape.slots.len());
        let mut layers = vec![Layer { source: source.into(), tape, host: None, depth: 0 }];
        let mut current = 0;
        while current < layers.len() {
            open_embedded(&mut layers, current, &mut left)?;
            current += 1;
        }
        Ok(Self { layers, escape_maps: RefCell::default(), decoded: OnceCell::new() })
    }

    pub fn root(&self) -> Node<'_> {
        Node::new(self, NodeId { layer: 0, index: 0 })
    }

    /// Where `range` of the decoded string at `node` lies in the source of the node's layer.
    fn raw_range(&self, node: Node<'_>, range: &Range<usize>) -> Range<usize> {
        let (raw, start) = (node.raw(), node.span().start + 1);
        let mut maps = self.escape_maps.borrow_mut();
        let map = maps.entry(node.id()).or_insert_with(|| escape::offsets(&raw[1..raw.len() - 1]));
        start + map.original(range.start)..start + map.original(range.end)
    }
}

/// `left` is how many more values the record may hold.
fn open_embedded(layers: &mut Vec<Layer<'_>>, current: usize, left: &mut usize) -> Result<(), SyntaxError> {
    let depth = layers[current].depth + 1;
    if depth > MAX_LAYERS {
        return Ok(());
    }
    for index in 0..layers[current].tape.slots.len() {
        let slot = &layers[current].tape.slots[index];
        if slot.kind() != Kind::String {
            continue;
        }
        let text = layers[current].string(slot);
        let (Some(first), Some(last)) = (text.trim_ascii().bytes().next(), text.trim_ascii().bytes().last()) else {
            continue;
        };
        if !matches!((first, last), (b'{', b'}') | (b'[', b']') | (b'"', b'"')) {
            continue;
        }
        match parse::read(text, false, *left) {
            Ok(tape) => {
                *left = left.saturating_sub(tape.slots.len() + VALUES_PER_LAYER);
                let host = Some(NodeId { layer: current as u32, index: index as u32 });
                let layer = Layer { source: text.to_owned().into(), tape, host, depth };
                layers[current].tape.slots[index].set_holds_json();
                layers.push(layer);
            }
            Err(error) if error.cause == parse::TOO_MANY_VALUES => return Err(SyntaxError { offset: 0, ..error }),
            Err(_) => {}
        }
    }
    Ok(())
}
