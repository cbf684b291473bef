//! Findings to splices: placeholders, drops, and the repairs that keep a record valid.

mod drop;
mod redact;
mod repair;

use std::collections::BTreeMap;
use std::ops::Range;

use crate::findings::Findings;
use crate::format::Layout;
use crate::json::Splices;
use crate::report::Repair;
use crate::vocabulary::{Action, Speaker, Treatment};

/// What was done to one conversation.
#[derive(Default)]
pub(crate) struct Edits {
    /// One for each finding, in their order.
    pub treatments: Vec<Treatment>,
    pub dropped_turns: Vec<usize>,
    /// For each edited text, the ranges that became the placeholder, in order.
    pub redactions: BTreeMap<usize, Vec<Range<usize>>>,
    pub repairs: Vec<Repair>,
}

/// Adds to `splices` what the policy demands for each blocked finding.
pub(crate) fn apply<'d>(findings: &Findings<'_>, layout: &Layout<'d>, splices: &mut Splices<'d>) -> Edits {
    let mut edits = Edits { treatments: vec![Treatment::Reported; findings.list.len()], ..Edits::default() };
    if findings.blocked().next().is_none() {
        return edits;
    }
    let transcript = findings.transcript;
    let acted_on = || {
        let blocked = findings.list.iter().enumerate().filter(|(_, finding)| findings.is_blocked(finding));
        blocked.map(|(index, finding)| (index, finding, findings.policy.action_for(finding.severity)))
    };

    let mut drops = drop::Plan::new(transcript, layout);
    for (_, finding, action) in acted_on() {
        let text = &transcript.texts[finding.text];
        if text.speaker != Speaker::System
            && (action == Action::Drop || (action == Action::Rewrite && finding.removes_call))
        {
            drops.request(text);
        }
    }
    drops.settle();
    drops.apply(splices, &mut edits);

    let mut spans: BTreeMap<usize, Vec<Range<usize>>> = BTreeMap::new();
    for (index, text) in transcript.texts.iter().enumerate() {
        if drops.is_blanked(text) && text.is_editable() && layout.texts[index].within.is_none() {
            spans.entry(index).or_default().push(0..text.text.len());
        }
    }
    let mut tainted_blocks = Vec::new();
    for (index, finding, action) in acted_on() {
        let (text, place) = (&transcript.texts[finding.text], layout.texts[finding.text]);
        edits.treatments[index] = match place.within {
            _ if action == Action::Flag => Treatment::Flagged,
            _ if splices.is_removed(place.node) => Treatment::Dropped,
            Some(block) if text.speaker != Speaker::System => {
                tainted_blocks.push((block.id(), text.turn));
                Treatment::Dropped
            }
            _ if !text.is_editable() => Treatment::Uneditable,
            _ => {
                spans.entry(finding.text).or_default().push(finding.span.clone());
                if drops.is_blanked(text) { Treatment::Blanked } else { Treatment::Rewritten }
            }
        };
    }
    for (index, spans) in spans {
        let ranges = redact::apply(layout.texts[index].node, transcript.texts[index].text, spans, splices);
        edits.redactions.insert(index, ranges);
    }
    repair::apply(transcript, layout, &tainted_blocks, drops.first_change(), splices, &mut edits);
    edits
}
