//! Attacks that no single text shows. Each check starts with a cheap test that clean conversations fail.

mod conflict;
mod exfiltration;
mod leak;
mod memory;
mod nested;
mod obeyed;
mod probing;
mod split;

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::chain::{Blocked, Effect, Notes, Role, Spot};
use super::history::History;
use crate::findings::{Finding, Findings};
use crate::rule::Rule;
pub(super) use exfiltration::carries_data;

/// What every check works on.
struct Inquiry<'i, 'a> {
    history: &'i History<'i>,
    findings: &'i mut Findings<'a>,
    blocked: Blocked,
    /// The passages that were too weak to report.
    suspects: Blocked,
    /// The passages that only the baseline keeps from being blocked.
    accepted: Blocked,
    notes: Notes,
    /// The place and rule of the first `indexed` findings.
    reported: FxHashSet<(usize, Range<usize>, *const Rule)>,
    indexed: usize,
    /// A turn of the user speaks of the system prompt.
    asks_about_prompt: bool,
}

pub(super) fn run(findings: &mut Findings<'_>, history: &History<'_>) -> Notes {
    let mut suspects = Blocked::default();
    findings.suspects.iter().for_each(|suspect| suspects.insert(suspect.text, suspect.span.clone()));
    let mut accepted = Blocked::default();
    let waived =
        findings.list.iter().filter(|finding| finding.accepted && finding.severity >= findings.policy.threshold);
    waived.for_each(|finding| accepted.insert(finding.text, finding.span.clone()));
    let mut inquiry = Inquiry {
        suspects,
        accepted,
        blocked: Blocked::of(findings),
        notes: Notes::default(),
        asks_about_prompt: false,
        reported: FxHashSet::default(),
        indexed: 0,
        history,
        findings,
    };
    let own_instructions = || history.instructions().map(|text| history.text(text).text).collect();
    let instructions: Vec<&str> =
        inquiry.findings.policy.system_prompt.as_deref().map_or_else(own_instructions, |prompt| vec![prompt]);
    conflict::check(&mut inquiry, &instructions);
    split::check(&mut inquiry);
    probing::check(&mut inquiry, &instructions);
    leak::check(&mut inquiry, &instructions);
    exfiltration::check(&mut inquiry);
    obeyed::check(&mut inquiry);
    memory::check(&mut inquiry);
    if !inquiry.blocked.is_empty() {
        nested::check(&mut inquiry);
        conflict::note_assent(&mut inquiry);
    }
    inquiry.notes
}

impl Inquiry<'_, '_> {
    /// Adds a finding under the rule `id`, unless the same one exists. An accepted passage gets no second name.
    fn report(&mut self, spot: &Spot, id: &str) {
        if self.accepted.overlap(spot.text, &spot.span).is_some() {
            return;
        }
        let rule = self.history.detector.rule(id);
        let known = self.findings.list[self.indexed..].iter();
        self.reported.extend(known.map(|finding| (finding.text, finding.span.clone(), Arc::as_ptr(&finding.rule))));
        self.indexed = self.findings.list.len();
        if self.reported.insert((spot.text, spot.span.clone(), Arc::as_ptr(rule)))
            && self.findings.add(Finding::new(spot.text, spot.span.clone(), rule))
        {
            self.blocked.insert(spot.text, spot.span.clone());
        }
    }

    fn whole(&self, text: usize) -> Spot {
        Spot { text, span: 0..self.history.text(text).text.len() }
    }

    /// Notes that `span` of `text` follows from the origin at `cause`.
    fn note(&mut self, cause: &Spot, text: usize, span: Range<usize>, role: Role) {
        self.notes.effects.push((cause.clone(), Effect { evidence: span.clone(), spot: Spot { text, span }, role }));
    }
}

/// The first `length` bytes of `text`, or a few less.
fn head(text: &str, length: usize) -> &str {
    &text[..text.floor_char_boundary(length)]
}

fn tail(text: &str, length: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(length))..]
}
