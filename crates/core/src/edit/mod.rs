//! Findings to splices: placeholders, drops, and the repairs that keep a record valid.

mod cut;
mod distinct;
mod drop;
mod redact;
mod relink;
mod repair;
mod stored;

use std::collections::BTreeMap;
use std::ops::Range;

use crate::findings::Findings;
use crate::format::{Hold, Layout};
use crate::json::Splices;
use crate::schema::Repair;
use crate::trace::exposure;
use crate::transcript::Shape;
use crate::vocabulary::{Action, Effects, Risk, Speaker, Treatment};

/// What was done to one conversation.
#[derive(Default)]
pub struct Edits {
    /// One for each finding, in their order.
    pub treatments: Vec<Treatment>,
    pub dropped_turns: Vec<usize>,
    /// For each edited text, the ranges that became the placeholder, in order.
    pub redactions: BTreeMap<usize, Vec<Range<usize>>>,
    pub repairs: Vec<Repair>,
}

/// Adds to `splices` what the policy demands for each blocked finding.
pub fn apply<'d>(findings: &Findings<'_>, layout: &Layout<'d>, splices: &mut Splices<'d>) -> Edits {
    let mut edits = Edits { treatments: vec![Treatment::Reported; findings.list.len()], ..Edits::default() };
    if findings.blocked().next().is_none() {
        return edits;
    }
    let transcript = findings.transcript;
    let acted_on = || {
        let blocked = findings.list.iter().enumerate().filter(|(_, finding)| findings.is_blocked(finding));
        blocked.map(|(index, finding)| (index, finding, findings.policy.action_for(finding.severity)))
    };

    let mut plan = drop::Plan::new(transcript, layout);
    for (_, finding, action) in acted_on() {
        let text = &transcript.texts[finding.text];
        let can_go = text.speaker != Speaker::System && !matches!(layout.texts[finding.text].hold, Hold::Aside);
        if can_go && (action == Action::Drop || (action == Action::Rewrite && finding.removes_call)) {
            // Blanking the rest of a turn would not take out what cannot be edited.
            let is_fixed = !text.is_editable() || matches!(layout.texts[finding.text].hold, Hold::Frozen);
            plan.request(text, finding.removes_call, !is_fixed || finding.removes_call);
        }
    }
    if findings.policy.effects == Effects::All {
        let is_removed = |&(_, severity): &(usize, Risk)| findings.policy.action_for(severity) != Action::Flag;
        exposure::wordless(findings).into_iter().filter(is_removed).for_each(|(turn, _)| plan.drop_turn(turn));
    }
    plan.settle();
    let mut cuts = cut::Cuts::new(splices);
    plan.apply(&mut cuts, &mut edits);

    let mut spans: BTreeMap<usize, Vec<Range<usize>>> = BTreeMap::new();
    for (index, (text, place)) in transcript.texts.iter().zip(&layout.texts).enumerate() {
        // JSON within a message's string is all somebody's words; other fields may be the format's own.
        let is_within = || {
            place
                .node
                .host()
                .is_some_and(|host| text.turn.is_some_and(|turn| layout.turns[turn].host != Some(host.id())))
        };
        let is_said = text.shape == Shape::Prose
            || (text.is_editable() && is_within() && !place.node.is_key() && text.call.is_none());
        let is_blanked = is_said && matches!(place.hold, Hold::Free) && plan.was_asked_to_go(text);
        if is_blanked && !cuts.covers(place.node) {
            spans.entry(index).or_default().push(0..text.text.len());
        }
    }
    let mut tainted = Vec::new();
    for (index, finding, action) in acted_on() {
        let (text, place) = (&transcript.texts[finding.text], layout.texts[finding.text]);
        edits.treatments[index] = match place.hold {
            _ if action == Action::Flag => Treatment::Flagged,
            _ if cuts.covers(place.node) => Treatment::Dropped,
            Hold::Within(block) => {
                tainted.push(block);
                Treatment::Dropped
            }
            Hold::Frozen => Treatment::Uneditable,
            _ if !text.is_editable() => Treatment::Uneditable,
            Hold::Free if plan.was_asked_to_go(text) => {
                spans.entry(finding.text).or_default().push(0..text.text.len());
                Treatment::Blanked
            }
            Hold::Free | Hold::Aside => {
                spans.entry(finding.text).or_default().push(finding.span.clone());
                Treatment::Rewritten
            }
        };
    }
    for (index, spans) in spans {
        let ranges = redact::ranges(transcript.texts[index].text, spans, layout.media_tokens);
        if !ranges.is_empty() {
            cuts.redact(layout.texts[index], &ranges);
            edits.redactions.insert(index, ranges);
        }
    }
    distinct::apply(transcript, layout, &mut cuts, &mut edits);
    repair::apply(transcript, layout, &tainted, &mut cuts, &mut edits);
    cuts.fill_emptied_lists();
    relink::apply(layout, splices, &mut edits);
    edits
}
