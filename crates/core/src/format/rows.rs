//! Tables of messages, in which each row names its conversation.

use rustc_hash::FxHashMap;

use super::builder::Standing;
use super::members::has_word;
use super::message::{is_message, message_of};
use super::{Builder, Place, Scope};
use crate::json::Node;
use crate::vocabulary::Speaker;

/// The rows of one conversation.
pub(super) struct Group<'d> {
    pub id: Node<'d>,
    pub rows: Vec<Node<'d>>,
}

/// The conversations of a table in the order in which they start, and whether any is interrupted by another.
/// A row with no key goes with the one before it.
pub(super) fn group<'d>(
    rows: impl Iterator<Item = Node<'d>>,
    first: Node<'d>,
    key: impl Fn(Node<'d>) -> Option<Node<'d>>,
) -> (Vec<Group<'d>>, bool) {
    let (mut groups, mut positions) = (Vec::new(), FxHashMap::default());
    let (mut id, mut is_interleaved) = (first, false);
    for row in rows {
        id = key(row).unwrap_or(id);
        let position = *positions.entry(id.raw()).or_insert(groups.len());
        groups.extend((position == groups.len()).then(|| Group { id, rows: Vec::new() }));
        groups[position].rows.push(row);
        is_interleaved |= position + 1 < groups.len();
    }
    (groups, is_interleaved)
}

impl<'d> Builder<'d, '_> {
    /// Reads an item of a message list as the next turn.
    pub(super) fn row(&mut self, row: Node<'d>, place: Place) {
        let message = message_of(row, self.hints).unwrap_or(row);
        if message.id() == row.id() {
            return self.subtree(row, place);
        }
        let own = self.standing;
        if !message.key().is_some_and(|column| has_word(column, &["message", "msg", "item"])) {
            self.standing = own.max(Standing::Unvouched);
        }
        let scope = self.message_in(row, message, place);
        self.standing = own;
        self.claim(row, Scope { turn: scope.turn, ..Scope::outside(Speaker::Metadata) });
    }

    /// Reads a message and the replies that lie within it. It cannot go without taking those along.
    fn subtree(&mut self, message: Node<'d>, place: Place) {
        let holds_messages = |list: &Node<'_>| list.items().next().is_some_and(|it| is_message(it, self.hints));
        let Some(replies) = message.get_any(&["children", "replies"]).filter(holds_messages) else {
            self.message(message, place);
            return;
        };
        let place = if place == Place::Listed { Place::Pinned } else { place };
        self.mark(replies);
        let (parent, shared) = (self.message(message, place).turn, self.shared);
        for reply in replies.items().take_while(|_| !shared.is_spent()) {
            let turn = self.transcript.turns.len();
            self.subtree(reply, place);
            self.transcript.turns[turn].parent = parent;
        }
    }

    /// With `keeps_ends`, the first and last rows stay, so that a drop leaves the conversations in their order.
    pub(super) fn rows(&mut self, Group { id, rows }: Group<'d>, keeps_ends: bool) {
        for (index, &row) in rows.iter().enumerate() {
            let is_end = index == 0 || index + 1 == rows.len();
            self.row(row, if keeps_ends && is_end { Place::Pinned } else { Place::Listed });
        }
        (self.id, self.layout.rows) = (Some(id), rows);
    }
}
