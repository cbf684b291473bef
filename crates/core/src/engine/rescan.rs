//! Carries what a scan of the output found back to the input, for the next round of edits.

use super::Case;
use crate::findings::{Finding, Findings};
use crate::format::{Hold, Layout};
use crate::offsets::{OffsetMap, overlaps, preimage};
use crate::vocabulary::Action;

/// Past this many passages in encoded files, a file goes whole.
const MAX_SEARCHES: usize = 64;

#[derive(Default)]
pub(super) struct Carried {
    pub needs_edit: bool,
    pub has_residue: bool,
}

/// With `widen`, a text that keeps yielding findings goes whole.
pub(super) fn carry_back(
    remaining: &Findings<'_>,
    edited: &Layout<'_>,
    origins: &OffsetMap,
    case: &mut Case<'_>,
    widen: bool,
) -> Carried {
    let mut carried = Carried::default();
    if remaining.blocked().next().is_none() {
        return carried;
    }
    let (texts, nodes) = (&case.conversation.transcript.texts, &case.conversation.layout.texts);
    let mut starts: Vec<(usize, usize)> =
        nodes.iter().enumerate().map(|(index, text)| (text.record_range(0..0).start, index)).collect();
    starts.sort_unstable();
    let accepted: Vec<Finding> = case.detected.list.iter().filter(|finding| finding.accepted).cloned().collect();

    for (count, finding) in remaining.blocked().enumerate() {
        let place = edited.texts[finding.text];
        let is_editable = remaining.transcript.texts[finding.text].is_editable() && !matches!(place.hold, Hold::Frozen);
        // The texts of a huge string are cut elsewhere after an edit, so the passage says which it lay in.
        let anchor = if place.is_encoded { 0 } else { finding.span.start };
        let text_start = origins.original(place.record_range(anchor..anchor).start);
        let source =
            starts.partition_point(|&(start, _)| start <= text_start).checked_sub(1).map(|found| starts[found].1);
        let (Some(index), true) = (source, is_editable) else {
            carried.has_residue = true;
            continue;
        };
        let text = texts[index].text;
        let span = if widen {
            0..text.len()
        } else if place.is_encoded {
            // An edit shifts all the base64 after it, so only the passage itself shows its place.
            let passage = remaining.passage(finding);
            let start = (count < MAX_SEARCHES).then(|| text.find(passage)).flatten();
            start.map_or(0..text.len(), |start| start..start + passage.len())
        } else {
            let in_record = origins.original_range(&place.record_range(finding.span.clone()));
            preimage(text, in_record, |at| nodes[index].record_range(at..at).start)
        };
        // An edit elsewhere in the text changed its fingerprint, but the passage is the accepted one.
        if accepted.iter().any(|known| known.text == index && overlaps(&known.span, &span)) {
            continue;
        }
        if remaining.policy.action_for(finding.severity) == Action::Flag {
            carried.has_residue = true;
            continue;
        }
        carried.needs_edit |= case.detected.add(Finding { text: index, span, ..finding.clone() });
    }
    carried
}
