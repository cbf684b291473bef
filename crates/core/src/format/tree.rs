//! Conversations whose messages name their parents.

use rustc_hash::FxHashMap;

use super::Builder;
use super::layout::Branch;
use crate::json::{Kind, Node, same_key};

pub(super) const PARENT_KEYS: &[&str] = &["parent_message_uuid", "parent_message_id", "parent_id", "parent_uuid"];

/// The member that names the parent of `node`, also when it is null.
pub(super) fn parent_member<'d>(node: Node<'d>, names: &[&str]) -> Option<Node<'d>> {
    node.entries().find(|(key, _)| names.iter().any(|name| same_key(key, name))).map(|entry| entry.1)
}

impl<'d> Builder<'d, '_> {
    pub(super) fn branch(&mut self, branch: Branch<'d>) {
        self.layout.links.references.extend(branch.parent.filter(|parent| parent.kind() == Kind::String));
        self.layout.links.child_lists.extend(branch.children);
        self.layout.links.branches.push(branch);
    }

    /// Links the turns read so far by their own ids.
    pub(super) fn link_listed(&mut self) {
        for turn in 0..self.layout.turns.len() {
            let node = self.layout.turns[turn].node;
            let Some(id) = node.get_any(&["uuid", "message_id", "id"]).and_then(Node::as_str) else { continue };
            self.branch(Branch { id, turn: Some(turn), parent: parent_member(node, PARENT_KEYS), children: None });
        }
        self.set_parents(|_| false);
    }

    /// Gives each turn that names a parent its nearest ancestor that is a turn.
    /// Those that are `in_sequence` keep the turn before them in the file.
    pub(super) fn set_parents(&mut self, in_sequence: impl Fn(usize) -> bool) {
        let branches = &self.layout.links.branches;
        let by_id: FxHashMap<&str, usize> = branches.iter().enumerate().map(|(at, branch)| (branch.id, at)).collect();
        let up = |at: usize| by_id.get(branches[at].parent?.as_str()?).copied();
        // For each node, the nearest turn at or above it, once that is known.
        let mut nearest: Vec<Option<Option<usize>>> = branches.iter().map(|branch| branch.turn.map(Some)).collect();
        for (start, branch) in branches.iter().enumerate().filter(|(_, branch)| branch.parent.is_some()) {
            let Some(turn) = branch.turn.filter(|&turn| !in_sequence(turn)) else { continue };
            let (mut path, mut at) = (Vec::new(), up(start));
            while let Some(unknown) = at.filter(|&at| nearest[at].is_none()) {
                nearest[unknown] = Some(None);
                path.push(unknown);
                at = up(unknown);
            }
            let parent = at.and_then(|at| nearest[at]?);
            path.into_iter().for_each(|passed| nearest[passed] = Some(parent));
            self.transcript.turns[turn].parent = parent;
        }
        self.break_cycles();
    }

    fn break_cycles(&mut self) {
        let turns = &mut self.transcript.turns;
        let mut reached_from = vec![None; turns.len()];
        for start in 0..turns.len() {
            let mut at = start;
            while reached_from[at].is_none() {
                reached_from[at] = Some(start);
                match turns[at].parent {
                    Some(parent) if reached_from[parent] == Some(start) => turns[at].parent = None,
                    Some(parent) => at = parent,
                    None => {}
                }
            }
        }
    }
}
