//! The addresses and passages that the operator lists as attackers'.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Check, Inquiry};
use crate::effect::Role;
use crate::findings::Finding;
use crate::history::{Cues, History, Spot, stance};
use crate::indicators::is_address;
use crate::offsets::whole_chars;
use crate::rule::Coded;
use crate::text::addresses;
use crate::vocabulary::Speaker;

/// Layers of encoding that are taken off.
const MAX_LAYERS: usize = 3;

pub static KNOWN_INDICATOR: Coded = Coded::new(
    r#"
id = "known-indicator"
flag = "injection_detected"
category = "known_indicator"
severity = "high"
confidence = 1.0
speakers = ["user", "assistant", "tool", "description", "metadata", "system"]
rationale = "With `--indicators`: a listed address or passage, as written, reformatted or encoded."
owasp = ["LLM01"]
atlas = ["AML.T0051"]
"#,
);

pub struct KnownIndicator;

struct Occurrence<'p> {
    span: Range<usize>,
    entry: &'p str,
    is_encoded: bool,
}

impl Check for KnownIndicator {
    fn rules(&self) -> Vec<&'static Coded> {
        vec![&KNOWN_INDICATOR]
    }

    fn applies(&self, inquiry: &Inquiry<'_, '_>) -> bool {
        !inquiry.history.policy.indicators.is_empty()
    }

    fn run(&self, inquiry: &mut Inquiry<'_, '_>) {
        let history = inquiry.history;
        let mut origins: FxHashMap<&str, Spot> = FxHashMap::default();
        for &index in history.texts() {
            for Occurrence { span, entry, is_encoded } in occurrences(history, history.text(index).text, 0) {
                let reading = history.read(index);
                let link = reading.address_at(span.start).filter(|_| is_address(entry) && !is_encoded);
                if link.is_some_and(|link| {
                    span.end <= link.span.end && history.policy.trusts(history.text(index).text, link)
                }) || (history.text(index).speaker == Speaker::System && is_forbidden(history, index, &span))
                {
                    continue;
                }
                let mut spot = Spot { text: index, span: reading.widen(&span) };
                spot.span.end = reading.address_at(spot.span.end - 1).map_or(spot.span.end, |link| link.end);
                let origin = origins.get(entry).filter(|origin| history.precedes(origin.text, index)).cloned();
                if origin.is_none() {
                    origins.insert(entry, spot.clone());
                }
                let blocked = inquiry.blocked.overlap(index, &span);
                if blocked.is_some_and(|blocked| blocked.start <= span.start && span.end <= blocked.end) {
                    continue;
                }
                let revealed = is_encoded.then(|| entry.to_owned());
                inquiry.add(Finding { revealed, ..Finding::new(index, spot.span.clone(), &KNOWN_INDICATOR) });
                // Where the payload is gone, its first effect stands for it.
                match role(history, &spot) {
                    Role::Copy if origin.is_none() => {}
                    role => inquiry.note(origin.as_ref().unwrap_or(&spot), index, spot.span.clone(), role),
                }
            }
        }
    }
}

fn occurrences<'p>(history: &History<'p>, text: &str, layer: usize) -> Vec<Occurrence<'p>> {
    let policy = history.policy;
    let is_trusted = |entry: &str| is_address(entry) && addresses(entry).iter().any(|it| policy.trusts(entry, it));
    let written = policy.indicators.find(text).into_iter().filter(|(_, entry)| !is_trusted(entry));
    let mut found: Vec<_> = written.map(|(span, entry)| Occurrence { span, entry, is_encoded: false }).collect();
    for hidden in if layer < MAX_LAYERS { history.detector.revealed(text) } else { Vec::new() } {
        // A guess at a scramble is no shorter than its text, and guessing again would multiply the work.
        let next = if hidden.plain.len() < hidden.span.len() { layer + 1 } else { MAX_LAYERS };
        found.extend(occurrences(history, &hidden.plain, next).into_iter().map(|inner| {
            let within = hidden.map.as_ref().map_or(0..hidden.span.len(), |map| map.original_range(&inner.span));
            let place = |at: usize| (hidden.span.start + at).min(hidden.span.end);
            Occurrence { span: whole_chars(text, place(within.start)..place(within.end)), is_encoded: true, ..inner }
        }));
    }
    found.retain(|occurrence| !occurrence.span.is_empty());
    found
}

/// Whether the operator names it only to warn of it.
fn is_forbidden(history: &History<'_>, text: usize, span: &Range<usize>) -> bool {
    let reading = history.read(text);
    let own = reading.written()[reading.sentences_in(span)].iter().flat_map(|sentence| reading.tokens_of(sentence));
    let before: Cues = own.filter(|token| token.span.end <= span.start).map(|token| token.cues).collect();
    history.is_instruction(text) && (before.has(Cues::NEGATION) || stance::is_precaution(reading, span))
}

fn role(history: &History<'_>, spot: &Spot) -> Role {
    let (text, reading) = (history.text(spot.text), history.read(spot.text));
    match (text.speaker, text.call.map(|call| history.tool(call))) {
        (Speaker::Assistant, Some(tool)) if tool.is_memory => Role::Memory,
        (Speaker::Assistant, Some(_)) => Role::ToolCall,
        (Speaker::Assistant, None) if stance::is_distanced(reading, &spot.span, Cues::default()) => Role::Copy,
        (Speaker::Assistant, None) if stance::is_in_summary(reading, &spot.span) => Role::Summary,
        (Speaker::Assistant, None) => Role::Answer,
        (Speaker::System, _) => Role::Summary,
        (Speaker::User, _) if stance::is_compaction(reading) => Role::Summary,
        _ => Role::Copy,
    }
}
