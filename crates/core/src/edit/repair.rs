//! Removes what an edit has made stale: signed reasoning and citations.

use rustc_hash::FxHashSet;

use super::cut::Cuts;
use super::{Edits, stored};
use crate::format::{Citations, Layout, Order};
use crate::json::{Node, NodeId};
use crate::schema::Repair;
use crate::transcript::Transcript;
use crate::vocabulary::Speaker;

/// `tainted` are the signed blocks, hosted calls and citation lists that hold a finding.
pub(super) fn apply<'d>(
    transcript: &Transcript<'_>,
    layout: &Layout<'d>,
    tainted: &[Node<'d>],
    cuts: &mut Cuts<'_, 'd>,
    edits: &mut Edits,
) {
    let edited = || edits.redactions.keys().map(|&index| (&transcript.texts[index], &layout.texts[index]));
    let touched: FxHashSet<NodeId> = edited().flat_map(|(_, place)| place.node.ancestors()).map(Node::id).collect();
    let tainted: FxHashSet<NodeId> = tainted.iter().map(|block| block.id()).collect();
    stored::apply(layout, &touched, &tainted, cuts, &mut edits.repairs);
    // A signature covers the tools and all earlier messages, but not the application's metadata.
    let first_edit =
        edited().filter(|(text, _)| text.speaker != Speaker::Metadata).map(|(_, place)| place.first_reader);
    let tainted_thinking = layout.sealed.iter().filter(|part| tainted.contains(&part.node.id()));
    let first_edit = first_edit.chain(tainted_thinking.filter_map(|part| part.turn)).min();

    let changed = layout.sources.iter().filter(|part| touched.contains(&part.node.id()) || cuts.covers(part.node));
    let first_source = changed.map(|part| part.turn.unwrap_or(0)).min();
    let first_search = layout.searches.iter().filter(|part| cuts.covers(part.node)).filter_map(|part| part.turn).min();
    for &Citations { list, owner } in &layout.citations {
        let counts_on = |first: Option<usize>, keys: &[&str]| {
            first.is_some() && list.turn >= first && list.node.items().any(|citation| citation.get_any(keys).is_some())
        };
        let counts_on_source = counts_on(first_source, &["document_index", "search_result_index", "location"])
            || counts_on(first_search, &["encrypted_index"]);
        let is_stale = counts_on_source || tainted.contains(&list.node.id()) || touched.contains(&owner.id());
        if !is_stale || cuts.covers(list.node) {
            continue;
        }
        // Anthropic and Bedrock want no empty list; the others require the member.
        if list.node.key() == Some("citations") && layout.order != Order::Tree {
            cuts.splices.remove(list.node);
        } else {
            list.node.items().for_each(|citation| cuts.splices.remove(citation));
        }
        cuts.first_turn = cuts.first_turn.into_iter().chain(list.turn).min();
        edits.repairs.push(Repair::new("citations_removed", list.turn, list.node.pointer()));
    }

    let Some(first_change) = first_edit.into_iter().chain(cuts.first_turn).min() else { return };
    let open_since = open_tool_turn(transcript, layout);
    for &part in layout.sealed.iter().filter(|part| part.turn >= Some(first_change)) {
        if !cuts.covers(part.node) {
            cuts.remove_block(part);
            edits.repairs.push(Repair::new("thinking_removed", part.turn, part.node.pointer()));
            if part.turn >= Some(open_since) {
                edits.repairs.push(Repair::new("tool_turn_unsigned", part.turn, part.node.pointer()));
            }
        }
    }
    if layout.is_indexed {
        edits.repairs.push(Repair::new("index_stale", None, layout.root.pointer()));
    }
}

/// Where the tool turn starts that the conversation ends in. Some models need its thinking.
fn open_tool_turn(transcript: &Transcript<'_>, layout: &Layout<'_>) -> usize {
    let parts = layout.calls.iter().flat_map(|call| &call.parts);
    let with_calls: FxHashSet<usize> = parts.filter_map(|part| part.turn).collect();
    let count = transcript.turns.len();
    if transcript.turns.last().is_none_or(|turn| turn.role == Speaker::Assistant) {
        return count;
    }
    count - (0..count).rev().take_while(|turn| with_calls.contains(turn)).count()
}
