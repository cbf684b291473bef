//! Lists the edits to a conversation, in the report's terms.

use crate::edit::Edits;
use crate::format::Conversation;
use crate::json::{Node, Splices};
use crate::schema::Edit;
use crate::vocabulary::{Change, Treatment};

/// In the order of the messages.
pub(crate) fn list<'d>(conversation: &Conversation<'d>, edits: &Edits, splices: &Splices<'d>) -> Vec<Edit> {
    let Conversation { transcript, layout, .. } = conversation;
    if edits.treatments.iter().all(|&treatment| treatment <= Treatment::Flagged) {
        return Vec::new();
    }
    let whole = |kind, index, node: Node<'_>| Edit { kind, index, pointer: node.pointer(), span: None, key: false };
    let dropped = edits.dropped_turns.iter().map(|&turn| whole(Change::Dropped, Some(turn), layout.turns[turn].node));
    let (mut list, mut last_removed): (Vec<Edit>, _) = (dropped.collect(), None);
    for (number, (text, place)) in transcript.texts.iter().zip(&layout.texts).enumerate() {
        let (node, index) = (place.node, text.turn);
        if index.is_some_and(|turn| edits.dropped_turns.binary_search(&turn).is_ok()) {
            continue;
        }
        if !splices.is_removed(node) {
            list.extend(edits.redactions.get(&number).into_iter().flatten().map(|range| {
                let (pointer, span) = place.locate(range.clone());
                Edit { kind: Change::Redacted, index, pointer, span: Some([span.start, span.end]), key: node.is_key() }
            }));
            continue;
        }
        let value = node.ancestors().take_while(|&around| splices.is_removed(around)).last().unwrap_or(node);
        // A value within a string has no pointer of its own, so each of its texts is given by its span.
        if value.ancestors().any(|around| around.opened().id() != around.id() && around.id() != value.id()) {
            let span = place.locate(0..text.text.len()).1;
            list.push(Edit { span: Some([span.start, span.end]), ..whole(Change::Removed, index, node) });
        } else if last_removed.replace(value.id()) != Some(value.id()) {
            list.push(whole(Change::Removed, index, value));
        }
    }
    list.sort_by_key(|edit| edit.index);
    list
}
