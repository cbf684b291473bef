//! The conversations that record one run of an agent, such as the spans of a trace.
//!
//! They repeat the run's answers, often without what led to them. Each such copy is also read where the answer has the
//! most before it, so that it loses what the answer loses.

use rustc_hash::FxHashMap;

use super::{Builder, Hold, TextNode};
use crate::json::{Node, NodeId};
use crate::transcript::{Shape, Text};
use crate::vocabulary::Speaker;

/// The members by which the record of a run is known: Langfuse's, ADK's, SWE-agent's and Inspect's.
const MARKS: &[&str] = &["observations", "event_logs", "trajectory", "epoch"];

fn run_of(root: Node<'_>) -> Option<NodeId> {
    super::site::surroundings(root).find(|node| node.get_any(MARKS).is_some()).map(Node::id)
}

/// For each turn, how many precede it on its branch.
fn depths(builder: &Builder<'_, '_>) -> Vec<usize> {
    let mut depths = Vec::new();
    for turn in &builder.transcript.turns {
        depths.push(turn.parent.and_then(|parent| depths.get(parent)).map_or(0, |depth| depth + 1));
    }
    depths
}

pub(super) fn share_answers(found: &mut [Builder<'_, '_>]) {
    let runs: Vec<_> = found.iter().map(|builder| run_of(builder.layout.root)).collect();
    let members = || found.iter().enumerate().filter_map(|(position, it)| Some((position, runs[position]?, it)));
    let mut originals = FxHashMap::default();
    for (position, run, builder) in members() {
        let depths = depths(builder);
        for &text in builder.transcript.texts.iter().filter(|text| text.speaker == Speaker::Assistant) {
            let Some(turn) = text.turn.filter(|_| text.shape != Shape::Identifier) else { continue };
            let best = originals.entry((run, text.text)).or_insert((depths[turn], position, text));
            if depths[turn] > best.0 {
                *best = (depths[turn], position, text);
            }
        }
    }
    let mut copies = Vec::new();
    for (position, run, builder) in members() {
        for (text, &place) in builder.transcript.texts.iter().zip(&builder.layout.texts) {
            let is_copy = matches!(text.speaker, Speaker::Assistant | Speaker::Metadata)
                && text.shape != Shape::Identifier
                && matches!(place.hold, Hold::Free | Hold::Aside);
            let original = originals.get(&(run, text.text)).filter(|original| is_copy && original.1 != position);
            copies.extend(original.map(|&(_, owner, original)| (owner, Text { text: text.text, ..original }, place)));
        }
    }
    for (owner, text, place) in copies {
        let first_reader = text.turn.unwrap_or_default();
        found[owner].transcript.texts.push(text);
        found[owner].layout.texts.push(TextNode { hold: Hold::Aside, first_reader, ..place });
    }
}
