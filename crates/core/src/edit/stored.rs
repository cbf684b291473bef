//! Keeps an SDK from bringing back what was removed: it sends the id of a stored item in the place of its text.

use rustc_hash::FxHashSet;

use super::cut::Cuts;
use crate::format::{Layout, Part, item_ids};
use crate::json::{Node, NodeId};
use crate::schema::Repair;

/// `touched` are the values in which text was replaced, and `tainted` the blocks that hold a finding and cannot be edited.
pub(super) fn apply<'d>(
    layout: &Layout<'d>,
    touched: &FxHashSet<NodeId>,
    tainted: &FxHashSet<NodeId>,
    cuts: &mut Cuts<'_, 'd>,
    repairs: &mut Vec<Repair>,
) {
    for &call in layout.hosted.iter().filter(|call| tainted.contains(&call.node.id())) {
        if !cuts.covers(call.node) {
            cuts.remove_block(call);
            repairs.push(Repair::new("stored_item_removed", call.turn, call.node.pointer()));
        }
    }
    for &Part { node: list, turn } in &layout.stored {
        let parts: Vec<Node<'d>> = list.items().collect();
        let is_same_reply =
            |a: &Node<'_>, b: &Node<'_>| !is(*a, "step-start") && (is(*a, "reasoning") || !is(*b, "reasoning"));
        for reply in parts.chunk_by(is_same_reply) {
            let (reasoning, rest) = reply.split_at(reply.iter().take_while(|part| is(**part, "reasoning")).count());
            let is_changed = |part: &Node<'d>| touched.contains(&part.id()) || cuts.covers(*part);
            // The provider takes reasoning only with an item that followed it, and such an item only with its reasoning.
            let is_backed = !reasoning.iter().any(is_changed);
            let needs_reasoning = |part: &Node<'d>| match part.get_any(&["tool_call_id", "call_id"]) {
                Some(_) => !cuts.covers(*part),
                None => !is_changed(part) && item_ids(*part).next().is_some(),
            };
            let is_orphaned = rest.iter().any(is_changed) && !rest.iter().any(needs_reasoning);
            for &node in reply {
                if cuts.covers(node) || item_ids(node).next().is_none() {
                    continue;
                }
                if is_orphaned && is(node, "reasoning") {
                    cuts.remove_block(Part { node, turn });
                    repairs.push(Repair::new("dropped_with", turn, node.pointer()));
                } else if !is_backed || touched.contains(&node.id()) {
                    for id in item_ids(node) {
                        cuts.splices.remove(id);
                        repairs.push(Repair::new("item_id_removed", turn, id.pointer()));
                    }
                }
            }
        }
    }
}

fn is(part: Node<'_>, kind: &str) -> bool {
    part.get_str("type") == Some(kind)
}
