//! Removes what an edit has made stale: signed reasoning and citations.

use rustc_hash::FxHashSet;

use super::Edits;
use crate::format::Layout;
use crate::json::{NodeId, Splices};
use crate::report::Repair;
use crate::transcript::Transcript;
use crate::vocabulary::{PLACEHOLDER, Speaker};

/// `tainted` are the signed blocks and citation lists that hold a finding, with their turns.
pub(super) fn apply<'d>(
    transcript: &Transcript<'_>,
    layout: &Layout<'d>,
    tainted: &[(NodeId, Option<usize>)],
    first_drop: Option<usize>,
    splices: &mut Splices<'d>,
    edits: &mut Edits,
) {
    let edited = || edits.redactions.keys().map(|&index| &transcript.texts[index]);
    // A signature covers the tools and all earlier messages, but not the application's metadata.
    let changes = edited().filter(|text| text.speaker != Speaker::Metadata).map(|text| text.turn.unwrap_or(0));
    let Some(first_change) = changes.chain(first_drop).chain(tainted.iter().filter_map(|block| block.1)).min() else {
        return;
    };
    let source_changed = first_drop.is_some() || edited().any(|text| text.speaker == Speaker::Tool);
    let mut stale: FxHashSet<NodeId> = tainted.iter().map(|block| block.0).collect();
    stale
        .extend(edits.redactions.keys().filter_map(|&index| layout.texts[index].node.parent()).map(|block| block.id()));

    for part in &layout.citations {
        let counts_on_source = || {
            part.turn >= Some(first_change)
                && part.node.items().any(|citation| citation.get("document_index").is_some())
        };
        let is_stale = stale.contains(&part.node.id())
            || part.node.parent().is_some_and(|block| stale.contains(&block.id()))
            || (source_changed && counts_on_source());
        if is_stale && !splices.is_removed(part.node) {
            splices.remove(part.node);
            edits.repairs.push(Repair::new("citations_removed", part.turn, part.node.pointer()));
        }
    }
    for part in layout.sealed.iter().filter(|part| part.turn >= Some(first_change)) {
        if splices.is_removed(part.node) {
            continue;
        }
        let mut siblings = part.node.parent().into_iter().flat_map(|list| list.items());
        if siblings.any(|block| block.id() != part.node.id() && !splices.is_removed(block)) {
            splices.remove(part.node);
        } else {
            splices.replace(part.node, &serde_json::json!({"type": "text", "text": PLACEHOLDER}).to_string());
        }
        edits.repairs.push(Repair::new("thinking_removed", part.turn, part.node.pointer()));
    }
}
