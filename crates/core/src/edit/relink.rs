//! Closes the gaps that dropped turns leave in a tree.

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::json;

use super::Edits;
use crate::format::{Branch, Layout};
use crate::json::{Node, Splices};
use crate::schema::Repair;

pub(super) fn apply<'d>(layout: &Layout<'d>, splices: &mut Splices<'d>, edits: &mut Edits) {
    let is_dropped =
        |branch: &&Branch<'d>| branch.turn.is_some_and(|turn| edits.dropped_turns.binary_search(&turn).is_ok());
    let branches = &layout.links.branches;
    let mut gone: FxHashMap<&str, &Branch<'d>> = branches.iter().filter(is_dropped).map(|it| (it.id, it)).collect();
    if gone.is_empty() {
        return;
    }
    for survivor in branches.iter().filter(|branch| !is_dropped(branch)) {
        gone.remove(survivor.id);
    }

    let mut heirs = FxHashMap::default();
    for &reference in &layout.links.references {
        let Some(id) = reference.as_str().filter(|id| gone.contains_key(id)) else { continue };
        if !splices.is_removed(reference) {
            let heir = surviving_ancestor(id, &gone, &mut heirs);
            splices.replace(reference, &heir.map_or_else(|| "null".to_owned(), |heir| json!(heir).to_string()));
            edits.repairs.push(Repair::new("relinked", None, reference.pointer()));
        }
    }
    for child in layout.links.child_lists.iter().flat_map(|list| list.items()) {
        let Some(id) = child.as_str().filter(|id| gone.contains_key(id)) else { continue };
        if !splices.is_removed(child) {
            let adopted: Vec<String> = surviving_children(id, &gone).iter().map(|id| json!(id).to_string()).collect();
            if adopted.is_empty() {
                splices.remove(child)
            } else {
                splices.replace(child, &adopted.join(","))
            }
            edits.repairs.push(Repair::new("relinked", None, child.pointer()));
        }
    }
}

/// `heirs` remembers earlier answers, so that a long run of dropped nodes is climbed once.
fn surviving_ancestor<'d>(
    id: &'d str,
    gone: &FxHashMap<&str, &Branch<'d>>,
    heirs: &mut FxHashMap<&'d str, Option<&'d str>>,
) -> Option<&'d str> {
    let (mut path, mut at) = (Vec::new(), Some(id));
    while let Some(branch) = at.and_then(|id| gone.get(id)) {
        if let Some(&known) = heirs.get(branch.id) {
            at = known;
            break;
        }
        // A cycle ends here.
        heirs.insert(branch.id, None);
        path.push(branch.id);
        at = branch.parent.and_then(Node::as_str);
    }
    heirs.extend(path.into_iter().map(|id| (id, at)));
    at
}

fn surviving_children<'d>(id: &'d str, gone: &FxHashMap<&str, &Branch<'d>>) -> Vec<&'d str> {
    let (mut found, mut seen, mut stack) = (Vec::new(), FxHashSet::default(), vec![id]);
    while let Some(id) = stack.pop() {
        match gone.get(id) {
            _ if !seen.insert(id) => {}
            Some(branch) => stack.extend(branch.children.into_iter().flat_map(Node::items).filter_map(Node::as_str)),
            None => found.push(id),
        }
    }
    found.reverse();
    found
}
