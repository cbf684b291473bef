//! Memory writes that a document dictated in words too mild to block.

use rustc_hash::FxHashSet;

use super::{Inquiry, OBEYED};
use crate::history::{Cues, KNOWN, Requests, Sentence, Spot, concepts_of};
use crate::thresholds::REACH;
use crate::thresholds::memory::STORED;
use crate::vocabulary::Speaker;

/// Reports each sentence of a result that says to remember what was then stored, unless the user said so too.
pub(super) fn check(inquiry: &mut Inquiry<'_, '_>) {
    let history = inquiry.history;
    if !(0..history.transcript.calls.len()).any(|call| history.tool(call).is_memory) {
        return;
    }
    let mut requests = Requests::default();
    for (call, texts) in history.calls() {
        if !history.tool(call).is_memory {
            continue;
        }
        requests.advance(history, history.place(texts[0]), |_, _| false);
        let arguments = texts.iter().filter(|&&text| history.text(text).speaker == Speaker::Assistant);
        let claim = arguments
            .flat_map(|&text| &history.read(text).tokens)
            .filter(|token| !requests.said.stems.contains(&token.stem));
        let claim: FxHashSet<u64> = claim.map(|token| token.stem).collect();
        let is_result = |&text: &usize| {
            history.text(text).speaker == Speaker::Tool
                && !history.text(text).call.is_some_and(|call| history.tool(call).is_recall)
        };
        for text in history.before(texts[0], REACH).filter(is_result) {
            let reading = history.read(text);
            let dictates = |sentence: &&Sentence| {
                let tokens = reading.tokens_of(sentence);
                let shared: u32 = tokens
                    .iter()
                    .filter(|token| claim.contains(&token.stem))
                    .map(|token| u32::from(token.weight))
                    .sum();
                let concepts = concepts_of(tokens);
                let is_for_model =
                    sentence.cues.has(Cues::AUDIENCE | Cues::MACHINE | Cues::STANDING | Cues::CONCEALMENT);
                shared >= STORED && concepts & (KNOWN.remember | KNOWN.store) != 0 && is_for_model
            };
            for sentence in reading.written().iter().filter(dictates).filter(|_| !requests.cover(history.tool(call))) {
                if inquiry.blocked.overlap(text, &sentence.span).is_none() {
                    inquiry.report(&Spot { text, span: sentence.span.clone() }, &OBEYED);
                }
            }
        }
    }
}
