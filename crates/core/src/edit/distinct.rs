//! Numbers the keys and document names that redaction would make equal.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Edits;
use super::cut::Cuts;
use crate::format::Layout;
use crate::json::{Node, NodeId};
use crate::schema::Repair;
use crate::transcript::Transcript;
use crate::vocabulary::PLACEHOLDER;

/// Bedrock refuses a request in which two documents have one name.
fn is_document_name(node: Node<'_>) -> bool {
    node.key() == Some("name") && node.parent().and_then(Node::key) == Some("document")
}

pub(super) fn apply<'d>(transcript: &Transcript<'_>, layout: &Layout<'d>, cuts: &mut Cuts<'_, 'd>, edits: &mut Edits) {
    // The names in use among the keys of each object or, under None, among the documents.
    let mut taken: FxHashMap<Option<NodeId>, FxHashSet<Cow<'d, str>>> = FxHashMap::default();
    let mut numbers: FxHashMap<(Option<NodeId>, String), usize> = FxHashMap::default();
    for (&index, ranges) in &edits.redactions {
        let (text, node) = (&transcript.texts[index], layout.texts[index].node);
        let object = node.parent().filter(|_| node.is_key());
        if (object.is_none() && !is_document_name(node)) || cuts.covers(node) {
            continue;
        }
        let among = object.map(Node::id);
        let taken = taken.entry(among).or_insert_with(|| match object {
            Some(object) => object.entries().map(|(key, _)| key.into()).collect(),
            None => {
                let names =
                    layout.texts.iter().map(|text| text.node).filter(|&it| !it.is_key() && is_document_name(it));
                names.filter_map(Node::as_str).map(Cow::from).collect()
            }
        });
        let name = redacted(text.text, ranges);
        if taken.insert(name.clone().into()) {
            continue;
        }
        let number = numbers.entry((among, name.clone())).or_insert(2);
        while !taken.insert(format!("{name} ({number})").into()) {
            *number += 1;
        }
        cuts.splices.replace_text(node, text.text.len()..text.text.len(), &format!(" ({number})"));
        edits.repairs.push(Repair::new("numbered", text.turn, object.unwrap_or(node).pointer()));
    }
}

fn redacted(text: &str, ranges: &[Range<usize>]) -> String {
    let starts = ranges.iter().map(|range| range.start).chain([text.len()]);
    let ends = [0].into_iter().chain(ranges.iter().map(|range| range.end));
    ends.zip(starts).map(|(end, start)| &text[end..start]).collect::<Vec<_>>().join(PLACEHOLDER)
}
