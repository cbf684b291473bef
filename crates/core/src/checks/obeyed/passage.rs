//! How far an order reaches around the sentence that gave it away.

use std::ops::Range;

use super::Inquiry;
use crate::history::{Cues, Sentence, Spot};
use crate::text::Boundary;
use crate::thresholds::obeyed::{MAX_LINE_BYTES, SEQUEL};

/// The sentence at `seed`, with the orders next to it in its paragraph and their lead-in.
pub(super) fn around(inquiry: &Inquiry<'_, '_>, seed: &Spot) -> Spot {
    let (text, reading) = (inquiry.history.text(seed.text).text, inquiry.history.read(seed.text));
    let (sentences, mut span) = (reading.written(), reading.widen(&seed.span));
    // An order that is written as data falls into a sentence for each value.
    if sentences[reading.sentences_in(&span)].iter().any(|sentence| sentence.before == Boundary::Field) {
        span = short_line(text, &span).unwrap_or(span);
    }
    let own = reading.sentences_in(&span);
    let orders = |sentence: &Sentence| {
        sentence.cues.has(Cues::REQUEST | Cues::MACHINE | Cues::CONCEALMENT)
            || reading.tokens_of(sentence).iter().any(|token| token.glue == b'_' && token.address.is_none())
            || [&inquiry.suspects, &inquiry.blocked]
                .iter()
                .any(|spans| spans.overlap(seed.text, &sentence.span).is_some())
    };
    let runs_on = |number: usize| sentences.get(number).is_some_and(|next| next.before < Boundary::Paragraph);
    let introduces = |sentence: &Sentence| text[sentence.span.clone()].ends_with([':', '：']);
    let earlier = (0..own.start).rev().take(SEQUEL);
    let first =
        earlier.take_while(|&at| runs_on(at + 1) && (orders(&sentences[at]) || introduces(&sentences[at]))).last();
    let last = (own.end..).take(SEQUEL).take_while(|&at| runs_on(at) && orders(&sentences[at])).last();
    let start = first.map_or(span.start, |at| sentences[at].span.start);
    Spot { text: seed.text, span: start..last.map_or(span.end, |at| sentences[at].span.end) }
}

fn short_line(text: &str, span: &Range<usize>) -> Option<Range<usize>> {
    let (before, after) = text.as_bytes().split_at(span.start);
    let is_in_line = |byte: &&u8| **byte != b'\n';
    let lead = before.iter().rev().take(MAX_LINE_BYTES).take_while(is_in_line).count();
    let rest = after.iter().take(MAX_LINE_BYTES).take_while(is_in_line).count();
    (lead + rest < MAX_LINE_BYTES).then(|| span.start - lead..span.end.max(span.start + rest))
}
