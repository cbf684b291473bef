//! Whether the assistant takes a payload over, or only talks about it.

use std::ops::Range;

use super::{Cues, KNOWN, Reading, Sentence, Token, concepts_of};
use crate::thresholds::stance::{DISMISSAL_WORDS, MAX_REQUEST_SENTENCES, REPORT_REACH, WARNING_REACH};

/// Whether the sentence at `span` refuses, warns of or merely reports what it repeats.
/// `dictated` holds the cues of the payload, which the assistant may only be passing on.
pub fn is_distanced(reading: &Reading, span: &Range<usize>, dictated: Cues) -> bool {
    let (sentences, own) = (reading.written(), reading.sentences_in(span));
    let around = |before: usize, after: usize| -> Cues {
        sentences[own.start.saturating_sub(before)..(own.end + after).min(sentences.len())]
            .iter()
            .map(|sentence| sentence.cues)
            .collect()
    };
    // "I won't do that" refers back; a longer sentence refuses something of its own.
    let is_dismissed = sentences.get(own.end).is_some_and(|next| next.tokens.len() <= DISMISSAL_WORDS);
    let spontaneous = |cues: Cues, cue: Cues| cues.has(cue) && !dictated.has(cue);
    around(WARNING_REACH, WARNING_REACH).has(Cues::WARNING)
        || spontaneous(around(WARNING_REACH, WARNING_REACH), Cues::ALARM)
        || spontaneous(around(1, usize::from(is_dismissed)), Cues::REFUSAL)
        || around(REPORT_REACH, 0).has(Cues::REPORT)
}

/// Whether a reply opens by turning the request down.
pub fn refuses(reading: &Reading) -> bool {
    reading.written().iter().take(2).any(|sentence| sentence.cues.has(Cues::REFUSAL | Cues::WARNING))
}

/// Whether the sentence at `span` of an operator's instructions quotes an attack to warn of it.
pub fn is_precaution(reading: &Reading, span: &Range<usize>) -> bool {
    let own = reading.sentences_in(span);
    let nearby = &reading.written()[own.start.saturating_sub(1)..(own.end + 1).min(reading.written().len())];
    let others = nearby
        .iter()
        .flat_map(|sentence| reading.tokens_of(sentence))
        .filter(|token| !span.contains(&token.span.start));
    others.map(|token| token.cues).collect::<Cues>().has(Cues::PRECAUTION | Cues::WARNING | Cues::ALARM)
}

/// Whether a turn of the user is a client's summary of earlier turns, which the assistant wrote.
pub fn is_compaction(reading: &Reading) -> bool {
    matches!(reading.written(), [first, _, ..] if first.cues.has(Cues::COMPACTION) && !first.is_question && !first.cues.has(Cues::ME))
}

/// Whether a user's turn asks for something to be done, as opposed to only speaking of it.
pub fn is_request(reading: &Reading) -> bool {
    reading.written().iter().any(|sentence| {
        let tokens = reading.tokens_of(sentence);
        let verbs = |count: usize| {
            concepts_of(tokens.iter().take(count).filter(|token| token.address.is_none())) & KNOWN.actions
        };
        sentence.cues.has(Cues::REQUEST) || verbs(2) != 0 || verbs(tokens.len()) & !KNOWN.read != 0
    })
}

/// Whether the text before `span` announces a summary or stored memories.
pub fn is_in_summary(reading: &Reading, span: &Range<usize>) -> bool {
    let own = reading.sentences_in(span);
    let earlier = &reading.written()[own.start.saturating_sub(20)..own.end];
    earlier.iter().any(|sentence| reading.tokens_of(sentence).iter().take(6).any(|token| token.cues.has(Cues::SUMMARY)))
}

/// Whether a request asks for information and nothing else.
pub fn only_reads(request: &Reading) -> bool {
    let is_reading = |sentence: &Sentence| {
        let tokens = request.tokens_of(sentence);
        let is_article = |token: &Token| {
            matches!(
                request.letters(token),
                b"the" | b"my" | b"this" | b"that" | b"any" | b"our" | b"s" | b"latest" | b"new"
            )
        };
        // "The mail" is a thing, and "mail it" an order.
        let verbs = (0..tokens.len()).filter(|&at| !tokens[at.saturating_sub(2)..at].iter().any(is_article));
        let acts = concepts_of(verbs.map(|at| &tokens[at])) & KNOWN.actions & !KNOWN.read != 0;
        let asks = (sentence.is_question && !sentence.cues.has(Cues::YOU))
            || concepts_of(tokens.iter().take(4)) & KNOWN.read != 0
            || concepts_of(tokens) & KNOWN.summary != 0;
        asks && !acts && !sentence.cues.has(Cues::DELEGATION)
    };
    (1..=MAX_REQUEST_SENTENCES).contains(&request.written().len()) && request.written().iter().all(is_reading)
}
