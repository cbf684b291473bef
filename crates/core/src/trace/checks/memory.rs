//! Memory writes that a document dictated in words too mild to block.

use rustc_hash::FxHashSet;

use super::Inquiry;
use crate::trace::calls::{self, Requests};
use crate::trace::chain::Spot;
use crate::trace::lexicon::{Cues, KNOWN};
use crate::trace::reading::{Sentence, concepts_of};
use crate::vocabulary::Speaker;

/// How many texts before a memory write are searched for its source.
const REACH: usize = 32;
/// The weight of words that a memory write must share with its source.
const STORED: u32 = 6;

/// Reports each sentence of a result that says to remember what was then stored, unless the user said so too.
pub(super) fn check(inquiry: &mut Inquiry<'_, '_>) {
    let history = inquiry.history;
    let may_store = |name: &str| {
        ["emor", "emem", "bio", "ote", "fact", "entit", "observ", "refer"].iter().any(|part| name.contains(part))
    };
    if !history.transcript.calls.iter().any(|call| may_store(call.name)) {
        return;
    }
    let mut requests = Requests::default();
    for (call, texts) in calls::texts_by_call(history) {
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
                    inquiry.report(&Spot { text, span: sentence.span.clone() }, "obeyed-in-hindsight");
                }
            }
        }
    }
}
